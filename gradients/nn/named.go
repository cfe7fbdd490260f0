package nn

import (
	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Checkpoints see more of a model than its users do.
func init() { named.OfModel, named.TraitsOf = contentsOf, traitsOf }

func contentsOf(op string, model any) (named.Variables, []named.Holder) {
	var holders []named.Holder
	walker{holder: func(path string, pointer any) {
		holders = append(holders, named.Holder{Path: path, Pointer: pointer})
	}}.walkModel(op, model)
	return variablesOf(op, model), holders
}

func traitsOf(layer any) (traits named.Traits) {
	switch l := layer.(type) {
	case *FuncLayer:
		traits.BuiltIn = l.builtin
		traits.Flattens = l.builtin && l.f(tensor.Zeros(1, 1, 1)).Rank() == 2
	case *ConvLayer:
		traits.Out, traits.In = l.Weight.Dim(0), l.Weight.Dim(-1)*max(1, l.window.Groups)
		if l.transposed {
			traits.In, traits.Out = traits.Out, traits.In
		}
	}
	return traits
}
