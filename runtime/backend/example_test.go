package backend_test

import (
	"fmt"

	"github.com/gonabla/gonabla/runtime/backend"
)

// A shape rule gives an op's results without any device.
func ExampleSignature_Infer() {
	s := backend.Signature{
		Op: backend.NewOp("Sum", []int{0}),
		In: []backend.Spec{{DType: backend.Float32, Shape: backend.Shape{2, 3}}},
	}
	s.Infer()
	fmt.Println(s.Op, s.Out)
	// Output: Sum{axes=[0] keep=false} [float32[3]]
}

func ExamplePromote() {
	fmt.Println(backend.Promote(backend.Uint8, backend.Int8))
	fmt.Println(backend.Promote(backend.Int64, backend.Float16))
	fmt.Println(backend.PromoteWeak(backend.Float32, backend.Float64))
	// Output:
	// int16
	// float16
	// float32
}
