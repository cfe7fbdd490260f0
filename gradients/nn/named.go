package nn

import "github.com/gonabla/gonabla/gradients/internal/named"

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
		traits.Elementwise, traits.Flattens = l.op != "" && !l.rearranges, l.op == "Flatten"
	case *ConvLayer:
		traits.In, traits.Out = l.channels()
	}
	return traits
}
