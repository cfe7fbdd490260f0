package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSumsMatchPortableCode(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for n := range 300 {
		start := r.IntN(8)
		a, b := normals(r, n+16)[start:start+n], normals(r, n+16)[start:]
		if n > 0 && r.IntN(4) == 0 {
			a[r.IntN(n)] = []float32{inf, -inf, nan}[r.IntN(3)]
		}
		terms := make([]float32, n)
		for name, sum := range map[string]func() float64{
			"Sum":    func() float64 { copy(terms, a); return Sum(a) },
			"Dot":    func() float64 { Mul(terms, a, b); return Dot(a, b) },
			"ExpSum": func() float64 { return ExpSum(terms, a, 2) },
		} {
			got, want := sum(), 0.0
			portably(func() { want = sum() })
			Abs(terms, terms)
			near := !math.IsInf(want, 0) && math.Abs(got-want) <= 3e-7*sumPortable(terms)
			if !near && distance(float32(got), float32(want)) != 0 {
				t.Fatalf("%s of %d: got %v, want %v", name, n, got, want)
			}
		}
	}
}

func TestLongSumsAreExact(t *testing.T) {
	x := ones(1<<25 + 3)
	atEveryLevel(t, func(t *testing.T) {
		if sum, dot := Sum(x), Dot(x, x); sum != float64(len(x)) || dot != sum {
			t.Errorf("%d ones: Sum is %v and Dot is %v", len(x), sum, dot)
		}
	})
}

func TestMax(t *testing.T) {
	atEveryLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(5, 6))
		if Max(nil) != -inf {
			t.Errorf("of nothing, Max is %v", Max(nil))
		}
		for trial := range 3000 {
			x := normals(r, 1+trial%200)
			for i := range x {
				x[i] = []float32{x[i], x[i] + 50, x[i] - 50, 0, negativeZero}[trial/200%5]
			}
			if r.IntN(2) == 0 {
				x[r.IntN(len(x))] = specials[r.IntN(8)]
			}
			if distance(Max(x), slices.Max(x)) != 0 {
				t.Fatalf("Max is %v of %v", Max(x), x)
			}
		}
	})
}

func TestExpRows(t *testing.T) {
	atEveryLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(9, 10))
		for n := 1; n < 80; n++ {
			x, shifts, got := normals(r, 3*n), normals(r, 3), make([]float32, 3*n)
			totals := slices.Clone(shifts)
			ExpRows(got, x, totals, n)
			for row, shift := range shifts {
				want := make([]float32, n)
				if total := ExpSum(want, x[row*n:], shift); !slices.EqualFunc(got[row*n:][:n], want, func(a, b float32) bool { return distance(a, b) <= 1 }) ||
					math.Abs(float64(totals[row])-total) > 1e-5*total {
					t.Fatalf("row %d of length %d: got %v, in all %v; want %v", row, n, got[row*n:][:n], totals[row], want)
				}
			}
		}
	})
}
