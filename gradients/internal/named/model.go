package named

import (
	"github.com/gonabla/gonabla/gradients/internal/captures"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Struct is a struct in a model, such as a layer or an optimiser.
type Struct struct {
	Path    string
	Pointer any
}

// OfModel returns a model's variables by their paths, and its structs in the order of its fields.
func OfModel(op string, model any) (variables Variables, structs []Struct) {
	variables = Variables{}
	walk.Pointers(op, model, func(path string, pointer any) {
		switch v, isVariable := pointer.(*tensor.Tensor); {
		case !isVariable:
			structs = append(structs, Struct{path, pointer})
		case variables[path] != nil:
			panic(status.Errorf(status.InvalidArgument, op, "two variables have the path %q; give their map distinct keys without dots", path))
		default:
			variables[path] = v
		}
	})
	return variables, structs
}

// Traits are what checkpoints must know of an nn.FuncLayer or an nn.ConvLayer, beyond their exported fields.
type Traits struct {
	// Only a built-in function is known to do either.
	KeepsLayout, Flattens bool
	// Captures is set for a user's function. It is a function itself, so that no walk of the model enters the set.
	Captures func() *captures.Set
	// These are a convolution's.
	Transposed bool
	Groups     int
}

// Channels returns those of a convolution with the given weight.
func (t *Traits) Channels(weight *tensor.Tensor) (in, out int) {
	first, last := weight.Dim(0), weight.Dim(-1)*max(1, t.Groups)
	if t.Transposed {
		return first, last
	}
	return last, first
}
