package cpu

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// awkward returns values of every size, and special ones.
func awkward(r *rand.Rand, n int) []float64 {
	specials := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, 2.5, math.Inf(1), math.Inf(-1), math.NaN(), 5e-324, 1e-45, 88.72, 709.78, -745, 65520}
	x := make([]float64, n)
	for i := range x {
		x[i] = []float64{
			specials[r.IntN(len(specials))], 3 * r.NormFloat64(), 300 * r.NormFloat64(), r.NormFloat64() * math.Exp(-20*r.Float64()),
			float64(math.Float32frombits(r.Uint32())), math.Float64frombits(r.Uint64()),
		}[r.IntN(6)]
	}
	return x
}

func as(dtype backend.DType, x []float64) []uint64 {
	words := make([]uint64, len(x)+1)
	convert(pointer(words), dtype, pointer(x), backend.Float64, len(x))
	return words
}

// agree demands the same of SIMD and portable code, which write n values of a dtype.
func agree(t *testing.T, name string, dtype backend.DType, n int, ulps float64, run func(dst []uint64)) {
	t.Helper()
	result := func() []float64 {
		words, values := make([]uint64, n+1), make([]float64, n+1)
		run(words)
		defer simd.ForcePortable()()
		convert(pointer(values), backend.Float64, pointer(words), dtype, n+1) // the last must still be 0
		return values
	}
	got := result()
	defer simd.ForcePortable()()
	for i, want := range result() {
		ulp := max(math.Abs(want)*0x1p-52, 5e-324)
		if dtype == backend.Float32 {
			ulp = max(math.Abs(want)*0x1p-23, 0x1p-149)
		}
		near := got[i] == want || math.Abs(got[i]-want) <= ulps*ulp && !math.IsInf(want, 0)
		if !(near && math.Signbit(got[i]) == math.Signbit(want) || math.IsNaN(got[i]) && math.IsNaN(want)) {
			t.Fatalf("%s: element %d of %d is %v, want %v", name, i, n, got[i], want)
		}
	}
}

func TestVectorLoopsMatchPortableCode(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	inexact := map[string]float64{"Exp": 2, "Log": 2, "Tanh": 3, "Expm1": 3, "Log1p": 3, "Erf": 3, "Sin": 3, "Cos": 3, "Pow": 1, "SiLU": 3, "Softplus": 3}
	exact := []string{"Add", "Sub", "Mul", "Div", "Maximum", "Minimum", "Neg", "Abs", "Sqrt", "Sign", "Round", "Floor", "Ceil", "Trunc",
		"Equal", "NotEqual", "Less", "LessEqual", "Where", "BitAnd", "BitOr", "BitXor", "TanhGrad", "SigmoidGrad",
		"Clip", "LeakyReLU", "LeakyReLUGrad"}
	for op := range inexact {
		exact = append(exact, op)
	}
	slices.Sort(exact)
	for _, lane := range []backend.DType{backend.Float32, backend.Float64, backend.Int64} {
		for _, op := range exact {
			f := loopOf(op, lane)
			for trial := 0; f != nil && trial < 300; trial++ {
				n := trial % 75
				x := awkward(r, n)
				for i := 0; (op == "Sin" || op == "Cos") && i < n; i++ {
					if !(math.Abs(x[i]) < 100) { // beyond, package math is the less accurate near a zero
						x[i] = float64(i)
					}
				}
				if op == "SiLU" { // which magnifies the rounding of a subnormal sigmoid
					x = lists.Map(x, func(v float64) float64 { return max(v, -87) })
				}
				a, b, c := as(lane, x), as(lane, awkward(r, n)), as(lane, awkward(r, n))
				if op == "Where" {
					a = as(backend.Bool, x)
				}
				agree(t, op+" "+lane.String(), backend.Step{Op: op, DType: lane}.Result(), n, inexact[op], func(dst []uint64) {
					f(pointer(dst), pointer(a), pointer(b), pointer(c), n)
				})
			}
		}
	}
}

func TestVectorConversionsMatchPortableCode(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for from := backend.Bool; from < backend.Complex64; from++ {
		for to := range vectorNames {
			for n := range 70 {
				x := as(from, awkward(r, n))
				agree(t, from.String()+" to "+to.String(), to, n, 0, func(dst []uint64) { convert(pointer(dst), to, pointer(x), from, n) })
			}
		}
	}
}

func TestPowerMatchesPackageMath(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	const n = 200
	for _, exponent := range append(awkward(r, 200), 2, 3, 4, 7, -2, -3, 9, 1.7) {
		x, y := slice[float32](pointer(as(backend.Float32, awkward(r, n))), n), slices.Repeat([]float32{float32(exponent)}, n)
		got := slices.Clone(x)
		loopOf("Pow", backend.Float32)(pointer(got), pointer(got), pointer(y), nil, n)
		for i := range got {
			want := float32(math.Pow(float64(x[i]), float64(y[i])))
			if apart := int64(math.Float32bits(got[i])) - int64(math.Float32bits(want)); max(apart, -apart) > 1 && !math.IsNaN(float64(want)) ||
				math.IsNaN(float64(want)) != math.IsNaN(float64(got[i])) {
				t.Fatalf("%v to the power %v is %v, want %v", x[i], y[i], got[i], want)
			}
		}
	}
}

func TestPhiloxMatchesPortableCode(t *testing.T) {
	got, want := make([][4]uint32, 37), make([][4]uint32, 37)
	simd.Philox(got, 0x123456789abcdef, 1<<32-11)
	defer simd.ForcePortable()()
	if simd.Philox(want, 0x123456789abcdef, 1<<32-11); !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
