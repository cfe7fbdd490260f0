package graph

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Weights returns the variables of a model that was loaded from ONNX, by their names in the file.
// They are its float initializers that have an axis or more, apart from running statistics and the
// like. Those of convolutions and products are laid out as in nn's layers. nn.Params,
// nn.To and checkpoints find them in the function too. Any other function has none.
func (f *Function) Weights() map[string]*tensor.Tensor {
	weights := map[string]*tensor.Tensor{}
	for _, n := range f.graph.Nodes {
		if f.graph.Imports && n.Kind == ir.Variable {
			weights[n.Name] = raw.Public(n.Tensor)
		}
	}
	return weights
}

// SetTrainable thaws or freezes all of the function's [Function.Weights].
func (f *Function) SetTrainable(on bool) {
	weights := f.Weights()
	if len(weights) == 0 {
		raw.Failf("SetTrainable", "the function has no weights of its own, as a model from ONNX has; call SetTrainable on its variables")
	}
	for _, weight := range weights {
		weight.SetTrainable(on)
	}
}
