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
	// times has the zero time for "". It ends before other, the first string that is no time.
	times          []time.Time
	other          string
	hasTime, zoned bool
}

func timeSideOf(op string, operand Operand) (s timeSide) {
	var texts []string
	switch v := operand.(type) {
	case time.Time:
		return timeSide{times: []time.Time{v}, hasTime: true, zoned: true}
	case *Tensor:
		if s.x, s.traced = v, !v.inner(op).HasValue(); !s.traced {
			texts = v.Strings()
		}
	default:
		texts = []string{scalarOf(op, operand).text}
	}
	for _, text := range texts {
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
		return nil
	case other == "" && (a.hasTime || b.hasTime):
	case isTime || (a.holdsTimes() || b.holdsTimes() && b.x != nil) && (isOrder || mayBeDate(other)):
		failf(op, `one side holds times, but %.40q is not one such as "2024-01-31" or "2024-01-31 08:30"`, other)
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
	var all []time.Time
	for _, x := range tensors {
		if x.dtype(op) != String {
			return tensors
		}
		s := timeSideOf(op, x)
		if !s.holdsTimes() {
			return tensors
		}
		sides, all = append(sides, s), append(all, s.times...)
	}
	slices.SortFunc(all, time.Time.Compare)
	keys := make([]*Tensor, len(tensors))
	for k, s := range sides {
		ranks := make([]int64, len(s.times))
		for i, t := range s.times {
			rank, _ := slices.BinarySearchFunc(all, t, time.Time.Compare)
			ranks[i] = int64(rank)
		}
		keys[k] = (*Tensor)(eager.FromHost(op, s.x.inner(op).Device(), backend.Spec{DType: Int64, Shape: s.x.Shape()}, ranks))
	}
	return keys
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

// numbers returns the times, on the device of beside, as whole seconds and the rest, which no one float64 holds.
func (s timeSide) numbers(op string, beside *Tensor, missing float64, local bool) (seconds, rest *Tensor) {
	whole, fractions := make([]float64, len(s.times)), make([]float64, len(s.times))
	for i, t := range s.times {
		whole[i], fractions[i] = float64(t.Unix()), float64(t.Nanosecond())/1e9
		if _, offset := t.Zone(); t.IsZero() {
			whole[i] = missing
		} else if local {
			whole[i] += float64(offset)
		}
	}
	spec := backend.Spec{DType: Float64}
	if s.x != nil {
		spec.Shape = s.x.Shape()
	}
	device := beside.inner(op).Device()
	return (*Tensor)(eager.FromHost(op, device, spec, whole)), (*Tensor)(eager.FromHost(op, device, spec, fractions))
}
