package tensor

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
)

// uneven reports whether x is a parallel tensor whose components differ in shape. Its
// lengths are then of no use, so an op that needs them must go through eachComponent.
func (x *Tensor) uneven() bool { return x != nil && (*eager.Tensor)(x).Uneven() }

// partialShape returns the shape, which must not be modified, with -1 for a length in which
// components differ. Unlike spec, it refuses only components that differ in rank.
func (x *Tensor) partialShape(op string) Shape {
	shape := x.inner(op).Spec().Shape
	if len(shape) == 1 && shape[0] == -2 {
		x.inner(op).NeedEven(op)
	}
	return shape
}

// eachComponent returns the parallel tensor of what f gives for each component of x.
func (x *Tensor) eachComponent(f func(*Tensor) *Tensor) *Tensor {
	return (*Tensor)(paralleldevice.Map(func(parts []*eager.Tensor) *eager.Tensor {
		return (*eager.Tensor)(f((*Tensor)(parts[0])))
	}, (*eager.Tensor)(x)))
}

// eachPair is eachComponent for two tensors, of which one is uneven.
func eachPair(x, y *Tensor, f func(x, y *Tensor) *Tensor) *Tensor {
	return (*Tensor)(paralleldevice.Map(func(parts []*eager.Tensor) *eager.Tensor {
		return (*eager.Tensor)(f((*Tensor)(parts[0]), (*Tensor)(parts[1])))
	}, (*eager.Tensor)(x), (*eager.Tensor)(y)))
}

// componentsText prints a parallel tensor, or a packed variable, as {"CPU:0": 3, "CPU:1": 3}.
func (x *Tensor) componentsText(format func(DType, any) string) string {
	var entries []string
	separator, width := ", ", 0
	for _, part := range paralleldevice.Components("String", x.inner("String")) {
		label, text := strconv.Quote(part.Device().Name())+": ", (*Tensor)(part).text(format)
		part.Release()
		if width += len(label) + len(text); width > lineWidth || strings.Contains(text, "\n") {
			separator = ",\n "
		}
		indent := "\n" + strings.Repeat(" ", 1+utf8.RuneCountInString(label))
		entries = append(entries, label+strings.ReplaceAll(strings.ReplaceAll(text, "\n", indent), indent+"\n", "\n\n"))
	}
	return "{" + strings.Join(entries, separator) + "}"
}
