package tensor

import "github.com/gonabla/gonabla/runtime/backend"

// FFT returns the discrete Fourier transform along the axes, or along all of them.
// They may have any lengths. The result is Complex64, or Complex128 for 64-bit floats.
func (x *Tensor) FFT(axes ...int) *Tensor { return x.fourier("FFT", axes, false) }

// IFFT is the inverse of FFT. It divides by the number of points.
func (x *Tensor) IFFT(axes ...int) *Tensor { return x.fourier("IFFT", axes, true) }

func (x *Tensor) fourier(op string, axes []int, inverse bool) *Tensor {
	return compose(op, func() *Tensor {
		y := x.As(backend.Promote(x.inexact(op), Complex64))
		for _, axis := range x.axes(op, axes) {
			if y = y.MoveAxis(axis, -1).do("FFT", inverse).MoveAxis(-1, axis); inverse {
				y = y.Div(y.Len(axis))
			}
		}
		return y
	})
}

// RFFT returns the first n/2+1 frequencies of the FFT of n real values along an
// axis. The others are their conjugates.
func (x *Tensor) RFFT(axis int) *Tensor {
	n := x.dim("RFFT", axis)
	if x.DType().Is(backend.Complexes) {
		failf("RFFT", "takes real values, not %v; use FFT", x.DType())
	}
	return compose("RFFT", func() *Tensor { return x.FFT(axis).Slice(axis, 0, min(n, n/2+1)) })
}

// IRFFT is the inverse of RFFT: it gives n real values from n/2+1 frequencies along an axis.
func (x *Tensor) IRFFT(axis, n int) *Tensor {
	if have := x.dim("IRFFT", axis); n < 0 || have != min(n, n/2+1) {
		failf("IRFFT", "axis %d of shape %v does not hold the n/2+1 frequencies of n = %d values", axis, x.lengths(), n)
	}
	return compose("IRFFT", func() *Tensor {
		mirrored := x.Slice(axis, min(n, 1), (n+1)/2).Flip(axis).Conj()
		return Concat(axis, x, mirrored).IFFT(axis).Real()
	})
}

// FFTShift moves frequency 0 to the middle of the axes, or of all of them.
func (x *Tensor) FFTShift(axes ...int) *Tensor { return x.rollHalves("FFTShift", axes, 1) }

// IFFTShift is the inverse of FFTShift.
func (x *Tensor) IFFTShift(axes ...int) *Tensor { return x.rollHalves("IFFTShift", axes, -1) }

func (x *Tensor) rollHalves(op string, axes []int, direction int) *Tensor {
	return compose(op, func() *Tensor {
		y := x.value()
		for _, axis := range x.axes(op, axes) {
			y = y.Roll(axis, direction*(y.Dim(axis)/2))
		}
		return y
	})
}
