package cpu_test

import (
	"math"
	"testing"

	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestBFloat16ProductsAreSummedInFloat32(t *testing.T) {
	random := func(shape ...int) T { return tensor.Randn(shape...).As(tensor.BFloat16) }
	scaled := func(x T, power int) T { return x.As(tensor.Float64).Mul(math.Ldexp(1, power)).As(tensor.BFloat16) }
	operands := map[string][2]T{
		"plain":               {random(33, 600), random(600, 70)},
		"transposed":          {random(40, 35).T(), random(300, 40).T()},
		"broadcast":           {random(2, 1, 32, 32), random(3, 32, 32)},
		"at an odd offset":    {random(32*40+1).Slice(0, 1, 32*40+1).Reshape(32, 40), random(40, 32)},
		"of odd length":       {random(32, 33), random(33, 32)},
		"subnormal times big": {scaled(random(32, 32), -129), scaled(random(32, 32), 120)},
		"subnormal products":  {scaled(random(32, 32), -64), scaled(random(32, 32), -64)},
	}
	check := func(kernel string) {
		for name, pair := range operands {
			a, b := pair[0].As(tensor.Float64), pair[1].As(tensor.Float64)
			want := a.MatMul(b)
			// The result is rounded to 8 bits, and its sum to 24.
			bound := want.Abs().Mul(0x1p-8).Add(a.Abs().MatMul(b.Abs()).Mul(0x1p-19)).Add(0x1p-133)
			for range 4 { // the last times, the weights are packed
				if got := pair[0].MatMul(pair[1]).As(tensor.Float64); !(got.Sub(want).Abs().Div(bound).Max().Item() <= 1) {
					t.Fatalf("%s, by the %s kernel: got %v, want %v", name, kernel, got, want)
				}
			}
		}
	}
	check("usual")
	gemm.ForEachPairKernel(check)
}
