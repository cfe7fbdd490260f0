package optim

// An optimiser's list of parameters is fixed. This file notices when a model has gained one since,
// as by a new head or adapters, and that one would never train.

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A roster is what an optimiser knows of the models that its parameters came from.
type roster struct {
	number uint64
	models []*eager.Model
	// original has the ids of the variables that they had when it was made, and newest is the last id that there was.
	original map[uint64]bool
	newest   uint64
	// cleared has the latest ids that were looked for in the models, and not found.
	cleared []uint64
}

var optimizers atomic.Uint64

func newRoster(params []*tensor.Tensor) roster {
	r := roster{number: optimizers.Add(1), original: map[uint64]bool{}, newest: eager.VariableCount()}
	for _, param := range raw.Inners(params) {
		param.Variable().Optimizer.Store(r.number)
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

// needNoLatecomer panics if the loss depends on a variable that has joined the model, or on a new layer on top of
// it, and that has no optimiser or only one that has replaced this. Any other, such as a teacher's, is the user's choice.
func (o *Optimizer) needNoLatecomer() {
	const cure = "make the optimiser after changing the model and use that one, or give the new part one of its own, or freeze that part"
	r := &o.roster
	var outsiders []eager.Outsider
	var successor uint64
	for _, param := range raw.Inners(o.params) {
		if found := param.Variable().Outsiders.Swap(nil); found != nil {
			outsiders, successor = *found, max(successor, param.Variable().Optimizer.Load())
		}
	}
	var suspects []uint64
	var head *backend.Spec
	for _, v := range outsiders {
		if !r.original[v.ID] && (v.Optimizer == 0 || v.Optimizer == successor && successor != r.number) {
			if suspects = append(suspects, v.ID); v.ID > r.newest {
				head = cmp.Or(head, v.Head)
			}
		}
	}
	if suspects != nil && !slices.Equal(suspects, r.cleared) {
		r.eachVariable(func(path string, v *eager.Variable) {
			if slices.Contains(suspects, v.ID()) {
				raw.Failf("Optimizer", "the model has gained the parameter %q since this optimiser was made, so its steps would never train that; %s", path, cure)
			}
		})
		r.cleared = suspects
	}
	if head != nil {
		raw.Failf("Optimizer", "the loss passes through a layer that is newer than this optimiser, whose %v would keep its random values; %s", *head, cure)
	}
}

// needNoneReplaced panics if nn.As has taken a parameter out of its model. The roster cannot see
// that if the list was written by hand, and so names no model, or if the new weight is quantized.
func (o *Optimizer) needNoneReplaced(grads []*tensor.Tensor) {
	for i, param := range o.params {
		if grads[i] == nil && param.Trainable() && raw.Inner(param).Variable().Replaced.Load() {
			raw.Failf("Optimizer", "nn.As has replaced the parameter %q, at index %d, so that part of the model would not train; make the optimiser after nn.As", param.Name(), i)
		}
	}
}
