package nn

import (
	"github.com/gonabla/gonabla/gradients/internal/thawed"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// AllParams is [Params] with the frozen ones too. Give it to an optimiser if parts of the model
// will be unfrozen later. It leaves out buffers, which are variables that no gradient should
// change, such as BatchNorm's running statistics. The tag `nn:"buffer"` marks one of your own.
//
// With paths, it returns only the parameters at or below those. In a path, * stands for one
// name and ** for any number, as in "Blocks.*.Attention" and "**.Bias".
func AllParams(model any, paths ...string) []*tensor.Tensor {
	params := paramsAt("AllParams", model, paths)
	for _, param := range params {
		raw.Inner(param).Variable().Listed.Store(true)
	}
	return params
}

// Freeze keeps optimisers from changing a model's parameters, or those that [AllParams] finds at the paths.
func Freeze(model any, paths ...string) {
	for _, param := range paramsAt("Freeze", model, paths) {
		thawed.Freeze(param)
	}
}

// Unfreeze is the reverse of [Freeze]. If an optimiser was made without those parameters while they were
// frozen, and no other has them, its Minimize is then an error, since they would not train.
func Unfreeze(model any, paths ...string) {
	for _, param := range paramsAt("Unfreeze", model, paths) {
		thawed.Unfreeze(param)
	}
}

func paramsAt(op string, model any, paths []string) (params []*tensor.Tensor) {
	if len(paths) == 0 {
		paths = []string{""}
	}
	found := map[*tensor.Tensor]bool{}
	selectPlaces(op, model, paths, true, func(at *walk.Place) {
		if v := at.Tensor(); v != nil && v.IsVariable() && v.DType().Is(backend.Inexact) && !isBuffer(at) && !found[v] {
			found[v], params = true, append(params, v)
		}
	})
	search(op, model, func(path string, pointer any) {
		if v, ok := pointer.(*tensor.Tensor); ok && found[v] && v.Name() == "" {
			v.SetName(path)
		}
	})
	return params
}

func isBuffer(at *walk.Place) bool {
	for at != nil && at.Field().Tag.Get("nn") != "buffer" {
		at = at.Parent
	}
	return at != nil
}
