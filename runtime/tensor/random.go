package tensor

import (
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/rng"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Seed restarts the random numbers. One seed gives the same uniform draws on
// every device. Without a seed, each process draws different numbers.
func Seed(seed uint64) {
	rng.Seed(seed)
	rng.SeedChosen.Store(true)
}

// Rand returns Float32 values drawn uniformly from 0 up to 1.
func Rand(shape ...int) *Tensor {
	return draw("Rand", devices.Default(), "RandomUniform", ints(shape), Float32)
}

// Randn returns Float32 values drawn from the standard normal distribution.
func Randn(shape ...int) *Tensor {
	return draw("Randn", devices.Default(), "RandomNormal", ints(shape), Float32)
}

// RandLike is Rand with the shape, dtype and device of x.
func RandLike(x *Tensor) *Tensor { return drawLike("RandLike", x, "RandomUniform") }

// RandnLike is Randn with the shape, dtype and device of x.
func RandnLike(x *Tensor) *Tensor { return drawLike("RandnLike", x, "RandomNormal") }

// RandInt returns Int64 values drawn uniformly from 0 to high-1.
func RandInt(high int, shape ...int) *Tensor {
	return draw("RandInt", devices.Default(), "RandomInt", ints(shape), high)
}

// Perm returns the Int64 values 0 to n-1 in a random order.
func Perm(n int) *Tensor { return draw("Perm", devices.Default(), "RandomPerm", n) }

// Categorical draws one index along the last axis, with the probabilities Softmax(logits).
// A row that holds NaN or +Inf, or nothing but -Inf, is an error.
func Categorical(logits *Tensor) *Tensor {
	if dtype := logits.dtype("Categorical"); !dtype.Is(backend.Reals) {
		failf("Categorical", "takes real logits, not %v", dtype)
	}
	return compose("Categorical", func() (drawn *Tensor) {
		// The greatest logit after adding Gumbel noise is such a draw.
		wide := logits.constant().As(Float64)
		greatest, n := wide.MaxKeep(-1), wide.axisLength("Categorical", -1)
		best := wide.Sub(greatest).Sub(RandLike(wide).Log().Neg().Log()).ArgMax(-1)
		checked := Where(greatest.IsFinite().ReshapeLike(best), best, Length{n: n})
		explain(func() { drawn = wide.arange(n).Take(0, checked) }, func() {
			failf("Categorical", "a row of the logits, of shape %v, holds NaN or +Inf, or nothing but -Inf", logits.lengths())
		})
		return drawn
	})
}

func draw(op string, device *devices.Device, primitive string, attrs ...any) (drawn *Tensor) {
	named(op, func() { drawn = (*Tensor)(rng.Sample(device, backend.NewOp(primitive, attrs...))) })
	return drawn
}

func drawLike(op string, x *Tensor, primitive string) (drawn *Tensor) {
	named(op, func() { drawn = (*Tensor)(rng.SampleLike(x.inner(op), primitive, x.DType())) })
	return drawn
}
