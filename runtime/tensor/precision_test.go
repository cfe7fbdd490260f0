package tensor_test

import (
	"fmt"
	"testing"

	"github.com/gonabla/gonabla/internal/core/tf32"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func ExampleMixedPrecision() {
	x := tensor.Ones(2, 2)
	tensor.MixedPrecision(func() {
		y := x.MatMul(x)
		fmt.Println(y.DType(), y.Softmax(1).DType())
		tensor.FullPrecision(func() { fmt.Println(x.MatMul(x).DType()) })
	})
	// Output:
	// bfloat16 float32
	// float32
}

func TestMixedPrecisionAccumulatesWidely(t *testing.T) {
	ones := tensor.Ones(4096) // a sum in BFloat16 would stick at 256
	tensor.MixedPrecision(func() {
		if got := ones.MatMul(ones).Item(); got != 4096 {
			t.Errorf("got %v", got)
		}
	})
}

func TestMixedPrecisionSparesSolvers(t *testing.T) {
	a, b := tensor.Randn(5, 3), tensor.Randn(5, 2)
	want := a.LeastSquares(b)
	tensor.MixedPrecision(func() { torchtest.Near(t, "LeastSquares", a.LeastSquares(b), want, 0) })
}

func TestTF32IsOptIn(t *testing.T) {
	before := tf32.Allowed.Load()
	tensor.SetTF32(true)
	defer tensor.SetTF32(false)
	if before || !tf32.Allowed.Load() {
		t.Errorf("the setting went from %v to %v", before, tf32.Allowed.Load())
	}
}
