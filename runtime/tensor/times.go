package tensor

import (
	"math"
	"slices"
	"time"

	"github.com/gonabla/gonabla/internal/base/isotime"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
)

// There is no dtype for times, so a table gives them as strings. Their text will not do for a comparison:
// "2024-01-31" is also "2024-01-31 00:00:00", and zones differ. So the strings themselves say what they are,
// which a slice or any other derivative of them still does.

// A timeSide is one side of a comparison of strings.
type timeSide struct {
	// x is nil for a Go value. traced is set if its strings are not known yet.
	x      *Tensor
	traced bool
	// texts are the strings, in which "" is missing. times ends before other, the first of them that is no time.
	texts          []string
	times          []time.Time
	other          string
	hasTime, zoned bool
}

func timeSideOf(op string, operand Operand) (s timeSide) {
	switch v := operand.(type) {
	case time.Time:
		s = timeSide{texts: []string{""}, times: []time.Time{v}, hasTime: true, zoned: true}
		if !v.IsZero() {
			s.texts[0] = v.Format(time.RFC3339Nano)
		}
		return s
	case *Tensor:
		if s.x, s.traced = v, !v.inner(op).HasValue(); !s.traced {
			s.texts = v.Strings()
		}
	default:
		s.texts = []string{scalarOf(op, operand).text}
	}
	for _, text := range s.texts {
		t, zoned, ok := isotime.Parse(text)
		if !ok && text != "" {
			s.other = text
			break
		}
		s.times, s.hasTime, s.zoned = append(s.times, t), s.hasTime || ok, s.zoned || zoned
	}
	return s
}

func (s timeSide) holdsTimes() bool { return s.hasTime && s.other == "" }

const (
	notATime         = `one side holds times, but %.40q is not one such as "2024-01-31" or "2024-01-31 08:30"`
	unorderedInTrace = "strings cannot be ordered in a trace, which does not know whether they are times; order them before it, and pass in the result"
)

// compareTimes compares strings as times, or returns nil if they are other text.
func compareTimes(op string, x *Tensor, y Operand) *Tensor {
	isOrder := op != "Equal" && op != "NotEqual"
	_, isTime := y.(time.Time)
	if other, isTensor := y.(*Tensor); isTensor && other.dtype(op) != String || !isTensor && !isTime && scalarOf(op, y).dtype != String {
		return nil
	}
	b := timeSideOf(op, y)
	if !isOrder && b.other != "" && !mayBeDate(b.other) { // words equal no time
		return nil
	}
	a := timeSideOf(op, x)
	switch other := a.other + b.other; {
	case a.traced && b.holdsTimes() || b.traced && a.holdsTimes():
		failf(op, "times in strings cannot be compared in a trace; compare them before it, or use numbers from a table's DatePart")
	case a.traced || b.traced:
		if isOrder && a.traced && b.traced {
			failf(op, unorderedInTrace)
		}
		return nil
	case other == "" && (a.hasTime || b.hasTime):
	case isTime || isOrder && b.holdsTimes() || b.holdsTimes() && b.x != nil && mayBeDate(other):
		failf(op, notATime+"; convert the table's column with AsTimes", other)
	case a.holdsTimes() && (isOrder || mayBeDate(other)):
		failf(op, notATime+"; spell it so, or convert the table's column with AsTimes", other)
	default:
		return nil
	}
	// A missing time equals another, but has no order. A Go string with no zone is read on the clock of the tensor's times.
	missing, local := math.MaxFloat32, b.x == nil && !b.zoned
	if isOrder {
		missing = math.NaN()
	}
	return compose(op, func() *Tensor {
		aSeconds, aRest := a.numbers(op, x, missing, local)
		bSeconds, bRest := b.numbers(op, x, missing, local)
		return elementwise(op, aSeconds.Sub(bSeconds).Add(aRest.Sub(bRest)), 0)
	})
}

// sortKeys returns the tensors or, if they are all times, their ranks among all those times. "" comes first.
func sortKeys(op string, tensors ...*Tensor) []*Tensor {
	var sides []timeSide
	for _, x := range tensors {
		if x.dtype(op) != String {
			return tensors
		}
		s := timeSideOf(op, x)
		if !s.traced && !s.holdsTimes() {
			return tensors
		}
		sides = append(sides, s)
	}
	keys, _ := rankTimes(op, false, sides...)
	return keys
}

// rankTimes numbers the times of all the sides in rising order, and returns those numbers and the string for each.
// A missing time comes first, or else last.
func rankTimes(op string, missingLast bool, sides ...timeSide) (keys []*Tensor, ranked []string) {
	var all []time.Time
	for _, s := range sides {
		if all = append(all, s.times...); s.traced {
			failf(op, unorderedInTrace)
		}
	}
	slices.SortFunc(all, time.Time.Compare)
	ranked = make([]string, len(all)+2)
	for _, s := range sides {
		ranks := make([]int64, len(s.times))
		for i, t := range slices.Backward(s.times) {
			if s.texts[i] != "" {
				rank, _ := slices.BinarySearchFunc(all, t, time.Time.Compare)
				ranks[i], ranked[rank+1] = int64(rank+1), s.texts[i]
			} else if missingLast {
				ranks[i] = int64(len(all) + 1)
			}
		}
		keys = append(keys, s.x.beside(op, backend.Spec{DType: Int64, Shape: s.x.Shape()}, ranks))
	}
	return keys, ranked
}

// extremeKeys is rankTimes for finding the least or the greatest of strings, which must be times. Missing ones lose.
func (x *Tensor) extremeKeys(op string, least bool) (keys *Tensor, ranked []string) {
	s := timeSideOf(op, x)
	if s.other != "" {
		failf(op, `takes numbers, or times such as "2024-01-31", but %.40q is text; convert the table's column with AsTimes or AsNumbers, `+
			"or aggregate text with dataio.Min and dataio.Max", s.other)
	}
	all, ranked := rankTimes(op, least, s)
	return all[0], ranked
}

// extreme is Max or Min, which take times too.
func (x *Tensor) extreme(op string, axes []int, keep bool) *Tensor {
	if x.inner(op).Spec().DType != String {
		return x.reduce(op, axes, keep)
	}
	return compose(op, func() *Tensor {
		keys, ranked := x.extremeKeys(op, op == "Min")
		return x.beside(op, backend.Spec{DType: String, Shape: Shape{len(ranked)}}, ranked).Take(0, keys.reduce(op, axes, keep))
	})
}

// argExtreme is ArgMax or ArgMin.
func (x *Tensor) argExtreme(op string, axis int) *Tensor {
	return compose(op, func() *Tensor {
		keys := x
		if x.inner(op).Spec().DType == String {
			keys, _ = x.extremeKeys(op, op == "ArgMin")
		}
		return keys.axisLast(op, axis).do(op)
	})
}

// beside returns a tensor of a Go slice, on the device of x.
func (x *Tensor) beside(op string, spec backend.Spec, values any) *Tensor {
	return (*Tensor)(eager.FromHost(op, x.inner(op).Device(), spec, values))
}

// mayBeDate reports whether text has digits enough for a date in another spelling.
func mayBeDate(text string) bool {
	digits := 0
	for _, r := range text {
		if r >= '0' && r <= '9' {
			digits++
		}
	}
	return digits >= 4
}

// numbers returns the times, on the device of x, as whole seconds and the rest, which no one float64 holds.
func (s timeSide) numbers(op string, x *Tensor, missing float64, local bool) (seconds, rest *Tensor) {
	whole, fractions := make([]float64, len(s.times)), make([]float64, len(s.times))
	for i, t := range s.times {
		whole[i], fractions[i] = float64(t.Unix()), float64(t.Nanosecond())/1e9
		if _, offset := t.Zone(); s.texts[i] == "" {
			whole[i] = missing
		} else if local {
			whole[i] += float64(offset)
		}
	}
	spec := backend.Spec{DType: Float64}
	if s.x != nil {
		spec.Shape = s.x.Shape()
	}
	return x.beside(op, spec, whole), x.beside(op, spec, fractions)
}
