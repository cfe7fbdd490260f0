package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// isFrozenParameter reports whether x is frozen, and nn.Params or an optimiser has listed it.
// Any other variable has its gradient, trainable or not.
func isFrozenParameter(x *tensor.Tensor) bool { return isParameter(x) && !x.Trainable() }

// trainableGradient is gradient for sources that a user gives. It computes none for a frozen
// parameter, and gives zeros and not nil, so that an update that is written by hand leaves it as it is.
func (t *recorder) trainableGradient(op string, targets, seeds, sources []*tensor.Tensor) []*tensor.Tensor {
	if raw.Need(op, sources...); !slices.ContainsFunc(sources, isFrozenParameter) {
		return t.gradient(op, targets, seeds, sources)
	}
	asked, unconnected := slices.Clone(sources), tensor.Zeros()
	for i, source := range sources {
		if isFrozenParameter(source) {
			asked[i] = unconnected
		}
	}
	grads := t.gradient(op, targets, seeds, asked)
	for i, source := range sources {
		if asked[i] == unconnected { // a view of one element, since a frozen body may be large
			grads[i] = tensor.Zeros().As(source.DType()).To(source.Device()).BroadcastTo(raw.Shape(source)...)
		}
	}
	return grads
}
