package checkpoint

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/gradients/internal/captures"
	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/model/dataorder"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// parts is a State taken apart. A key is the name of a part, and then a slash and a path if it has one.
type parts struct {
	names []string
	// variables lacks the optimisers' slots, until toSave or toLoad adds them.
	variables named.Variables
	tensors   map[string]**tensor.Tensor
	values    map[string]reflect.Value
	// models are the parts that have variables, and datasets the Datasets in those, by the keys of their positions.
	models   map[string]any
	datasets map[string]*dataorder.Progress
	// captured has what the function of each nn.Func in the models has captured, by the key of the layer.
	captured map[string]*captures.Set
	// keys is the inverse of variables.
	keys       map[*tensor.Tensor]string
	optimizers []optimizer
	// device is the default one.
	device *devices.Device
}

func partsOf(state State, device *devices.Device) *parts {
	if len(state) == 0 {
		failf(`the state is empty; name its parts, as in checkpoint.State{"model": model}`)
	}
	p := &parts{
		device: device, names: slices.Sorted(maps.Keys(state)), variables: named.Variables{},
		tensors: map[string]**tensor.Tensor{}, values: map[string]reflect.Value{},
		models: map[string]any{}, datasets: map[string]*dataorder.Progress{}, keys: map[*tensor.Tensor]string{},
		captured: map[string]*captures.Set{},
	}
	var optimizers []named.Struct
	for _, name := range p.names {
		optimizers = append(optimizers, p.add(name, state[name])...)
	}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(p.variables))) {
		p.keys[p.variables[key]] = key
	}
	for _, found := range optimizers {
		p.addOptimizer(found.Path, found.Pointer.(*optim.Optimizer))
	}
	return p
}

func keyOf(name, path string) string {
	if path == "" {
		return name
	}
	return name + "/" + path
}

func partOf(key string) string {
	name, _, _ := strings.Cut(key, "/")
	return name
}

// add takes in one part, except for its optimisers, which it returns by their keys.
func (p *parts) add(name string, part any) (optimizers []named.Struct) {
	if name == "" || strings.Contains(name, "/") || !utf8.ValidString(name) {
		failf("%q cannot name a part: a name is text, not empty, with no slash", name)
	}
	v := reflect.ValueOf(part)
	switch kind := v.Kind(); {
	case part == nil || kind == reflect.Pointer && v.IsNil():
		failf("%q is nil", name)
	case kind > reflect.Complex128 && kind != reflect.String && kind != reflect.Func:
		variables, structs := named.OfModel("", part)
		for path, variable := range variables {
			p.addVariable(keyOf(name, path), variable)
		}
		for _, found := range structs {
			switch held := found.Pointer.(type) {
			case *optim.Optimizer:
				optimizers = append(optimizers, named.Struct{Path: keyOf(name, found.Path), Pointer: held})
			case *nn.FuncLayer:
				if set := private.Of(held).Captures; set != nil {
					p.captured[keyOf(name, found.Path)] = set()
				}
			case *dataorder.Progress:
				p.datasets[keyOf(name, strings.TrimSuffix(found.Path, "progress")+"position")] = held
			}
		}
		if len(variables)+len(optimizers) > 0 {
			p.models[name] = part
			return optimizers
		}
	}
	if x, ok := part.(**tensor.Tensor); ok {
		p.tensors[name] = x
	} else if _, ok := part.(*tensor.Tensor); ok || v.Kind() != reflect.Pointer {
		failf("%q is a %T with no variables, which a load could not change; give a pointer to it, as in &%s", name, part, name)
	} else {
		needStorable(name, v.Type().Elem(), map[reflect.Type]bool{})
		p.values[name] = v.Elem()
	}
	return nil
}

func (p *parts) addVariable(key string, variable *tensor.Tensor) {
	if p.variables[key] != nil {
		failf("two variables have the key %q", key)
	}
	p.variables[key] = variable
}
