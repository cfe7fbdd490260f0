package history

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func seriesOf(steps int, at func(step int) float64) (s Series) {
	for step := 1; step <= steps; step++ {
		s.Add(Value{step, at(step)})
	}
	return s
}

// noisy returns the same falling, noisy loss for a step, whichever run asks.
func noisy(step int) float64 {
	return 1/math.Sqrt(float64(step)) + rand.New(rand.NewPCG(uint64(step), 1)).Float64()/10
}

func TestALongSeriesKeepsOnlyValuesThatOccurred(t *testing.T) {
	const steps = 100_000
	odd := map[int]float64{1234: 50, 77_777: -3, 60_001: math.Inf(1), 60_002: math.NaN()}
	at := func(step int) float64 {
		if value, ok := odd[step]; ok {
			return value
		}
		return noisy(step)
	}
	s := seriesOf(steps, at)
	var kept []int
	for _, v := range s.Values() {
		if kept = append(kept, v.Step); !v.is(Value{v.Step, at(v.Step)}) {
			t.Fatalf("step %d has %v, but was given %v", v.Step, v.Number, at(v.Step))
		}
	}
	for _, step := range []int{1, 1234, 60_001, 77_777, steps} {
		if !slices.Contains(kept, step) {
			t.Errorf("step %d was lost", step)
		}
	}
	count := 0
	for _, p := range s.Points {
		count += p.Count()
	}
	if len(s.Points) > MostPoints || count != steps || !slices.IsSorted(kept) {
		t.Errorf("%d points stand for %d values", len(s.Points), count)
	}
	s.Name = Loss
	if step, _ := (Record{Series: []Series{s}}).Diverged(); step != 60_001 {
		t.Errorf("it diverged at %d", step)
	}
}

func TestAHistoryDoesNotDependOnItsBatches(t *testing.T) {
	const steps = 9000
	build := func(batch int) Record {
		h := New(Record{})
		var early, copied Record
		for from := 1; from <= steps; from += batch {
			var (
				entries []Entry
				samples []Sample
			)
			for step := from; step < from+batch; step++ {
				entries, samples = append(entries, Entry{Loss, Value{step, noisy(step)}}), append(samples, Sample{Step: step})
			}
			if h.Add(from+batch-1, entries, samples); early.Step < 3000 {
				early = h.Snapshot()
				copied = Record{Step: early.Step, Series: []Series{early.Series[0].Clone()}, Samples: slices.Clone(early.Samples)}
			}
		}
		if !reflect.DeepEqual(early, copied) {
			t.Error("a snapshot changed")
		}
		return h.Snapshot()
	}
	record := build(steps)
	if !reflect.DeepEqual(record, build(250)) {
		t.Error("the records differ")
	}
	if n := len(record.Samples); n > MostSamples || record.Samples[0].Step != 1 || record.Samples[n-1].Step != steps || record.Samples[1].Step > 200 {
		t.Errorf("%d samples begin %v", n, record.Samples[:2])
	}
}

func TestCuttingABucketKeepsItsSpike(t *testing.T) {
	s := seriesOf(50_000, func(step int) float64 {
		if step == 20_002 {
			return 9
		}
		return 1
	})
	if values := s.Within(0, 20_003).Values(); values[len(values)-1] != (Value{20_002, 9}) {
		t.Errorf("the series ends with %v", values[len(values)-1])
	}
}

func TestSmoothingMovesNoCurveThatOnlyFalls(t *testing.T) {
	for name, at := range map[string]func(int) float64{
		"exponential": func(step int) float64 { return math.Exp(-float64(step) / 30) },
		"sudden":      func(step int) float64 { return 1 / float64(1+9*(step/1000)) },
	} {
		s := seriesOf(2000, at)
		for i, y := range Smooth(s.Points, 0.25) {
			if y != at(i+1) {
				t.Fatalf("%s: step %d is drawn at %v, not %v", name, i+1, y, at(i+1))
			}
		}
	}
}

func TestSmoothingEvensOutNoiseAtAnyLength(t *testing.T) {
	short, long := Smooth(seriesOf(300, noisy).Points, 0.05), Smooth(seriesOf(2000, noisy).Points, 0.05)
	if n := 285; !slices.Equal(short[:n], long[:n]) { // later windows reach past the short run's end
		t.Error("equal values are drawn differently")
	}
	merged := seriesOf(100_000, noisy).Points
	for i, y := range Smooth(merged, 0.05) {
		if step := merged[i].Center; step > 1000 && step < 1900 && math.Abs(y-long[int(step)]) > 0.02 {
			t.Errorf("step %v is drawn at %v in a long run, and at %v in a short one", step, y, long[int(step)])
		}
	}
	for step := 1000; step < 1900; step++ {
		if want := 1/math.Sqrt(float64(step)) + 0.05; math.Abs(long[step]-want) > 0.015 {
			t.Fatalf("step %d is drawn at %v, far from %v", step, long[step], want)
		}
	}
}
