package backend

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
)

// A Shape holds the length of each axis. A scalar has none.
type Shape []int

// Equal reports whether two shapes are the same.
func (s Shape) Equal(other Shape) bool { return slices.Equal(s, other) }

// Size returns the number of elements.
func (s Shape) Size() int {
	size := 1
	for _, n := range s {
		size = dims.Mul(size, n)
	}
	return size
}

// String returns the shape as "[2 3]", with an open length by its name.
func (s Shape) String() string { return dims.List(s) }

const (
	maxRank = 254
	// maxElements keeps every count of bytes, and every stride, within an int.
	maxElements = 1 << 56
)

// problem says why no tensor can have the shape, or returns "".
func (s Shape) problem(allowOpen bool) string {
	if len(s) > maxRank {
		return fmt.Sprintf("has more than %d axes", maxRank)
	}
	size := uint64(1)
	for _, n := range s {
		if n < 0 {
			if !dims.IsOpen(n) {
				return "has a negative length"
			}
			if !allowOpen {
				return "has an open length, which only the inputs of a traced function give a value"
			}
		}
		var carry uint64
		if carry, size = bits.Mul64(size, uint64(max(n, 1))); carry != 0 || size > maxElements {
			return "has too many elements"
		}
	}
	return ""
}

// with returns a copy of the shape in which an axis has length n.
func (s Shape) with(axis, n int) Shape {
	s = slices.Clone(s)
	s[axis] = n
	return s
}

// broadcast returns the shape that a and b stretch to, by NumPy's rule. The
// result may be one of the arguments.
func broadcast(a, b Shape) (Shape, bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	result, lead, copied := a, len(a)-len(b), false
	for i, n := range b {
		switch have := a[lead+i]; {
		case have == n || n == 1:
		case have != 1:
			return nil, false
		case copied:
			result[lead+i] = n
		default:
			result, copied = a.with(lead+i, n), true
		}
	}
	return result, true
}

// A Spec is what is known of a tensor without its values. Shapes are shared
// between Specs, so they are never modified.
type Spec struct {
	DType DType
	Shape Shape
}

// String returns the spec as "float32[2 3]".
func (s Spec) String() string { return fmt.Sprint(s.DType.String(), s.Shape) }

// A View places a tensor's elements in a buffer.
type View struct {
	Spec
	Buffer Buffer
	// Offset is the index in the buffer of the first element.
	Offset int
	// Strides are the steps of the axes, in elements; they may be zero or
	// negative. They are nil if and only if the view is dense: row-major, with no gaps.
	Strides []int
}

// Steps returns the strides, those of a dense view too. The caller must not modify them.
func (v View) Steps() []int {
	if v.Strides != nil {
		return v.Strides
	}
	strides := make([]int, len(v.Shape))
	for i, step := len(strides)-1, 1; i >= 0; i-- {
		strides[i] = step
		step *= v.Shape[i]
	}
	return strides
}

// Restride returns a view of the same buffer and offset with another layout.
func (v View) Restride(shape Shape, strides []int) View {
	v.Shape, v.Strides = shape, nil
	if shape.Size() == 0 {
		v.Offset = 0
		return v
	}
	for i, step := len(shape)-1, 1; i >= 0; i-- {
		if shape[i] != 1 && strides[i] != step {
			v.Strides = strides
			break
		}
		step *= shape[i]
	}
	return v
}

// Broadcast returns the view stretched to a shape that it broadcasts to.
func (v View) Broadcast(shape Shape) View {
	if v.Shape.Equal(shape) {
		return v
	}
	strides, lead := make([]int, len(shape)), len(shape)-len(v.Shape)
	for i, step := range v.Steps() {
		if v.Shape[i] != 1 {
			strides[lead+i] = step
		}
	}
	return v.Restride(shape, strides)
}

// Permute returns the view whose axis i is v's axis order[i].
func (v View) Permute(order []int) View {
	n := len(order)
	both := make([]int, 2*n)
	shape, strides := both[:n:n], both[n:]
	for i, axis := range order {
		if shape[i] = v.Shape[axis]; v.Strides != nil {
			strides[i] = v.Strides[axis]
			continue
		}
		strides[i] = 1
		for _, length := range v.Shape[axis+1:] {
			strides[i] *= length
		}
	}
	return v.Restride(shape, strides)
}

func permuted(values, order []int) []int {
	result := make([]int, len(order))
	for i, axis := range order {
		result[i] = values[axis]
	}
	return result
}
