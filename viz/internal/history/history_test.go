package history

import (
	"math"
	"slices"
	"testing"
)

func TestALongRunIsBoundedAndKeepsItsExtremes(t *testing.T) {
	const steps = 100_000
	h := New(nil)
	var early Record
	for step := 1; step <= steps; step++ {
		value := 1.0
		if step == 1234 {
			value = steps + 1
		}
		h.Add(step, []Series{{Loss, []Point{At(step, value)}}}, []Sample{{Step: step}})
		if step == 2000 {
			early = h.Snapshot()
		}
	}
	record := h.Snapshot()
	points := record.Series[0].Points
	var count, sum, highest float64
	for _, p := range points {
		count, sum, highest = count+float64(p.Count), sum+p.Mean*float64(p.Count), max(highest, p.Max)
	}
	if len(points) > MostPoints || count != steps || math.Abs(sum-2*steps) > 1e-3 || highest != steps+1 || points[0].Count > 500 {
		t.Errorf("%d points stand for %v values, with sum %v and maximum %v", len(points), count, sum, highest)
	}
	if n := len(record.Samples); n > MostSamples || record.Samples[0].Step != 1 || record.Samples[n-1].Step != steps || record.Samples[1].Step > 2000 {
		t.Errorf("%d samples begin %v", n, record.Samples[:2])
	}
	if got := early.Series[0].Points; len(got) != 2000 || got[1999] != At(2000, 1) {
		t.Error("a snapshot changed")
	}
}

func TestASubscriberMissesNothing(t *testing.T) {
	h := New(nil)
	add := func(step int, value float64) { h.Add(step, []Series{{Loss, []Point{At(step, value)}}}, nil) }
	var steps []int
	note := func(r Record) { steps = append(steps, r.Series[0].Points[0].Step) }
	add(1, 0)
	past, cancel := h.Subscribe(note)
	note(past)
	add(2, math.Inf(1))
	cancel()
	add(3, math.NaN())
	if !slices.Equal(steps, []int{1, 2}) || h.Snapshot().Diverged != 2 {
		t.Errorf("saw steps %v, and divergence at %d", steps, h.Snapshot().Diverged)
	}
}
