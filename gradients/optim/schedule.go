package optim

import (
	"math"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Schedule gives the factor of the learning rate from the number of updates made
// so far, a Float64 scalar. Write your own in tensor ops that read no value, so that
// a step never waits for its device, and keep it free of effects: it may be asked
// more than once for a step. A factor below 0 counts as 0.
type Schedule func(step *tensor.Tensor) *tensor.Tensor

// Cosine falls from 1 to last in half a cosine wave of so many steps, and stays there.
func Cosine(steps int, last float64) Schedule {
	needPositive("Cosine", "the number of steps", steps)
	needBelow("Cosine", "the last factor", last, math.Inf(1))
	return func(step *tensor.Tensor) *tensor.Tensor {
		return step.Minimum(steps).Mul(math.Pi / float64(steps)).Cos().Add(1).Mul((1 - last) / 2).Add(last)
	}
}

// Linear goes from 1 to last in a straight line of so many steps, and stays there.
func Linear(steps int, last float64) Schedule {
	needPositive("Linear", "the number of steps", steps)
	needBelow("Linear", "the last factor", last, math.Inf(1))
	return func(step *tensor.Tensor) *tensor.Tensor { return step.Minimum(steps).Div(steps).Mul(last - 1).Add(1) }
}

// Decay multiplies the rate by a factor after every so many steps. With a period of 1 it is exponential.
func Decay(period int, factor float64) Schedule {
	needPositive("Decay", "the period", period)
	needBelow("Decay", "the factor", factor, math.Inf(1))
	return func(step *tensor.Tensor) *tensor.Tensor {
		return tensor.ZerosLike(step).Add(factor).Pow(step.FloorDiv(period))
	}
}

// Warmup rises evenly from 1/steps to 1 over the first steps. Then it follows another
// schedule from that one's beginning, or stays at 1 if that is nil.
func Warmup(steps int, then Schedule) Schedule {
	needPositive("Warmup", "the number of steps", steps)
	return func(step *tensor.Tensor) *tensor.Tensor {
		rising := step.Add(1).Div(steps).Minimum(1)
		if then == nil {
			return rising
		}
		return tensor.Where(step.Less(steps), rising, then(step.Sub(steps).Maximum(0)))
	}
}
