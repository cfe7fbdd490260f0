package chart

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"

	"github.com/gonabla/gonabla/viz/internal/shade"
)

// A ruler is an axis whose limits are known. It normalises data to the range from 0 to 1. That is all that
// gonum/plot sees, so no huge or tiny value can break its arithmetic.
type ruler struct {
	Axis
	low, high float64 // logarithms, on a log axis
}

// at returns the position of v, or NaN if it has none.
func (r ruler) at(v float64) float64 {
	if r.Log {
		v = math.Log10(v)
	}
	if !shade.Finite(v) {
		return math.NaN()
	}
	const far = 1e6 // keeps what is off the chart finite
	t := min(max(shade.Fraction(v, r.low, r.high), -far), far)
	if r.Reversed {
		return 1 - t
	}
	return t
}

// base returns the position that bars grow from.
func (r ruler) base() float64 {
	if r.Log {
		return 0
	}
	return min(max(r.at(0), 0), 1)
}

// A span gathers the extent of the data on one axis.
type span struct {
	log       bool
	low, high float64
	// tight is set by an image, which needs no margin, and grounded by bars, which stand on zero.
	tight, grounded bool
}

func (s *span) add(v, halfWidth float64) {
	if shade.Finite(v) && (!s.log || v > 0) {
		low := v - halfWidth
		if s.log && low <= 0 {
			low = v
		}
		s.low, s.high = min(s.low, max(low, -math.MaxFloat64)), max(s.high, min(v+halfWidth, math.MaxFloat64))
	}
}

func (c *Chart) rulers() (x, y ruler) {
	xs := span{log: c.X.Log, low: math.Inf(1), high: math.Inf(-1)}
	ys := span{log: c.Y.Log, low: math.Inf(1), high: math.Inf(-1)}
	for _, layer := range c.Layers {
		var halfX, halfY float64
		switch layer.Kind {
		case Bars:
			halfX, ys.grounded = layer.Width/2, ys.grounded || layer.Base == nil || !layer.Faint && slices.Contains(layer.Base, 0)
		case Rows:
			halfY, xs.grounded = layer.Width/2, true
		case Raster:
			xs.tight, ys.tight = true, true
		}
		for i := range layer.X {
			xs.add(layer.X[i], halfX)
			ys.add(layer.Y[i], halfY)
		}
		for _, base := range layer.Base {
			ys.add(base, 0)
		}
	}
	for _, s := range []struct {
		*span
		names []string
	}{{&xs, c.X.Names}, {&ys, c.Y.Names}} {
		if len(s.names) > 0 && !s.tight && !slices.ContainsFunc(c.Layers, func(l Layer) bool { return l.Kind == Rows }) { // room around the outer categories
			s.add(0, 0.4)
			s.add(float64(len(s.names)-1), 0.4)
		}
	}
	return xs.settle(c.X, 0.02), ys.settle(c.Y, 0.05)
}

func (s span) settle(axis Axis, margin float64) ruler {
	low, high := s.low, s.high
	fixed := axis.Min < axis.Max && (!axis.Log || axis.Min > 0)
	if fixed {
		low, high = axis.Min, axis.Max
	}
	switch {
	case low > high:
		return ruler{axis, 0, 1}
	case axis.Log:
		low, high = math.Log10(low), math.Log10(high)
		if s.grounded && !fixed {
			low -= 0.3
		}
	case s.grounded && !fixed:
		low, high = min(low, 0), max(high, 0)
	}
	size := max(math.Abs(low), math.Abs(high))
	pad := high*margin - low*margin
	switch {
	case high-low <= size*1e-14 || size < 1e-305: // constant, as far as ticks could tell
		if pad = size / 10; size < 1e-305 || axis.Log || axis.Whole {
			pad = max(1, size*1e-9)
		}
		if axis.Zone != nil {
			pad = max(day.Seconds(), size*1e-9)
		}
	case fixed || s.tight:
		pad = 0
	}
	if !s.grounded || low != 0 || axis.Log {
		low = max(low-pad, -math.MaxFloat64)
	}
	return ruler{axis, low, min(high+pad, math.MaxFloat64)}
}

// ticks returns about n marks, at their positions. Up to names of the axis's names are used.
func (r ruler) ticks(n, names int) []plot.Tick {
	var ticks []plot.Tick
	add := func(v float64, label string) {
		if t := r.at(v); t >= -1e-9 && t <= 1+1e-9 {
			ticks = append(ticks, plot.Tick{Value: min(max(t, 0), 1), Label: label})
		}
	}
	n = max(n, 2)
	switch decades := r.high - r.low; {
	case r.Names != nil:
		for i := 0; i < len(r.Names); i += (len(r.Names)-1)/max(names, 1) + 1 {
			add(float64(i), shorten(r.Names[i], 28))
		}
	case r.Zone != nil && !r.Log && max(-r.low, r.high) < maxSeconds:
		r.timeTicks(n, add)
	case r.Log && decades >= 0.9:
		multiples := []float64{1}
		if decades < 1.5 {
			multiples = []float64{1, 2, 5}
		} else if decades < 2.5 {
			multiples = []float64{1, 3}
		}
		step := math.Ceil(decades / float64(n+1))
		for e := math.Floor(r.low/step) * step; e <= r.high; e += step {
			for _, m := range multiples {
				v := m * math.Pow(10, e)
				add(v, number(v, 3))
			}
		}
	default:
		low, high := r.low, r.high
		if r.Log {
			low, high = math.Pow(10, low), min(math.Pow(10, high), math.MaxFloat64)
		}
		step := roundStep(high/float64(n) - low/float64(n))
		if r.Whole {
			step = max(step, 1)
		}
		digits := int(math.Log10(max(math.Abs(low), math.Abs(high), step)/step)) + 2
		for i := range 2*n + 1 {
			v := (math.Ceil(low/step) + float64(i)) * step
			add(v, number(v, digits))
		}
	}
	if len(ticks) < 2 && r.Names == nil && n < 8 { // one tick gives no scale
		return r.ticks(n+1, names)
	}
	return ticks
}

// roundStep returns the nearest of 1, 2 and 5 times a power of ten.
func roundStep(rough float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	switch m := rough / power; {
	case m < 1.5:
		return power
	case m < 3.2:
		return 2 * power
	case m < 7:
		return 5 * power
	}
	return 10 * power
}

var shortExponent = strings.NewReplacer("e+0", "e", "e+", "e", "e-0", "e-")

// number writes v briefly, to some significant digits.
func number(v float64, digits int) string {
	text := strconv.FormatFloat(v, 'g', digits, 64)
	if size := math.Abs(v); size == 0 {
		return "0"
	} else if size >= 1e-3 && size < 1e6 {
		rounded, _ := strconv.ParseFloat(text, 64)
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	} else if size < 1e-3 && !strings.Contains(text, "e") {
		rounded, _ := strconv.ParseFloat(text, 64)
		text = strconv.FormatFloat(rounded, 'e', -1, 64)
	}
	return shortExponent.Replace(text)
}
