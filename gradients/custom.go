package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Custom returns f with a gradient of your own. The rule is given the input, the
// result and the result's gradient, and returns the input's. f need not be
// differentiable, and may leave tensors for plain Go. A higher derivative through a
// tensor that f has kept for the rule is an error; compute that in the rule instead.
func Custom(f func(*tensor.Tensor) *tensor.Tensor, rule func(x, y, grad *tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	needFunc("Custom", f != nil && rule != nil)
	return single(CustomN(several(f), func(c *Call) []*tensor.Tensor {
		return []*tensor.Tensor{rule(c.Inputs[0], c.Outputs[0], c.Grads[0])}
	}))
}

// CustomN is [Custom] for a function of several inputs and results. The rule gives
// gradients to the inputs alone, so asking for that of a variable or a watched
// tensor that f uses in another way is an error.
func CustomN(f func(...*tensor.Tensor) []*tensor.Tensor, rule Rule) func(...*tensor.Tensor) []*tensor.Tensor {
	const op = "Custom"
	needFunc(op, f != nil && rule != nil)
	return func(inputs ...*tensor.Tensor) []*tensor.Tensor {
		s := runSegment(op, f, inputs, false)
		return s.attach(op, func(n *rules.Node) {
			results, end := s.results, s.results+s.arguments
			if i := slices.Index(n.Wanted[end:], true); i >= 0 {
				panic(status.Errorf(status.FailedPrecondition, op,
					"the function uses a variable or watched tensor, %v, that is not among its inputs, so the rule cannot give its gradient; pass it to CustomN as an input, or through Stop",
					specOf(n.In[end+i])))
			}
			copy(n.InGrads[results:], rule.apply(op, n.Op, n.In[results:end], n.Out[:results], n.OutGrads[:results], n.Wanted[results:end]))
		})
	}
}

// IdentityN returns its inputs as new tensors, in one op. Each result passes its
// gradient to its own input alone.
func IdentityN(inputs ...*tensor.Tensor) []*tensor.Tensor {
	raw.Need("IdentityN", inputs...)
	return raw.ApplyAll(backend.NewOp("IdentityN"), inputs...)
}

func several(f func(*tensor.Tensor) *tensor.Tensor) func(...*tensor.Tensor) []*tensor.Tensor {
	return func(xs ...*tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{f(xs[0])} }
}

func single(f func(...*tensor.Tensor) []*tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	return func(x *tensor.Tensor) *tensor.Tensor { return f(x)[0] }
}
