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

func ExampleJVP() {
	x := tensor.Of([]float32{1, 2})
	fmt.Println(gradients.JVP((*tensor.Tensor).Square, x, tensor.Of([]float32{1, 0})))
	// Output: [1 4] [2 0]
}

func ExampleCustom() {
	// Rounding has no slope, so training through it pretends that the slope is 1.
	round := gradients.Custom((*tensor.Tensor).Round, func(_, _, grad *tensor.Tensor) *tensor.Tensor { return grad })
	x := tensor.Of([]float32{0.2, 1.7})
	fmt.Println(round(x), gradients.Grad(round)(x))
	// Output: [0 2] [1 1]
}

func ExampleVmap() {
	points := tensor.Of([][]float32{{3, 4}, {0, 2}})
	directions := gradients.Vmap(gradients.Grad(func(point *tensor.Tensor) *tensor.Tensor { return point.L2Norm() }))
	fmt.Println(directions(points).Float32s())
	// Output: [0.6 0.8 0 1]
}
