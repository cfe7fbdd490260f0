package firstnan

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A severity says how far a value is from being a number. The greater is the worse.
type severity int

const (
	finite severity = iota
	infinite
	notANumber
)

func (g severity) String() string { return [...]string{"number", "Inf", "NaN"}[g] }

func inexact(x *tensor.Tensor) bool { return x != nil && x.DType().Is(backend.Inexact) }

// worst returns the worst severity among all the elements. It skips nil tensors.
// The device does the looking, and only its verdict is read.
func worst(xs ...*tensor.Tensor) severity {
	found := finite
	raw.Scratch(func() *tensor.Tensor {
		for _, x := range xs {
			if inexact(x) && raw.Inner(x).Device().IsParallel() {
				found = max(found, worst(raw.Leaves(x)...))
			} else if inexact(x) && x.Size() > 0 && !x.IsFinite().Min().Bools()[0] {
				found = max(found, severity(severities(x).Max().Item()))
			}
		}
		return nil
	})
	return found
}

// severities returns the severity of each element.
func severities(x *tensor.Tensor) *tensor.Tensor {
	return x.IsFinite().Not().As(tensor.Int8).Add(x.IsNaN())
}

// firstWorse returns the index of the first element of an elementwise op's result
// that is worse than each of its operands.
func firstWorse(result *tensor.Tensor, operands []*tensor.Tensor) (index []int, found bool) {
	raw.Scratch(func() *tensor.Tensor {
		made := severities(result)
		worse := made.Greater(0)
		for _, x := range operands {
			if inexact(x) {
				worse = worse.And(made.Greater(severities(x).To(result.Device())))
			}
		}
		if found = worse.Max().Bools()[0]; found {
			flat := worse.Reshape(-1).ArgMax(0).Ints()[0]
			index = result.Shape()
			for axis, length := range slices.Backward(result.Shape()) {
				index[axis], flat = flat%length, flat/length
			}
		}
		return nil
	})
	return index, found
}

// isMask reports whether x is Bool, or holds zeros and ones and nothing else.
// The logarithm of that is the usual way to make a mask for adding to scores.
func isMask(x *tensor.Tensor) bool {
	zero, one := x.Equal(0), x.Equal(1)
	return x.DType() == tensor.Bool || zero.Or(one).Min().And(one.Max()).Bools()[0]
}
