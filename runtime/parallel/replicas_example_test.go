package parallel_test

import (
	"fmt"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// This program runs as it is under mpirun too, and without the parallel device.
func ExampleReplicas() {
	defer parallel.Finish()
	tensor.Seed(0)
	x := tensor.Randn(100, 1)
	y := x.Mul(3).Add(1)

	model := nn.Linear(1, 1)
	nn.To(model, parallel.Device("CPU:0", "CPU:1"))
	opt := optim.SGD(nn.Params(model), 0.2)
	replicas := parallel.NewReplicas(model, opt)
	loss := func(batch []*tensor.Tensor) *tensor.Tensor { return nn.MSE(model.Forward(batch[0]), batch[1]) }
	for range 10 {
		for batch := range dataio.Batches(32, x, y) {
			opt.Minimize(func() *tensor.Tensor { return replicas.Mean(loss, batch...) })
		}
	}
	if parallel.Rank() == 0 {
		fmt.Printf("y = %.2f x + %.2f\n", model.Weight.Item(), model.Bias.Item())
	}
	// Output: y = 3.00 x + 1.00
}
