package checkpoint_test

import (
	"fmt"
	"log"

	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func Example() {
	const folder = "mem://example/run"
	defer func() { _ = vfs.RemoveAll(folder) }()
	train := func(epochs int) {
		model := nn.Linear(4, 1)
		opt := optim.Adam(nn.Params(model), 0.01)
		epoch := 0
		state := checkpoint.State{"model": model, "opt": opt, "epoch": &epoch}
		resumed, err := checkpoint.Resume(folder, state)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("resumed:", resumed, "at epoch", epoch)
		for epoch < epochs {
			opt.Minimize(func() *tensor.Tensor { return model.Forward(tensor.Randn(8, 4)).Square().Mean() })
			epoch++
			if err := checkpoint.Save(folder, state, checkpoint.Keep(2)); err != nil {
				log.Fatal(err)
			}
		}
	}
	train(3)
	train(5)
	fmt.Println(checkpoint.List(folder))
	// Output:
	// resumed: false at epoch 0
	// resumed: true at epoch 3
	// [mem://example/run/checkpoint-000004.safetensors mem://example/run/checkpoint-000005.safetensors] <nil>
}
