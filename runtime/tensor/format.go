package tensor

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/core/half"
	"github.com/gonabla/gonabla/internal/core/paralleldevice"
	"github.com/gonabla/gonabla/runtime/backend"
)

const (
	// A tensor with more than printLimit elements shows only those near the ends of each axis.
	printLimit = 1000
	printEdge  = 3
	lineWidth  = 100
)

// String returns the elements in nested brackets, as NumPy prints them, with
// floats rounded to about what their dtype holds. Large tensors are abridged.
func (x *Tensor) String() string { return x.text(formatElement) }

// Format implements [fmt.Formatter]. The verbs %v and %s give String, and %+v
// puts the dtype and shape before it. Any other verb, such as %.3f, is applied to each element.
func (x *Tensor) Format(f fmt.State, verb rune) {
	_, precise := f.Precision()
	if verb == 's' || verb == 'v' && !precise {
		text := x.String()
		if f.Flag('+') && x != nil && (x.uneven() || x.size() != 0) {
			text = x.inner("Format").Spec().String() + " " + text
			text = strings.Replace(text, " [[", "\n[[", 1)
		}
		fmt.Fprintf(f, fmt.FormatString(f, 's'), text)
		return
	}
	format := fmt.FormatString(f, verb)
	fmt.Fprint(f, x.text(func(_ DType, element any) string {
		if v := reflect.ValueOf(element); strings.ContainsRune("efgEFG", verb) && (v.CanInt() || v.CanUint()) {
			element = v.Convert(reflect.TypeFor[float64]()).Interface()
		}
		return fmt.Sprintf(format, element)
	}))
}

func formatElement(dtype DType, element any) string {
	switch {
	case dtype == String:
		return strconv.Quote(element.(string))
	case !dtype.Is(backend.Inexact):
		return fmt.Sprint(element)
	case dtype.Real() == Float64:
		return fmt.Sprintf("%.12g", element)
	case dtype.Real() == Float32:
		return fmt.Sprintf("%.6g", element)
	}
	return fmt.Sprintf("%.4g", element)
}

func (x *Tensor) text(format func(DType, any) string) string {
	if x == nil {
		return "<nil>"
	}
	spec := x.inner("String").Spec()
	if spec.Shape.Size() == 0 && !x.uneven() {
		return spec.String() + " []"
	}
	if !x.inner("String").HasValue() {
		return "<traced " + spec.String() + ">"
	}
	if paralleldevice.HasComponents(x.inner("String")) {
		return x.componentsText(format)
	}
	p := printer{shape: spec.Shape, shown: shownShape(spec.Shape)}
	data := reflect.ValueOf(x.inner("String").Read("String", p.edges))
	for i := range data.Len() {
		element := data.Index(i).Interface()
		switch spec.DType {
		case Float16:
			element = half.FromFloat16(element.(uint16))
		case BFloat16:
			element = half.FromBFloat16(element.(uint16))
		}
		cell := format(spec.DType, element)
		p.cells = append(p.cells, cell)
		if len(spec.Shape) > 1 {
			p.width = max(p.width, utf8.RuneCountInString(cell))
		}
	}
	p.print(0)
	return p.out.String()
}

// shownShape returns how many positions of each axis are printed.
func shownShape(shape Shape) Shape {
	shown := Shape(ints(shape))
	if shape.Size() > printLimit {
		for axis, n := range shown {
			shown[axis] = min(n, 2*printEdge)
		}
	}
	for _, most := range []int{2, 1} { // many axes can still be too much
		for axis := 0; axis < len(shown) && shown.Size() > 2*printLimit; axis++ {
			shown[axis] = min(shown[axis], most)
		}
	}
	return shown
}

type printer struct {
	shape, shown Shape
	cells        []string
	width        int
	out          strings.Builder
}

// edges splits each abridged axis in two, so that one view holds both its ends.
func (p *printer) edges(v backend.View) backend.View {
	var shape, strides []int
	for axis, stride := range v.Steps() {
		n, shown := p.shape[axis], p.shown[axis]
		if shown == n || shown == 1 {
			shape, strides = append(shape, shown), append(strides, stride)
		} else {
			shape, strides = append(shape, 2, shown/2), append(strides, (n-shown/2)*stride, stride)
		}
	}
	return v.Restride(shape, strides)
}

func (p *printer) print(axis int) {
	if axis == len(p.shape) {
		fmt.Fprintf(&p.out, "%*s", p.width, p.cells[0])
		p.cells = p.cells[1:]
		return
	}
	below, indent := len(p.shape)-1-axis, strings.Repeat(" ", axis+1)
	lineStart := p.out.Len() - axis
	separate := func() {
		if below == 0 && (len(p.cells) == 0 || p.out.Len()-lineStart+max(p.width, len(p.cells[0])) < lineWidth) {
			p.out.WriteByte(' ')
			return
		}
		p.out.WriteString(strings.Repeat("\n", min(max(below, 1), 2)))
		lineStart = p.out.Len()
		p.out.WriteString(indent)
	}
	p.out.WriteByte('[')
	for i := range p.shown[axis] {
		if i > 0 {
			separate()
		}
		p.print(axis + 1)
		if p.shown[axis] < p.shape[axis] && i == (p.shown[axis]-1)/2 {
			separate()
			p.out.WriteString("...")
		}
	}
	p.out.WriteByte(']')
}
