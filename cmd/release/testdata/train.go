// This program fits a line, with the tensor packages as an ordinary library.
package main

import (
	"fmt"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func main() {
	x := tensor.Linspace(-1, 1, 64).Reshape(-1, 1)
	y := x.Mul(3).Add(2)
	line := nn.Linear(1, 1)
	opt := optim.SGD(nn.Params(line), 0.3)
	for range 200 {
		opt.Minimize(func() *tensor.Tensor { return line.Forward(x).Sub(y).Square().Mean() })
	}
	fmt.Printf("%.3f %.3f\n", line.Weight.Item(), line.Bias.Item())
}
