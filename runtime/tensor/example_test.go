package tensor_test

import (
	"fmt"

	"github.com/gonabla/gonabla/runtime/tensor"
)

func Example() {
	x := tensor.Arange(6).Reshape(2, 3).Div(2)
	fmt.Printf("%+v\n", x.MatMul(x.T()))
	fmt.Println(x.Sub(x.MeanKeep(1)).Abs().Sum(0))
	fmt.Printf("%.2f\n", x.Exp().Max())
	// Output:
	// float32[2 2]
	// [[1.25  3.5]
	//  [ 3.5 12.5]]
	// [1 0 1]
	// 12.18
}

func ExampleVariable() {
	v := tensor.Variable(tensor.Zeros(3))
	before := v.Slice(0, 0, 2)
	v.AssignAdd(1)
	fmt.Println(v, before)
	// Output: [1 1 1] [0 0]
}

func ExampleTry() {
	fmt.Println(tensor.Try(func() { tensor.Ones(2, 3).MatMul(tensor.Ones(2, 3)) }))
	// Output: MatMul: shapes [2 3] and [2 3] do not match: 3 columns against 2 rows
}

func ExampleTensor_String() {
	fmt.Println(tensor.Arange(10000).Reshape(100, 100))
	// Output:
	// [[   0    1    2 ...   97   98   99]
	//  [ 100  101  102 ...  197  198  199]
	//  [ 200  201  202 ...  297  298  299]
	//  ...
	//  [9700 9701 9702 ... 9797 9798 9799]
	//  [9800 9801 9802 ... 9897 9898 9899]
	//  [9900 9901 9902 ... 9997 9998 9999]]
}

func ExampleWhere() {
	x := tensor.Linspace(-1, 1, 5)
	fmt.Println(tensor.Where(x.Greater(0), x, 0), tensor.Concat(0, x.Take(0, tensor.Of([]int{-1})), tensor.Ones(1)))
	// Output: [0 0 0 0.5 1] [1 1]
}

func ExampleEinsum() {
	x := tensor.Arange(4).Reshape(2, 2)
	fmt.Println(tensor.Einsum("ii", x), tensor.Einsum("ij,ij->i", x, x))
	// Output: 3 [1 13]
}

func ExampleTensor_Solve() {
	a := tensor.Of([][]float64{{2, 1}, {1, 3}})
	fmt.Println(a.Solve(tensor.Of([]float64{4, 7})), a.Det())
	// Output: [1 2] 5
}

func ExampleTensor_TopK() {
	fmt.Println(tensor.Of([]int{3, 9, 1, 7}).TopK(0, 2))
	// Output: [9 7] [1 3]
}
