package history

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// A Value is a number that was recorded, with its step.
type Value struct {
	Step   int
	Number float64
}

// A Point is one value, or in a long series all those of a bucket of steps. It keeps
// the ones that decide how a line through all of them looks (M4 aggregation).
type Point struct {
	First, Last Value
	// Low and High are the extremes of the finite values, and Bad is the first of the others.
	Low, High, Bad   Value
	Finite, NaN, Inf int
	// Mean is that of the finite values, and Center that of their steps. With no
	// such value, they are Bad's.
	Mean, Center float64
}

func pointOf(v Value) Point {
	p := Point{First: v, Last: v, Mean: v.Number, Center: float64(v.Step)}
	switch {
	case math.IsNaN(v.Number):
		p.NaN, p.Bad = 1, v
	case math.IsInf(v.Number, 0):
		p.Inf, p.Bad = 1, v
	default:
		p.Finite, p.Low, p.High = 1, v, v
	}
	return p
}

// absorb adds the values of q, which were recorded later.
func (p *Point) absorb(q Point) {
	if q.First.Step < p.First.Step {
		p.First = q.First
	}
	if q.Last.Step >= p.Last.Step {
		p.Last = q.Last
	}
	if q.NaN+q.Inf > 0 && (p.NaN+p.Inf == 0 || q.Bad.Step < p.Bad.Step) {
		p.Bad = q.Bad
	}
	if q.Finite > 0 && p.Finite == 0 {
		p.Low, p.High, p.Mean, p.Center = q.Low, q.High, q.Mean, q.Center
	} else if q.Finite > 0 {
		if q.Low.Number < p.Low.Number {
			p.Low = q.Low
		}
		if q.High.Number > p.High.Number {
			p.High = q.High
		}
		share := float64(q.Finite) / float64(p.Finite+q.Finite)
		p.Mean, p.Center = mix(p.Mean, q.Mean, share), mix(p.Center, q.Center, share)
	}
	p.Finite, p.NaN, p.Inf = p.Finite+q.Finite, p.NaN+q.NaN, p.Inf+q.Inf
}

// mix returns a weighted mean. It cannot overflow, and equal numbers give that number exactly.
func mix(a, b, shareOfB float64) float64 {
	return min(max(a*(1-shareOfB)+b*shareOfB, min(a, b)), max(a, b))
}

// Count returns the number of values that the point stands for.
func (p Point) Count() int { return p.Finite + p.NaN + p.Inf }

// Values returns the values that the point has kept, in the order of their steps.
func (p Point) Values() []Value {
	values := []Value{p.First}
	add := func(v Value, present bool) {
		if present && !v.is(p.Last) && !slices.ContainsFunc(values, v.is) {
			values = append(values, v)
		}
	}
	add(p.Low, p.Finite > 0)
	add(p.High, p.Finite > 0)
	add(p.Bad, p.NaN+p.Inf > 0)
	slices.SortStableFunc(values, func(a, b Value) int { return cmp.Compare(a.Step, b.Step) })
	if len(values) > 1 || !p.Last.is(p.First) {
		values = append(values, p.Last)
	}
	return values
}

// is reports whether two values are the same, even if they are NaN.
func (v Value) is(w Value) bool { return v.Step == w.Step && cmp.Compare(v.Number, w.Number) == 0 }

// A Series is one named number over time. Its points depend only on the values that
// were added, and not on how those were batched, so a run that is read back from
// disk has the same points as it had live.
type Series struct {
	Name   string
	Points []Point
	// Width is the number of steps in a bucket: a power of two, or 0 while each value is a point.
	Width int
}

// Add adds a value, in place. Its step may be earlier than others'.
func (s *Series) Add(v Value) {
	i := len(s.Points)
	if i > 0 && v.Step < s.Points[i-1].First.Step {
		i = sort.Search(i, func(i int) bool { return s.Points[i].First.Step > v.Step })
	}
	switch p := pointOf(v); {
	case i > 0 && s.sameBucket(s.Points[i-1], p):
		s.Points[i-1].absorb(p)
	case i < len(s.Points) && s.sameBucket(s.Points[i], p):
		s.Points[i].absorb(p)
	default:
		s.Points = slices.Insert(s.Points, i, p)
	}
	s.thin(MostPoints)
}

// thin widens the buckets, in place, until there are at most so many.
func (s *Series) thin(most int) {
	for len(s.Points) > most {
		s.Width = max(2*s.Width, 1)
		merged := s.Points[:1]
		for _, p := range s.Points[1:] {
			if last := &merged[len(merged)-1]; s.sameBucket(*last, p) {
				last.absorb(p)
			} else {
				merged = append(merged, p)
			}
		}
		s.Points = merged
	}
}

// Span returns the indices of the points that overlap some steps, both ends included: Points[first:end].
func (s Series) Span(from, to int) (first, end int) {
	first = sort.Search(len(s.Points), func(i int) bool { return s.Points[i].Last.Step >= from })
	end = sort.Search(len(s.Points), func(i int) bool { return s.Points[i].First.Step > to })
	return first, max(first, end)
}

// Thinned returns the points with at most so many among some steps, and as many on either side of those.
func (s Series) Thinned(from, to, most int) (points []Point) {
	if len(s.Points) <= most {
		return s.Points
	}
	first, end := s.Span(from, to)
	for _, stretch := range [][]Point{s.Points[:first], s.Points[first:end], s.Points[end:]} {
		part := Series{Points: slices.Clone(stretch)}
		part.thin(most)
		points = append(points, part.Points...)
	}
	return points
}

func (s *Series) sameBucket(p, q Point) bool {
	return s.Width > 0 && p.First.Step/s.Width == q.First.Step/s.Width
}

// Clone returns a copy that Add will not change.
func (s Series) Clone() Series {
	s.Points = slices.Clone(s.Points)
	return s
}

// Within returns a copy of the series from one step to another, both included. Of a
// bucket that is cut, only the values that it had kept remain.
func (s Series) Within(from, to int) Series {
	part := Series{Name: s.Name, Width: s.Width}
	for _, p := range s.Points {
		if from <= p.First.Step && p.Last.Step <= to {
			part.Points = append(part.Points, p)
		} else if from <= p.Last.Step && p.First.Step <= to {
			for _, v := range p.Values() {
				if from <= v.Step && v.Step <= to {
					part.Add(v)
				}
			}
		}
	}
	if len(part.Points) == 0 {
		part.Width = 0
	}
	return part
}

// Values returns the values that the series has kept, in the order of their steps.
func (s Series) Values() (values []Value) {
	for _, p := range s.Points {
		values = append(values, p.Values()...)
	}
	return values
}
