package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func adamStep(step int, decay float64, decoupled bool) AdamStep {
	return AdamStep{LearningRate: 0.1, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, WeightDecay: decay, Decoupled: decoupled, Step: step}
}

func nearlyEqual(a, b []float32) bool {
	return slices.EqualFunc(a, b, func(a, b float32) bool {
		return distance(a, b) <= 8 || math.Abs(float64(a-b)) < 1e-6
	})
}

func TestAdamAgreesWithPyTorch(t *testing.T) {
	atEveryLevel(t, func(t *testing.T) {
		for _, test := range []struct {
			decay     float64
			decoupled bool
			want      []float32
		}{
			{0, false, []float32{0.51491691, -1.5598539, 0.5}},
			{0.1, false, []float32{0.5112822, -1.5409923, 0.027814549}},
			{0.1, true, []float32{0.47558088, -1.4711019, 0.47549502}},
		} {
			param, m, v := []float32{1, -2, 0.5}, make([]float32, 3), make([]float32, 3)
			for step := 1; step <= 5; step++ {
				grad := []float32{float32(step) / 2, -1 / float32(step), 0}
				Adam(param, param, grad, m, v, adamStep(step, test.decay, test.decoupled))
			}
			if !nearlyEqual(param, test.want) {
				t.Errorf("%+v: got %v", test, param)
			}
		}
	})
}

func TestAdamMatchesPortableCode(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for n := range 100 {
		param, grad, m, v := normals(r, n+8), normals(r, n+8), normals(r, n+8), normals(r, n+8)
		Abs(v, v)
		param[r.IntN(len(param))], grad[r.IntN(len(grad))] = inf, nan
		step := adamStep(1+r.IntN(50), float64(r.IntN(2))/10, r.IntN(2) == 0)
		run := func() []float32 {
			dst, m, v := ones(n+8), slices.Clone(m), slices.Clone(v)
			Adam(dst[:n], param, grad, m, v, step)
			return slices.Concat(dst, m, v)
		}
		var want []float32
		portably(func() { want = run() })
		if got := run(); !nearlyEqual(got, want) {
			t.Fatalf("%+v: got %v, want %v", step, got, want)
		}
	}
}

func TestAdamFlushesOnlyItsOwnSubnormals(t *testing.T) {
	atEveryLevel(t, func(t *testing.T) {
		param, m, v := ones(1), []float32{0x1p-126}, []float32{0x1p-126}
		Adam(param, param, []float32{0}, m, v, adamStep(1000, 0, false))
		if param[0] != 1 || m[0] != 0 || v[0] != 0 {
			t.Errorf("the parameter is %v, and its moments are %v and %v", param, m, v)
		}
		if MulScalar(param, param, 0x1p-140); math.Float32bits(param[0]) == 0 {
			t.Error("subnormals are still flushed after Adam")
		}
	})
}
