package gradients_test

import (
	"fmt"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func ExampleGrad() {
	cube := func(x *tensor.Tensor) *tensor.Tensor { return x.Pow(3) }
	x := tensor.Of([]float32{0, 1, 2})
	fmt.Println(gradients.Grad(cube)(x), gradients.Grad(gradients.Grad(cube))(x))
	// Output: [0 3 12] [0 6 12]
}

func ExampleTape() {
	w, x := tensor.Variable(tensor.Full(3.0)), tensor.Full(7.0)
	tape := gradients.NewTape()
	tape.Watch(x)
	fmt.Println(tape.Gradient(w.Mul(x), w, x))
	// Output: [7 3]
}

func ExampleCheck() {
	x := tensor.Variable(tensor.Of([]float64{1, 2}))
	fmt.Println(gradients.Check(func() *tensor.Tensor { return x.Sin().Mul(x) }, x))
	fmt.Println(gradients.Check(func() *tensor.Tensor { return gradients.Stop(x).Mul(x) }, x))
	// Output:
	// <nil>
	// Check: the gradient by element 0 of source 0 is 1, but central differences give 2
}
