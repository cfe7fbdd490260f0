package parallel_test

import (
	"fmt"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func ExamplePack() {
	both := parallel.Device("CPU:0", "CPU:1")
	x := parallel.Pack(both, tensor.Of([]int{1, 2}), tensor.Of([]int{3, 4, 5}))
	fmt.Println(x.Shape(), x.Mul(10))
	fmt.Println(parallel.AllReduce(x.Sum(), parallel.Max))
	fmt.Println(parallel.Gather(x, 0))
	// Output:
	// [-1] {"CPU:0": [10 20], "CPU:1": [30 40 50]}
	// {"CPU:0": 12, "CPU:1": 12}
	// [1 2 3 4 5]
}

func ExampleAllReduce() {
	both := parallel.Device("CPU:0", "CPU:1")
	w := tensor.Variable(parallel.Replicate(both, tensor.Of(1.0)))
	x := parallel.Pack(both, tensor.Of(2.0), tensor.Of(4.0))
	_, grads := gradients.ValueAndGrad(func() *tensor.Tensor { return w.Mul(x) }, w)
	w.AssignAdd(parallel.AllReduce(grads[0], parallel.Mean).Mul(-0.1))
	fmt.Printf("%v %.1f\n", grads[0], w.Item())
	// Output: {"CPU:0": 2, "CPU:1": 4} 0.7
}
