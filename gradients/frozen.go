package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// passedOver marks the sources whose gradients are not computed, or returns nil if there are none. Those are the
// frozen parameters in a list from nn.Params, if any source is trainable. Whoever asks only for frozen ones wants their
// gradients. Of a list that has been cut or picked from, it cannot be told which is wanted, so that is an error.
func passedOver(op string, sources []*tensor.Tensor) (frozen []bool) {
	isFrozen := func(x *tensor.Tensor) bool {
		return isParameter(x) && !x.Trainable() && raw.Inner(x).Variable().Lists() != nil
	}
	isTrained := func(x *tensor.Tensor) bool { return isParameter(x) && x.Trainable() }
	if !slices.ContainsFunc(sources, isFrozen) || !slices.ContainsFunc(sources, isTrained) {
		return nil
	}
	isSource, verdicts := variableIDs(sources), map[*eager.List]bool{}
	isWhole := func(list *eager.List) bool {
		if _, known := verdicts[list]; !known {
			verdicts[list] = lists.All(*list, func(id uint64) bool { return isSource[id] })
		}
		return verdicts[list]
	}
	frozen = make([]bool, len(sources))
	for i, source := range sources {
		frozen[i] = isFrozen(source)
		if frozen[i] && !slices.ContainsFunc(raw.Inner(source).Variable().Lists(), isWhole) {
			raw.Failf(op, "the parameter %q is frozen, and other sources are trainable; to get its gradient, ask for it with no trainable one. "+
				"To train the others, leave it out, or pass a whole list from nn.Params or nn.ParamsAt", source.Name())
		}
	}
	return frozen
}

// trainableGradient is gradient for sources that a user gives. For one that is passed
// over it gives zeros and not nil, so that an update that is written by hand leaves it as it is.
func (t *recorder) trainableGradient(op string, targets, seeds, sources []*tensor.Tensor) []*tensor.Tensor {
	raw.Need(op, sources...)
	frozen := passedOver(op, sources)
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
