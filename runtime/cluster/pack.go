package cluster

import (
	"github.com/gonabla/gonabla/internal/core/packed"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// PackVariables returns one variable, on "COMPOSITE:0", that stands for several of one dtype
// and shape on different devices. Each op reads or updates the one on its own device, so
// the same function serves every task. Gradients are taken by the variables themselves.
func PackVariables(variables ...*tensor.Tensor) *tensor.Tensor {
	const op = "PackVariables"
	raw.Need(op, variables...)
	return raw.Public(packed.New(op, raw.Inners(variables)))
}
