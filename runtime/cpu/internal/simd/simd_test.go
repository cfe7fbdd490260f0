package simd

import (
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"
)

var sweepStride = flag.Uint64("stride", 20011, "TestAccuracy tries one float32 in this many")

// A routine is any elementwise function, called in one way.
type routine struct {
	name string
	call func(dst, a, b []float32, s float32)
	ulps float64 // the greatest distance from the portable version
	// slack is the distance allowed, whatever the result's size, at a given input.
	slack func(x float32) float64
}

func ofOne(name string, ulps float64, f func(dst, x []float32)) routine {
	return routine{name: name, ulps: ulps, call: func(dst, a, _ []float32, _ float32) { f(dst, a) }}
}

func ofTwo(name string, f func(dst, a, b []float32)) routine {
	return routine{name: name, call: func(dst, a, b []float32, _ float32) { f(dst, a, b) }}
}

func scalarLast(name string, f func(dst, x []float32, s float32)) routine {
	return routine{name: name, call: func(dst, a, _ []float32, s float32) { f(dst, a, s) }}
}

var transcendentals = []routine{
	ofOne("Exp", 1, Exp), ofOne("Log", 1, Log), ofOne("Tanh", 3, Tanh), ofOne("Sigmoid", 3, Sigmoid), ofOne("GELU", 4, GELU),
	{
		name: "GELUSlope", ulps: 8,
		call: func(dst, a, _ []float32, _ float32) { GELUGrad(dst, unitGrad[:len(dst)], a) },
		slack: func(x float32) float64 {
			if -1.5 < x && x < -0.25 { // the slope crosses zero here
				return 1e-7
			}
			return 0
		},
	},
}

var routines = append([]routine{
	ofTwo("Add", Add), ofTwo("Sub", Sub), ofTwo("Mul", Mul), ofTwo("Div", Div),
	ofTwo("Maximum", Maximum), ofTwo("Minimum", Minimum), ofTwo("ReLUGrad", ReLUGrad),
	scalarLast("SubScalar", SubScalar), scalarLast("MulScalar", MulScalar),
	ofOne("Neg", 0, Neg), ofOne("Abs", 0, Abs), ofOne("Cube", 0, Cube),
	ofOne("Clip", 0, func(dst, x []float32) { Clip(dst, x, 0, 2) }), ofOne("Sqrt", 0, Sqrt), ofOne("ReLU", 0, ReLU),
	{name: "Fill", call: func(dst, _, _ []float32, s float32) { Fill(dst, s) }},
	{name: "Axpy", call: func(dst, a, _ []float32, _ float32) { Axpy(dst, -1, a) }},
	{name: "ExpSum", ulps: 1, call: func(dst, a, _ []float32, s float32) { ExpSum(dst, a, s) }},
}, transcendentals...)

var (
	inf, nan     = float32(math.Inf(1)), float32(math.NaN())
	negativeZero = math.Float32frombits(1 << 31)
	specials     = []float32{
		0, negativeZero, 1, -1, inf, -inf, nan, -nan, math.MaxFloat32, -math.MaxFloat32,
		0x1p-149, -0x1p-149, 0x1p-126, 88.72283, 88.72284, -87.4, -103.9, -104,
	}
)

var unitGrad = ones(4096)

func ones(n int) []float32 { return slices.Repeat([]float32{1}, n) }

func randomFloats(r *rand.Rand, n int) []float32 {
	x := normals(r, n)
	for i := range x {
		switch r.IntN(4) {
		case 0:
			x[i] = specials[r.IntN(len(specials))]
		case 1:
			x[i] = math.Float32frombits(r.Uint32())
		}
	}
	return x
}

func normals(r *rand.Rand, n int) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(3 * r.NormFloat64())
	}
	return x
}

// distance counts the float32 values between a and b. A change of sign, even
// of a zero, or a NaN on one side only, is infinitely far.
func distance(a, b float32) float64 {
	switch aNaN, bNaN := math.IsNaN(float64(a)), math.IsNaN(float64(b)); {
	case aNaN && bNaN:
		return 0
	case aNaN || bNaN || math.Signbit(float64(a)) != math.Signbit(float64(b)):
		return math.Inf(1)
	}
	return math.Abs(float64(math.Float32bits(a)) - float64(math.Float32bits(b)))
}

func portably(f func()) {
	defer ForcePortable()()
	f()
}

func atEveryLevel(t *testing.T, test func(t *testing.T)) {
	t.Run(Level(), test)
	portably(func() { t.Run("forced", test) })
}

// errorAt is the distance in ulps between two results, or zero within the slack.
func (f routine) errorAt(got, want, x float32) float64 {
	if f.slack != nil && math.Abs(float64(got-want)) < f.slack(x) {
		return 0
	}
	return distance(got, want)
}

func TestRoutinesMatchPortableCode(t *testing.T) {
	const margin = 16
	r := rand.New(rand.NewPCG(1, 2))
	for _, f := range routines {
		for trial := range 600 {
			n, start, s := trial%100, r.IntN(8), randomFloats(r, 1)[0]
			a, b, old := randomFloats(r, n+margin), randomFloats(r, n+margin), randomFloats(r, n+margin)
			run := func() []float32 {
				a, b := slices.Clone(a), slices.Clone(b)
				dst := [][]float32{slices.Clone(old), a, b}[trial/100%3]
				f.call(dst[start:start+n], a[start:], b[start:], s)
				return dst
			}
			var want []float32
			portably(func() { want = run() })
			for i, got := range run() {
				if f.errorAt(got, want[i], a[i]) > f.ulps {
					t.Fatalf("%s of %v, %v and scalar %v, at %d of %d: got %v, want %v", f.name, a[i], b[i], s, i-start, n, got, want[i])
				}
			}
		}
	}
}

func TestAccuracy(t *testing.T) {
	const batch = 4096
	x, got, want := make([]float32, batch), make([]float32, batch), make([]float32, batch)
	for _, f := range transcendentals {
		worst, worstAt := 0.0, float32(0)
		for pattern := uint64(0); pattern < 1<<32; {
			for i := range x {
				x[i] = math.Float32frombits(uint32(pattern))
				pattern += *sweepStride
			}
			f.call(got, x, nil, 0)
			portably(func() { f.call(want, x, nil, 0) })
			for i := range x {
				if e := f.errorAt(got[i], want[i], x[i]); e > worst {
					worst, worstAt = e, x[i]
				}
			}
		}
		t.Logf("%s: %v ulp at %v", f.name, worst, worstAt)
		if worst > f.ulps {
			t.Errorf("%s is allowed %v ulp", f.name, f.ulps)
		}
	}
}

// The finite values are PyTorch's, computed in float64.
func TestKnownValues(t *testing.T) {
	x := []float32{-inf, -2, 0, 0.5, inf, nan}
	want := map[string][]float32{
		"Exp":       {0, 0.13533528, 1, 1.6487213, inf, nan},
		"Log":       {nan, nan, -inf, -0.69314718, inf, nan},
		"Tanh":      {-1, -0.96402758, 0, 0.46211716, 1, nan},
		"Sigmoid":   {0, 0.11920292, 0.5, 0.62245933, 1, nan},
		"GELU":      {negativeZero, -0.045402306, 0, 0.34571401, inf, nan},
		"GELUSlope": {negativeZero, -0.086099257, 0.5, 0.86736990, 1, nan},
		"ReLU":      {0, 0, 0, 0.5, inf, nan},
		"SubScalar": {-inf, -3, -1, -0.5, inf, nan},
		"ReLUGrad":  {0, -2, 0, 0, inf, nan},
	}
	atEveryLevel(t, func(t *testing.T) {
		for _, f := range routines {
			got := make([]float32, len(x))
			f.call(got, x, []float32{-1, nan, 1, 0, 1, 1}, 1)
			for i, w := range want[f.name] {
				if distance(got[i], w) > f.ulps {
					t.Errorf("%s at %v is %v, want %v", f.name, x[i], got[i], w)
				}
			}
		}
	})
}

func TestFromUint8(t *testing.T) {
	x := make([]uint8, 256)
	for i := range x {
		x[i] = uint8(255 - i)
	}
	atEveryLevel(t, func(t *testing.T) {
		for n := range len(x) + 1 {
			got, want := make([]float32, 300), make([]float32, 300)
			for i := range n {
				want[i] = float32(255 - i)
			}
			if FromUint8(got[:n], x); !slices.Equal(got, want) {
				t.Fatalf("length %d: got %v", n, got)
			}
		}
	})
}

func TestShortOperandPanics(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("Add read past the length of an operand")
		}
	}()
	Add(ones(9), ones(9), ones(9)[:8])
}

func TestSettingOnlyLowersTheLevel(t *testing.T) {
	best := choose("").level
	avx2 := best
	if best == AVX512 {
		avx2 = AVX2
	}
	for setting, want := range map[string]string{
		"off": Portable, "portable": Portable, "avx2": avx2, AVX2: avx2, "avx512": best, "neon": best, "sse": best,
	} {
		if got := choose(setting).level; got != want {
			t.Errorf("%s chose %s, want %s", setting, got, want)
		}
	}
}

func TestAssemblyNeedsNoAVX512(t *testing.T) {
	text, err := os.ReadFile("avx2_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`.*(AVX512|\b[XY](1[6-9]|[23]\d)\b).*`).Find(text); found != nil {
		t.Errorf("the generator ran out of registers: %s", found)
	}
}
