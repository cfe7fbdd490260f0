package optim

// An optimiser's list of parameters is fixed. This file notices when a model has gained one since,
// as by a new head or adapters, and that one would never train.

import (
	"slices"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A roster is what an optimiser knows of the models that its parameters came from.
type roster struct {
	models []*eager.Model
	// original has the ids of the variables that they had when it was made, and newest is the last id that there was.
	original map[uint64]bool
	newest   uint64
	// cleared has the latest ids that were looked for in the models, and not found.
	cleared []uint64
}

func newRoster(params []*tensor.Tensor) roster {
	r := roster{original: map[uint64]bool{}, newest: eager.VariableCount()}
	for _, param := range raw.Inners(params) {
		if model := param.Variable().Model.Load(); model != nil && !slices.ContainsFunc(r.models, model.Is) {
			r.models = append(r.models, model)
		}
	}
	r.eachVariable(func(_ string, v *eager.Variable) { r.original[v.ID()] = true })
	return r
}

func (r *roster) eachVariable(visit func(path string, v *eager.Variable)) {
	for _, model := range r.models {
		for path, v := range named.InModel(model) {
			visit(path, raw.Inner(v).Variable())
		}
	}
}

// needNoLatecomer panics if the loss depends on a variable that no optimiser has, and that has
// joined the model or taken a parameter's place. Any other, such as a teacher's, is the user's choice.
func (o *Optimizer) needNoLatecomer(grads []*tensor.Tensor) {
	const cure = "make the optimiser again after changing the model, or give the new part one of its own, or freeze that part"
	var untrained []uint64
	var idle *tensor.Tensor
	for i, param := range o.params {
		if ids := raw.Inner(param).Variable().Untrained.Swap(nil); ids != nil {
			untrained = *ids
		}
		if idle == nil && grads[i] == nil && param.Trainable() {
			idle = param
		}
	}
	r := &o.roster
	if untrained = slices.DeleteFunc(slices.Clone(untrained), func(id uint64) bool { return r.original[id] }); len(untrained) == 0 {
		return
	}
	if !slices.Equal(untrained, r.cleared) {
		r.eachVariable(func(path string, v *eager.Variable) {
			if slices.Contains(untrained, v.ID()) && !v.Optimized.Load() {
				raw.Failf("Optimizer", "the model has gained the parameter %q since the optimiser was made, so that would never train; %s", path, cure)
			}
		})
		r.cleared = untrained
	}
	if idle != nil && slices.Max(untrained) > r.newest {
		raw.Failf("Optimizer", "the loss does not use the parameter %q, and uses a newer variable that no optimiser has, which would never train; %s", idle.Name(), cure)
	}
}
