package tensor

import (
	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/core/tf32"
)

// MixedPrecision runs f with matrix products, convolutions and attention in BFloat16,
// accumulated in Float32. Softmax, normalisations, sums, losses, exponentials and
// logarithms run in Float32, and other ops follow their inputs. Float64 is left alone.
//
// Variables keep their dtype, and so do their gradients, whether those are taken
// inside f or after it. It holds for the calling goroutine and for those that f starts.
func MixedPrecision(f func()) { withPrecision("MixedPrecision", true, f) }

// FullPrecision runs f with [MixedPrecision] off, so that all ops follow their inputs.
func FullPrecision(f func()) { withPrecision("FullPrecision", false, f) }

func withPrecision(op string, mixed bool, f func()) {
	if f == nil {
		failf(op, "the function is nil")
	}
	if mixed == autocast.Enabled() {
		f()
	} else {
		autocast.With(mixed, func() { guardScope(op, f) })
	}
}

// fullMatMul is the product for solvers, which need more digits than mixed precision keeps.
func (x *Tensor) fullMatMul(y *Tensor) (product *Tensor) {
	FullPrecision(func() { product = x.MatMul(y) })
	return product
}

// SetTF32 lets NVIDIA GPUs multiply Float32 matrices in TensorFloat-32, which is
// faster, but keeps only about three decimal digits of each operand. It starts off,
// holds for the whole process, and changes nothing on the CPU.
func SetTF32(on bool) {
	scope.Flush()
	tf32.Allowed.Store(on)
}
