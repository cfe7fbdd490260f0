package nn

import (
	"math"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// RotaryFrequencies returns the usual frequencies for [Rotary] and heads of an even width: they
// fall from 1 towards 1/base in equal ratios. The base is often 10,000.
func RotaryFrequencies(width int, base float64) *tensor.Tensor {
	const op = "RotaryFrequencies"
	if width < 2 || width%2 != 0 || !(base > 0) || math.IsInf(base, 0) {
		raw.Failf(op, "needs an even width and a finite base, both positive, not %d and %v", width, base)
	}
	return compose(op, func() *tensor.Tensor {
		return tensor.Arange(width / 2).As(tensor.Float64).Mul(-2 * math.Log(base) / float64(width)).Exp().As(tensor.Float32)
	})
}

// Rotary returns the rotary position embedding for some positions, which are [time] or
// [batch, time]. It is a function of queries or keys, [batch, heads, time, width]:
//
//	rotate := nn.Rotary(tensor.Arange(time), nn.RotaryFrequencies(width, 10_000))
//	y := nn.Attention(rotate(q), rotate(k), v, nn.Causal())
//
// As in Llama, element i and element i + width/2 form a pair, which is turned by the
// position times frequency i. The sines and cosines are computed once, by this call.
func Rotary(positions, frequencies *tensor.Tensor) func(x *tensor.Tensor) *tensor.Tensor {
	const op = "Rotary"
	needKind(op, "the positions", positions, backend.Reals)
	needKind(op, "the frequencies", frequencies, backend.Floats)
	if rank := positions.Rank(); rank != 1 && rank != 2 || frequencies.Rank() != 1 {
		raw.Failf(op, "the positions must be [time] or [batch, time], and the frequencies a vector, not %v and %v", raw.Shape(positions), frequencies.Shape())
	}
	half := frequencies.Dim(0)
	angles := positions.Unsqueeze(-1).Mul(frequencies.As(frequencies.DType().Widened()))
	if positions.Rank() == 2 {
		angles = angles.Unsqueeze(1) // for the heads
	}
	sines := angles.Sin()
	cos, sin := angles.Cos().Unsqueeze(-2), tensor.Stack(-2, sines.Neg(), sines)
	return func(x *tensor.Tensor) *tensor.Tensor {
		needKind(op, "the input", x, backend.Floats)
		if needWidth(op, x, 2*half, "batch", "heads", "time", "width"); raw.Shape(x)[2] != raw.Shape(positions)[positions.Rank()-1] {
			raw.Failf(op, "the input has shape %v, but the positions are for a time of %v", raw.Shape(x), positions.Len(-1))
		}
		return compose(op, func() *tensor.Tensor {
			shape := raw.Shape(x)
			pairs := x.Reshape(shape[0], shape[1], shape[2], 2, half)
			return pairs.Mul(cos).Add(pairs.Flip(3).Mul(sin)).As(x.DType()).Reshape(shape...)
		})
	}
}
