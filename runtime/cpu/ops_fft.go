package cpu

import (
	"math"
	"math/bits"
	"math/cmplx"

	"gonum.org/v1/gonum/dsp/fourier"
)

func init() { register("FFT", fft) }

func fft(j *job) {
	shape, inverse := j.In[0].Shape, j.Op.Bool("inverse")
	if shape.Size() == 0 {
		return
	}
	n, in, out := shape[len(shape)-1], input[complex128](j, 0), output[complex128](j, 0)
	needHeap(256 * n) // the tables and the room of a transform up to four times as long
	// A task makes its own tables, so it takes enough rows to pay for them.
	parallel(j.Cancel, len(in)/n, min(n, taskElements/16), func(from, to int) {
		transform := newTransform(n)
		for row := from; row < to; row++ {
			poll(j.Cancel)
			dst := out[row*n:][:n]
			copy(dst, in[row*n:])
			transform(dst)
			for i := 1; inverse && i < n-i; i++ { // the inverse has the frequencies backwards
				dst[i], dst[n-i] = dst[n-i], dst[i]
			}
		}
	})
}

// newTransform returns a function that transforms n values in place.
func newTransform(n int) func([]complex128) {
	rest := n
	for factor := 2; factor < 32; factor++ {
		for rest%factor == 0 {
			rest /= factor
		}
	}
	if rest > 1 { // gonum's time grows with the largest prime factor
		return chirpTransform(n)
	}
	plan := fourier.NewCmplxFFT(n)
	return func(x []complex128) { plan.Coefficients(x, x) }
}

// chirpTransform is Bluestein's method: a convolution, whose length can be a power of 2.
func chirpTransform(n int) func([]complex128) {
	size := 1 << bits.Len(uint(2*n-2))
	plan := fourier.NewCmplxFFT(size)
	chirp, filter, work := make([]complex128, n), make([]complex128, size), make([]complex128, size)
	for i, square := 0, 0; i < n; i, square = i+1, (square+2*i+1)%(2*n) {
		chirp[i] = cmplx.Rect(1, -math.Pi*float64(square)/float64(n))
		filter[i] = cmplx.Conj(chirp[i]) / complex(float64(size), 0)
		filter[(size-i)%size] = filter[i]
	}
	plan.Coefficients(filter, filter)
	return func(x []complex128) {
		mul(work[:n], x, chirp)
		clear(work[n:])
		mul(work, plan.Coefficients(work, work), filter)
		mul(x, plan.Sequence(work, work), chirp)
	}
}
