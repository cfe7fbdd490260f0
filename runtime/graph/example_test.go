package graph_test

import (
	"fmt"

	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func ExampleCompile() {
	total, scale := tensor.Variable(tensor.Zeros()), 10
	add := graph.Compile(func(x *tensor.Tensor) *tensor.Tensor {
		total.AssignAdd(x.Sum())
		return total.Mul(scale)
	})
	fmt.Println(add(tensor.Ones(2)), add(tensor.Ones(2)))
	scale = 100
	fmt.Println(add(tensor.Ones(2)))
	// Output:
	// 20 40
	// 600
}

func ExampleWhile() {
	root := graph.Compile(func(x *tensor.Tensor) *tensor.Tensor {
		return graph.While(
			func(s ...*tensor.Tensor) *tensor.Tensor { return s[0].Square().Sub(x).Abs().Greater(1e-9) },
			func(s ...*tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{s[0].Add(x.Div(s[0])).Div(2)} },
			x)[0]
	})
	fmt.Printf("%.6f\n", root(tensor.Of(2.0)))
	// Output: 1.414214
}
