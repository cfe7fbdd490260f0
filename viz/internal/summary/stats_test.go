package summary

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestMeasureAgreesWithGonum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		offset, scale float64
		spoiled       bool
	}{{0, 1, false}, {0, 1, true}, {1e6, 1, false}, {1e6, 1, true}, {0, 1e-30, false}, {0, 1e30, false}, {0, 1e-30, true}} {
		values := make([]float32, 3*300*400)
		for i := range values {
			values[i] = float32(c.offset + c.scale*(random.NormFloat64()+float64(i)/1e5))
		}
		want := Stats{Finite: len(values)}
		if c.spoiled {
			values[3], values[4], values[9], values[300_000] = float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(1)), float32(math.Inf(-1))
			want = Stats{Finite: len(values) - 4, NaN: 1, PosInf: 2, NegInf: 1}
		}
		var finite []float64
		for _, v := range values {
			if v-v == 0 {
				finite = append(finite, float64(v))
			}
		}
		want.Min, want.Max = slices.Min(finite), slices.Max(finite)
		mean, std := stat.PopMeanStdDev(finite, nil)
		x := tensor.Of(values).Reshape(3, 300, 400)
		for _, view := range []*tensor.Tensor{x, x.Permute(2, 0, 1), x.As(tensor.Float64)} {
			got := Measure(view)
			if !(math.Abs(got.Mean-mean) < 1e-5*std && math.Abs(got.Std-std) < 1e-5*std) {
				t.Errorf("%+v: μ=%v σ=%v, want %v and %v", c, got.Mean, got.Std, mean, std)
			}
			if got.Mean, got.Std = 0, 0; got != want {
				t.Errorf("%+v: got %+v, want %+v", c, got, want)
			}
		}
	}
}

func TestFacetsHoldTheElementsThatTheyName(t *testing.T) {
	f := readFacets(tensor.Arange(2*4*6).Reshape(2, 4, 6).Flip(0), 16, 1000, 3, 2)
	if want := []float64{24, 26, 28, 36, 38, 40, 0, 2, 4, 12, 14, 16}; !slices.Equal(f.values, want) {
		t.Errorf("got %v, want %v", f.values, want)
	}
}

func TestMeasureSharedBetweenCores(t *testing.T) {
	const n = sharedSize + 3*partSize + 5
	got := Measure(tensor.Arange(n))
	if got.Finite != n || got.Min != 0 || got.Max != n-1 || math.Abs(got.Mean/((n-1)/2.0)-1) > 1e-12 || math.Abs(got.Std/math.Sqrt((n*n-1)/12.0)-1) > 1e-9 {
		t.Errorf("got %+v", got)
	}
}
