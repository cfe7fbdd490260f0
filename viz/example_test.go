package viz_test

import (
	"fmt"

	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz"
)

func ExampleSummary() {
	fmt.Println(viz.Summary(tensor.Linspace(-1, 8, 10).Sqrt()))
	// Output: float32[10]  CPU:0  [0, 2.828] μ=1.812 σ=0.847  ▅▁▁▅▁▅▅█▅█  1 NaN
}

func ExampleGradientFlow() {
	params := []*tensor.Tensor{tensor.Zeros(2), tensor.Zeros(2), tensor.Zeros(2)}
	viz.Show(viz.GradientFlow(params, []*tensor.Tensor{nil, tensor.Full(1e-9, 2), tensor.Full(0.1, 2)}))
	// Output:
	// Gradient flow
	// param 0 │ absent
	// param 1 │█████ 1e-09 vanishing
	// param 2 │███████████████████████████████████████████ 0.1
}
