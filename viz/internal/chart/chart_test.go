package chart

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestThinningKeepsExtremesAndGaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const n = 200_000
	for _, ordered := range []bool{true, false} {
		points := make([]point, n)
		for i := range points {
			if points[i] = (point{random.Float64(), 0.4 + random.Float64()/5}); ordered {
				points[i].x = float64(i) / n
			}
		}
		points[777].y, points[90_001].y, points[150_000].y, points[5].y = 1, 0, 0.9, math.NaN()
		line, dots := thinLine(points, 500), thinDots(slices.Clone(points))
		if len(line) > 5000 || len(dots) > mostDots || !slices.ContainsFunc(line, point.missing) {
			t.Errorf("%d points and %d dots are left, or the gap is not", len(line), len(dots))
		}
		for _, i := range []int{777, 90_001, 150_000} {
			if !slices.Contains(line, points[i]) || !slices.Contains(dots, points[i]) {
				t.Errorf("the outlier %v was lost", points[i])
			}
		}
	}
}

func TestTicks(t *testing.T) {
	for _, c := range []struct {
		axis Axis
		want []string
	}{
		{Axis{Min: 0, Max: 0.4}, []string{"0", "0.1", "0.2", "0.3", "0.4"}},
		{Axis{Min: 1000.01, Max: 1000.031}, []string{"1000.01", "1000.015", "1000.02", "1000.025", "1000.03"}},
		{Axis{Min: 0, Max: 2, Whole: true}, []string{"0", "1", "2"}},
		{Axis{Min: 1e-5, Max: 0.1, Log: true}, []string{"1e-5", "1e-4", "0.001", "0.01", "0.1"}},
		{Axis{Min: -2e9, Max: 2e9}, []string{"-2e9", "-1e9", "0", "1e9", "2e9"}},
	} {
		var got []string
		for _, tick := range (span{}).settle(c.axis, 0).ticks(4, 0) {
			got = append(got, tick.Label)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v has ticks %q, want %q", c.axis, got, c.want)
		}
	}
}

func TestCutPixelsAreDrawn(t *testing.T) {
	for _, test := range []struct {
		from, to float64
		n        int
		want     []strip
	}{
		{0, 1, 4, []strip{{0, 4, 0, 1}}},
		{-0.5, 3.5, 4, []strip{{0, 1, 0, 0.5}, {1, 2, 0.5, 1}}},
		{-0.125, 1.125, 5, []strip{{0, 1, 0, 0.125}, {1, 4, 0.125, 0.875}, {4, 5, 0.875, 1}}},
		{-1, 7, 2, []strip{{0, 1, 0, 1}}},
		{2, 3, 2, nil},
	} {
		if got := visible(test.from, test.to, test.n); !slices.Equal(got, test.want) {
			t.Errorf("%d pixels from %v to %v: got %v, want %v", test.n, test.from, test.to, got, test.want)
		}
	}
}
