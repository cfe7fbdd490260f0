package onnxops

import (
	"math"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// Fourier transforms. ONNX has a complex number's parts on a last axis, whose length is 1 for a real signal.
func defineSignalOps() {
	define("DFT", 1, 3, fourier).with(attrs{"axis": 1, "inverse": 0, "onesided": 0}).reads(1, 2)
	define("STFT", 2, 4, shortTimeFourier).with(attrs{"onesided": 1}).reads(1, 3)
	for name, terms := range map[string][3]float64{
		"HannWindow": {0.5, 0.5}, "HammingWindow": {25.0 / 46, 21.0 / 46}, "BlackmanWindow": {0.42, 0.5, 0.08},
	} {
		define(name, 1, 1, func(c *call) T {
			size := c.number(0, 0)
			period := size
			if !c.Flag("periodic") {
				period--
			}
			angle := tensor.Arange(size).As(tensor.Float64).Mul(2 * math.Pi / float64(period))
			return angle.Mul(2).Cos().Mul(terms[2]).Sub(angle.Cos().Mul(terms[1])).Add(terms[0]).As(c.dtype())
		}).with(attrs{"periodic": 1, "output_datatype": 0}).reads(0).gives(named("output_datatype", float32s))
	}
}

func fromParts(x T) T {
	parts := widened(x).Unstack(-1)
	switch len(parts) {
	case 1:
		return tensor.Complex(parts[0], 0)
	case 2:
		return tensor.Complex(parts[0], parts[1])
	}
	failf("the last axis of shape %v must have a real part, and at most an imaginary one", shapeOf(x))
	return nil
}

// spectrum returns the parts of a transform along an axis, or of its first half.
func (c *call) spectrum(y T, axis int) T {
	if c.Flag("onesided") {
		y = y.Slice(axis, 0, y.Dim(axis)/2+1)
	}
	return tensor.Stack(-1, y.Real(), y.Imag()).As(c.dtype())
}

func fourier(c *call) T {
	x, axis := fromParts(c.in(0)), c.Int("axis")
	if c.opset >= 20 {
		axis = c.number(2, -2)
	}
	axis = axisIn(axis, c.in(0).Rank())
	if c.Flag("inverse") && c.Flag("onesided") {
		return x.IRFFT(axis, c.number(1, 2*(x.Dim(axis)-1))).Unsqueeze(-1).As(c.dtype())
	}
	x = padAxis(x, axis, 0, c.number(1, x.Dim(axis))-x.Dim(axis), "constant", 0)
	if c.Flag("inverse") {
		return c.spectrum(x.IFFT(axis), axis)
	}
	return c.spectrum(x.FFT(axis), axis)
}

func shortTimeFourier(c *call) T {
	signal, window := c.in(0), c.in(2)
	if signal.Rank() == 2 { // as PyTorch writes a real one
		signal = signal.Unsqueeze(-1)
	}
	length := signal.Dim(1)
	if window != nil {
		length = window.Size()
	}
	s := slide{taps: c.number(3, length), stride: c.number(1, 0), dilation: 1}
	starts := arange(signal, s.positions(signal.Dim(1))).Mul(s.stride)
	frames := fromParts(signal).Take(1, starts.Unsqueeze(1).Add(arange(signal, s.taps)))
	if window != nil {
		frames = frames.Mul(widened(window))
	}
	return c.spectrum(frames.FFT(2), 2)
}
