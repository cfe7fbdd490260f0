package gradients

import (
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() { rules.PullBack = pullBackThrough }

// pullBackThrough implements [rules.PullBack].
func pullBackThrough(f func([]*tensor.Tensor) []*tensor.Tensor, inputs []*tensor.Tensor, wanted []bool, seeds []*tensor.Tensor) []*tensor.Tensor {
	const op = "Gradient"
	inputs = IdentityN(inputs...)
	var sources, targets, given []*tensor.Tensor
	for i, x := range inputs {
		if wanted[i] {
			sources = append(sources, x)
		}
	}
	tape := newRecorder(settings{private: true})
	defer tape.Close()
	tape.watch(op, sources)
	for i, y := range f(inputs) {
		if seeds[i] != nil {
			targets, given = append(targets, y), append(given, seeds[i])
		}
	}
	return tape.gradient(op, targets, given, sources)
}
