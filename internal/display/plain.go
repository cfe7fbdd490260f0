package display

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

const (
	// A value with more than maxElements is abridged, as in NumPy: each long slice
	// and map in it shows only edgeElements at either end.
	maxElements  = 1000
	edgeElements = 5
)

// plainText is fmt.Sprint, with the names of struct fields, and with huge values abridged.
// The verb %+v would name the fields, but also changes how values such as a big.Int print themselves.
func plainText(value any) string {
	v := reflect.ValueOf(value)
	whole := printer{left: maxElements}
	if whole.print(v, true); whole.left >= 0 {
		return whole.String()
	}
	short := printer{left: maxElements, abridge: true}
	short.print(v, true)
	return short.String()
}

type printer struct {
	strings.Builder
	left    int // how many more elements it may print
	abridge bool
}

func (p *printer) print(v reflect.Value, outermost bool) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() {
		p.WriteString("<nil>")
		return
	}
	if v.CanInterface() {
		switch value := v.Interface().(type) {
		case fmt.Formatter, fmt.Stringer, error:
			fmt.Fprint(p, value)
			return
		}
	}
	switch v.Kind() {
	case reflect.Struct:
		p.WriteByte('{')
		for i := range v.NumField() {
			if i > 0 {
				p.WriteByte(' ')
			}
			p.WriteString(v.Type().Field(i).Name + ":")
			p.print(v.Field(i), false)
		}
		p.WriteByte('}')
	case reflect.Slice, reflect.Array:
		p.list(v.Len(), func(i int) { p.print(v.Index(i), false) })
	case reflect.Map:
		p.printMap(v)
	case reflect.Pointer:
		switch {
		case v.IsNil():
			p.WriteString("<nil>")
		case outermost && slices.Contains([]reflect.Kind{reflect.Struct, reflect.Slice, reflect.Array, reflect.Map}, v.Elem().Kind()):
			p.WriteByte('&')
			p.print(v.Elem(), false)
		default:
			fmt.Fprintf(p, "%#x", v.Pointer())
		}
	default:
		fmt.Fprint(p, v)
	}
}

func (p *printer) list(length int, element func(i int)) {
	p.WriteByte('[')
	defer p.WriteByte(']')
	for i := 0; i < length; i++ {
		if i > 0 {
			p.WriteByte(' ')
		}
		if p.left--; p.left < 0 {
			fmt.Fprintf(p, "… %d more", length-i)
			return
		}
		if skipped := length - 2*edgeElements; p.abridge && i == edgeElements && skipped > edgeElements {
			fmt.Fprintf(p, "… %d more … ", skipped)
			i += skipped
		}
		element(i)
	}
}

func (p *printer) printMap(m reflect.Value) {
	var entries [][2]reflect.Value
	for key, element := range m.Seq2() {
		entries = append(entries, [2]reflect.Value{key, element})
	}
	if p.abridge || len(entries) <= p.left { // or else this text will not be used
		slices.SortFunc(entries, func(a, b [2]reflect.Value) int { return compareKeys(a[0], b[0]) })
	}
	p.WriteString("map")
	p.list(len(entries), func(i int) {
		p.print(entries[i][0], false)
		p.WriteByte(':')
		p.print(entries[i][1], false)
	})
}

// compareKeys orders the keys of a map by value, as fmt does.
func compareKeys(a, b reflect.Value) (order int) {
	switch {
	case a.Kind() != b.Kind() || !a.IsValid():
		return cmp.Compare(a.Kind(), b.Kind())
	case a.Type() != b.Type():
		return cmp.Compare(a.Type().String(), b.Type().String())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	}
	switch a.Kind() {
	case reflect.String:
		return cmp.Compare(a.String(), b.String())
	case reflect.Interface:
		return compareKeys(a.Elem(), b.Elem())
	case reflect.Pointer, reflect.Chan:
		return cmp.Compare(a.Pointer(), b.Pointer())
	case reflect.Struct:
		for i := 0; i < a.NumField() && order == 0; i++ {
			order = compareKeys(a.Field(i), b.Field(i))
		}
		return order
	case reflect.Array:
		for i := 0; i < a.Len() && order == 0; i++ {
			order = compareKeys(a.Index(i), b.Index(i))
		}
		return order
	}
	return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
}
