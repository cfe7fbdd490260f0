package autocast_test

import (
	"fmt"
	"testing"

	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestTheInnermostSettingDecides(t *testing.T) {
	single, half, double := tensor.Ones(2, 2), tensor.Ones(2, 2).As(tensor.BFloat16), tensor.Ones(2, 2).As(tensor.Float64)
	need := func(want string) {
		t.Helper()
		if got := fmt.Sprint(single.MatMul(single).DType(), half.Exp().DType(), half.Neg().DType(), double.MatMul(double).DType()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	const off = "float32 bfloat16 bfloat16 float64"
	autocast.With(true, func() {
		autocast.With(false, func() { need(off) })
		need("bfloat16 float32 bfloat16 float64")
	})
	need(off)
}
