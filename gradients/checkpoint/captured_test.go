package checkpoint

import (
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestWhatOnlyAFuncHasCapturedMustBeAsItWas(t *testing.T) {
	const uri = "mem://captured.safetensors"
	var mask *tensor.Tensor // which comes with each batch, and has the projection's shape
	for name, capture := range map[string]func() (f func(*tensor.Tensor) *tensor.Tensor, held any){
		"a tensor": func() (func(*tensor.Tensor) *tensor.Tensor, any) {
			projection := tensor.Randn(2, 2)
			return func(x *tensor.Tensor) *tensor.Tensor { return x.MatMul(projection).Mul(mask) }, &projection
		},
		"a frozen layer": func() (func(*tensor.Tensor) *tensor.Tensor, any) {
			frozen := nn.Linear(2, 2, nn.NoBias())
			frozen.Weight.SetTrainable(false)
			return func(x *tensor.Tensor) *tensor.Tensor { return frozen.Forward(x).Mul(mask) }, frozen
		},
	} {
		t.Run(name, func(t *testing.T) {
			build := func(seed uint64) (model nn.Layer, hold func()) {
				tensor.Seed(seed)
				f, held := capture()
				layer := nn.Func(f)
				return nn.Sequential(layer, nn.Linear(2, 1)), func() { layer.Holding(held) }
			}
			x := tensor.Ones(2, 2)
			model, _ := build(1)
			opt := optim.SGD(nn.Params(model), 0.1)
			step := graph.Compile(func() *tensor.Tensor { return opt.Minimize(func() *tensor.Tensor { return model.Forward(x).Sum() }) })
			for range 3 {
				mask = tensor.Rand(2, 2)
				step()
			}
			must(t, Save(uri, State{"model": model}))

			mask = tensor.Rand(2, 2)
			same, _ := build(1)
			must(t, Load(uri, State{"model": same}))
			must(t, tensor.Try(func() { same.Forward(x) }))
			must(t, Save(uri, State{"model": same}))

			other, hold := build(2)
			must(t, Load(uri, State{"model": other}))
			needError(t, tensor.Try(func() { other.Forward(x) }), "float32[2 2]", "Holding")
			_, err := graph.Trace(other.Forward, x)
			needError(t, err, "had another value")
			hold()
			must(t, tensor.Try(func() { other.Forward(x) }))
		})
	}
}
