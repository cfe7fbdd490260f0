package tensormat_test

import (
	"fmt"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/tensormat"
)

func Example() {
	a, b := tensor.Of([][]float32{{2, 0}, {0, 4}}), tensor.Of([]float32{1, 1})
	var solution mat.VecDense
	err := solution.SolveVec(tensormat.Dense(a), tensormat.VecDense(b))
	fmt.Println(tensormat.Tensor(&solution), err)
	// Output: [0.5 0.25] <nil>
}

func TestValuesKeepTheirPlaces(t *testing.T) {
	x := tensor.Arange(6).Reshape(2, 3)
	dense := mat.NewDense(2, 3, []float64{0, 1, 2, 3, 4, 5})
	if got := tensormat.Dense(x.T()); !mat.Equal(got, dense.T()) {
		t.Errorf("a transposed tensor became %v", got)
	}
	for want, m := range map[string]mat.Matrix{
		"[3 2] [0 3 1 4 2 5]": dense.T(),
		"[2 2] [1 2 4 5]":     dense.Slice(0, 2, 1, 3),
		"[2] [1 4]":           dense.ColView(1),
		"[2 2] [1 2 2 3]":     mat.NewSymDense(2, []float64{1, 2, 0, 3}),
		"[0 0] []":            new(mat.Dense),
	} {
		if y := tensormat.Tensor(m); fmt.Sprint(y.Shape(), y.Float64s()) != want {
			t.Errorf("got %v %v, want %s", y.Shape(), y.Float64s(), want)
		}
	}
	y := tensormat.Tensor(dense)
	if dense.Set(0, 0, 9); y.Float64s()[0] != 0 {
		t.Error("the tensor shares the matrix's memory")
	}
}

func TestWrongShapesAreNamed(t *testing.T) {
	for want, x := range map[string]*tensor.Tensor{"must have rank 2": tensor.Ones(3), "is empty": tensor.Ones(0, 3), "not real": tensor.Ones(1, 1).As(tensor.Complex64), "nil": nil} {
		if err := tensor.Try(func() { tensormat.Dense(x) }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
