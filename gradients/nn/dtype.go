package nn

import (
	"reflect"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/gradients/internal/quantize"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// As converts a model's float variables to a float dtype. Int8 instead quantizes the
// weights of its Linear and Embedding layers, with a scale for each row, and leaves the rest.
// Such weights do not train, though the gradient passes them, as [AddLoRA] needs. BatchNorm's
// running statistics keep at least 32 bits, since fewer would round their small steps away.
//
// A variable's dtype is fixed, so As puts new ones in the model's fields. Those that were
// shared, named or frozen still are. An optimiser of the old ones refuses to step, so make it afterwards.
func As(model any, dtype tensor.DType) {
	const op = "As"
	if dtype != tensor.Int8 && !dtype.Is(backend.Floats) {
		raw.Failf(op, "a model's dtype must be a float one or Int8, not %v", dtype)
	}
	needModel(op, model)
	var places []*walk.Place
	// scales has the Scales fields that go with a weight, and uses counts the fields that hold a variable.
	scales, uses := map[*tensor.Tensor][]**tensor.Tensor{}, map[*tensor.Tensor]int{}
	isStatistic := map[*tensor.Tensor]bool{}
	walk.Model(walk.Node{Value: reflect.ValueOf(model)}, func(at *walk.Place) bool {
		switch l := layerAt(at).(type) {
		case *LinearLayer:
			scales[l.Weight] = append(scales[l.Weight], &l.Scales)
		case *BatchNormLayer:
			isStatistic[l.RunningMean], isStatistic[l.RunningVar] = true, true
		case *EmbeddingLayer:
			scales[l.Weight] = append(scales[l.Weight], &l.Scales)
		}
		if v := at.Tensor(); v != nil && v.IsVariable() {
			places, uses[v] = append(places, at), uses[v]+1
		}
		return true
	})
	isScales := map[*tensor.Tensor]bool{}
	for _, fields := range scales {
		isScales[*fields[0]] = true
	}

	// Nothing is stored until all is converted, since that can fail.
	converted, newScales := map[*tensor.Tensor]*tensor.Tensor{}, map[*tensor.Tensor]*tensor.Tensor{}
	for _, at := range places {
		v, dtype := at.Tensor(), dtype
		if isStatistic[v] && dtype != tensor.Int8 {
			dtype = dtype.Widened()
		}
		var oldScales *tensor.Tensor
		if fields := scales[v]; fields != nil {
			oldScales = *fields[0]
		}
		// A weight that is also used outside those layers would be read there without its scales.
		quantizable := uses[v] == len(scales[v])
		if v.DType() == dtype || isScales[v] || !v.DType().Is(backend.Floats) && oldScales == nil || dtype == tensor.Int8 && !quantizable {
			continue
		}
		if home := at.Home(); home == nil || home.Parent != nil && home.Parent.Type() == reflect.TypeFor[FuncLayer]() {
			raw.Failf(op, "the variable %q cannot be replaced; pass a pointer to the model, and keep each variable in a field, not just in a function", at.Path)
		}
		if converted[v] == nil {
			converted[v], newScales[v] = convert(v, oldScales, dtype)
		}
	}
	for _, at := range places {
		if v := at.Tensor(); converted[v] != nil {
			for _, field := range scales[v] {
				*field = newScales[v]
			}
			raw.Inner(v).Variable().Replaced.Store(true)
			at.Store(reflect.ValueOf(converted[v])) // which also writes back a layer that a map holds by value
		}
	}
}

// convert returns a variable like v in another dtype, and its scales if that is Int8.
func convert(v, scales *tensor.Tensor, dtype tensor.DType) (converted, newScales *tensor.Tensor) {
	raw.Unhandled(func() {
		converted = newVariable(func() *tensor.Tensor {
			if dtype != tensor.Int8 {
				return quantize.Restore(v, scales).As(dtype)
			}
			newScales = newBuffer(func() *tensor.Tensor { return quantize.Scales(v) })
			return quantize.Values(v, newScales)
		})
	})
	converted.SetName(v.Name())
	named.SetLabels(converted, named.Labels(v))
	converted.SetTrainable(!raw.Inner(v).Variable().Frozen.Load())
	return converted, newScales
}

// layerAt returns a pointer to the struct at a place, or nil if it is something else.
func layerAt(at *walk.Place) any {
	if at.Kind() != reflect.Struct {
		return nil
	}
	return at.Addr().Interface()
}
