package optim_test

import (
	"fmt"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func Example() {
	tensor.Seed(1)
	x, labels := tensor.Of([][]float32{{0, 0}, {0, 1}, {1, 0}, {1, 1}}), tensor.Of([]int{0, 1, 1, 0})
	model := nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2))
	opt := optim.Adam(nn.Params(model), 0.05)
	for range 100 {
		opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), labels) })
	}
	fmt.Println(model.Forward(x).ArgMax(-1))
	// Output: [0 1 1 0]
}

func ExampleWarmup() {
	w := tensor.Variable(tensor.Ones())
	opt := optim.SGD([]*tensor.Tensor{w}, 0.1, optim.Scheduled(optim.Warmup(2, optim.Linear(2, 0))))
	for range 5 {
		fmt.Println(opt.Rate())
		opt.Minimize(w.Square)
	}
	// Output:
	// 0.05
	// 0.1
	// 0.1
	// 0.05
	// 0
}
