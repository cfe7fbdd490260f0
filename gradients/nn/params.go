package nn

import (
	"reflect"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Params returns a model's parameters, once each, in the order of its fields, elements and sorted keys.
// Unexported fields count too. A parameter that has no name is named by its path, such as "Blocks.0.Weight".
//
// Frozen parameters are listed too; optimisers and the gradients of the list pass over them. Buffers
// are not: those are variables that no gradient should change, such as BatchNorm's running
// statistics. The tag `nn:"buffer"` marks a field of your own as one.
//
// It cannot look into a function, a channel, a sync.Map or an atomic.Pointer. Training a model that
// has one is an error if the loss uses a trainable variable that is in no list of parameters.
func Params(model any) []*tensor.Tensor { return listed(paramsAt("Params", model, nil)) }

// ParamsAt is [Params] for the parts of a model at or below some paths. In a path, * stands for one
// name and ** for any number, as in "Blocks.*.Attention" and "**.Bias". A path that fits nothing is an error.
func ParamsAt(model any, paths ...string) []*tensor.Tensor {
	return listed(paramsAt("ParamsAt", model, paths))
}

func listed(params []*tensor.Tensor) []*tensor.Tensor {
	eager.NoteList(raw.Inners(params))
	return params
}

// Freeze keeps optimisers from changing a model's parameters, or those that [ParamsAt] finds at the paths.
func Freeze(model any, paths ...string) {
	for _, param := range paramsAt("Freeze", model, paths) {
		param.SetTrainable(false)
	}
}

// Unfreeze is the reverse of [Freeze].
func Unfreeze(model any, paths ...string) {
	for _, param := range paramsAt("Unfreeze", model, paths) {
		param.SetTrainable(true)
	}
}

func paramsAt(op string, model any, paths []string) (params []*tensor.Tensor) {
	chosen := map[*tensor.Tensor]bool{}
	if len(paths) > 0 {
		selectPlaces(op, model, paths, true, func(at *walk.Place) { chosen[at.Tensor()] = true })
	}
	buffers := map[*tensor.Tensor]bool{}
	eachVariable(model, func(at *walk.Place) {
		named.NoteModel(at)
		buffers[at.Tensor()] = buffers[at.Tensor()] || isInBuffer(at) // one tag counts, wherever else it is too
	})
	opaque := search(op, model, func(path string, pointer any) {
		if m, ok := pointer.(*Mode); ok {
			m.listed.Store(true)
		} else if v, ok := pointer.(*tensor.Tensor); ok && v.DType().Is(backend.Inexact) && !buffers[v] {
			if raw.Inner(v).Variable().Listed.Store(true); v.Name() == "" {
				v.SetName(path)
			}
			if len(paths) == 0 || chosen[v] {
				params = append(params, v)
			}
		}
	})
	if opaque != "" {
		for _, v := range raw.Inners(params) {
			v.Variable().Opaque.Store(&opaque)
		}
	}
	return params
}

// eachVariable visits each place in a model that has a variable.
func eachVariable(model any, visit func(*walk.Place)) {
	if model == nil {
		return
	}
	walk.Model(walk.Node{Value: reflect.ValueOf(model)}, func(at *walk.Place) bool {
		if v := at.Tensor(); v != nil && v.IsVariable() {
			visit(at)
		}
		return true
	})
}

// isInBuffer reports whether a place is in or below a field with the tag of a buffer.
func isInBuffer(at *walk.Place) bool {
	return at != nil && (at.Field().Tag.Get("nn") == "buffer" || isInBuffer(at.Parent))
}
