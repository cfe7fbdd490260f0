package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// passedOver marks the sources whose gradients are not computed, or returns nil if there are none. Those are
// the frozen parameters of a list that has trainable ones too, as nn.Params gives for a model that is partly
// frozen. Whoever asks for frozen ones with no trainable one wants their gradients.
func passedOver(sources []*tensor.Tensor) (frozen []bool) {
	isFrozen := func(x *tensor.Tensor) bool { return isParameter(x) && !x.Trainable() }
	isTrained := func(x *tensor.Tensor) bool { return isParameter(x) && x.Trainable() }
	if slices.ContainsFunc(sources, isFrozen) && slices.ContainsFunc(sources, isTrained) {
		for _, source := range sources {
			frozen = append(frozen, isFrozen(source))
		}
	}
	return frozen
}

// trainableGradient is gradient for sources that a user gives. For one that is passed
// over it gives zeros and not nil, so that an update that is written by hand leaves it as it is.
func (t *recorder) trainableGradient(op string, targets, seeds, sources []*tensor.Tensor) []*tensor.Tensor {
	raw.Need(op, sources...)
	frozen := passedOver(sources)
	if frozen == nil {
		return t.gradient(op, targets, seeds, sources)
	}
	asked, unconnected := slices.Clone(sources), tensor.Zeros()
	for i := range sources {
		if frozen[i] {
			asked[i] = unconnected
		}
	}
	grads := t.gradient(op, targets, seeds, asked)
	for i, source := range sources {
		if frozen[i] { // a view of one element, since a frozen body may be large
			grads[i] = tensor.Zeros().As(source.DType()).To(source.Device()).BroadcastTo(raw.Shape(source)...)
		}
	}
	return grads
}
