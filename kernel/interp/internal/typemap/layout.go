package typemap

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// The layouts that stand for many types.
var (
	Pointer   = reflect.TypeFor[unsafe.Pointer]()
	Interface = reflect.TypeFor[rtype.Interface]()
	// OpaqueSlice is the layout of a slice that its own elements contain, as in
	// type tree struct{ children []tree }. It keeps layouts finite.
	OpaqueSlice = reflect.TypeFor[[]opaque]()
)

type opaque struct{}

var basicTypes = [...]reflect.Type{
	types.Bool:          reflect.TypeFor[bool](),
	types.Int:           reflect.TypeFor[int](),
	types.Int8:          reflect.TypeFor[int8](),
	types.Int16:         reflect.TypeFor[int16](),
	types.Int32:         reflect.TypeFor[int32](),
	types.Int64:         reflect.TypeFor[int64](),
	types.Uint:          reflect.TypeFor[uint](),
	types.Uint8:         reflect.TypeFor[uint8](),
	types.Uint16:        reflect.TypeFor[uint16](),
	types.Uint32:        reflect.TypeFor[uint32](),
	types.Uint64:        reflect.TypeFor[uint64](),
	types.Uintptr:       reflect.TypeFor[uintptr](),
	types.Float32:       reflect.TypeFor[float32](),
	types.Float64:       reflect.TypeFor[float64](),
	types.Complex64:     reflect.TypeFor[complex64](),
	types.Complex128:    reflect.TypeFor[complex128](),
	types.String:        reflect.TypeFor[string](),
	types.UnsafePointer: Pointer,
	types.UntypedNil:    Pointer,
}

// maxValueBytes bounds one variable, so that a slip such as [1<<40]int is an
// error and not the end of the process.
const maxValueBytes = 1 << 32

// Layout returns the layout of t.
func (m *Mapper) Layout(t types.Type) reflect.Type {
	layout := m.layouts[t]
	if layout == nil {
		layout = m.newLayout(t)
		m.layouts[t] = layout
	}
	return layout
}

func (m *Mapper) newLayout(t types.Type) reflect.Type {
	switch u := types.Default(t).Underlying().(type) {
	case *types.Basic:
		return basicTypes[u.Kind()]
	case *types.Interface:
		return Interface
	case *types.Slice:
		if contains(u.Elem(), u, map[types.Type]bool{}) {
			return OpaqueSlice
		}
		return reflect.SliceOf(m.Layout(u.Elem()))
	case *types.Array:
		return m.arrayLayout(u, maxValueBytes)
	case *types.Struct:
		fields := make([]reflect.StructField, u.NumFields())
		for i := range fields {
			fields[i] = reflect.StructField{Name: FieldName(i), Type: m.Layout(u.Field(i).Type())}
		}
		layout := reflect.StructOf(fields)
		if layout.Size() > maxValueBytes {
			refuseSize(t)
		}
		checkAgainstLinked(t, layout)
		return layout
	}
	return Pointer
}

// ViewLayout is Layout for an array that is only indexed or sliced through a pointer. It may
// be as large as the compiler allows, as in (*[1 << 40]byte)(p)[:n].
func (m *Mapper) ViewLayout(t types.Type) reflect.Type {
	return m.arrayLayout(t.Underlying().(*types.Array), 1<<50)
}

func (m *Mapper) arrayLayout(t *types.Array, limit uint64) reflect.Type {
	element := m.Layout(t.Elem())
	if element.Size() > 0 && uint64(t.Len()) > limit/uint64(element.Size()) {
		refuseSize(t)
	}
	return reflect.ArrayOf(int(t.Len()), element)
}

func refuseSize(t types.Type) {
	panic(Unsupported{fmt.Sprintf("the type %s is larger than the limit of 4 GiB for one value", Text(t))})
}

// FieldName returns the name of field i in a struct's layout.
func FieldName(i int) string { return "F" + strconv.Itoa(i) }

// contains reports whether a t holds the slice type, not counting what it
// reaches through pointers.
func contains(t types.Type, slice *types.Slice, seen map[types.Type]bool) bool {
	u := t.Underlying()
	if seen[u] {
		return false
	}
	seen[u] = true
	switch u.(type) {
	case *types.Slice, *types.Array, *types.Struct:
		return types.IdenticalIgnoreTags(u, slice) ||
			slices.ContainsFunc(slices.Collect(Parts(u)), func(part types.Type) bool { return contains(part, slice, seen) })
	}
	return false
}

// checkAgainstLinked refuses a compiled struct type whose fields are not where
// the type data says, as can happen on another platform or release of Go.
func checkAgainstLinked(t types.Type, layout reflect.Type) {
	linked := Linked(t)
	if linked == nil {
		return
	}
	same := linked.Size() == layout.Size() && linked.NumField() == layout.NumField()
	for i := 0; same && i < layout.NumField(); i++ {
		same = linked.Field(i).Offset == layout.Field(i).Offset
	}
	if !same {
		panic(Unsupported{fmt.Sprintf("the fields of %s in this build differ from its type data; regenerate the bindings", linked)})
	}
}

// maxParameters is within reflect.FuncOf's limit on parameters and results together.
const maxParameters = 127

// maxCallBytes bounds the arguments and results of one call. They are copied to
// the stack, and one that overflows ends the process.
const maxCallBytes = 32 << 20

// FuncOf is reflect.FuncOf with the limits on a call.
func FuncOf(in, out []reflect.Type, variadic bool) reflect.Type {
	if len(in)+len(out) > maxParameters {
		panic(Unsupported{fmt.Sprintf("a function may have at most %d parameters, results and captured variables", maxParameters)})
	}
	var bytes uintptr
	for _, t := range slices.Concat(in, out) {
		bytes += t.Size()
	}
	if bytes > maxCallBytes {
		panic(Unsupported{fmt.Sprintf("the values of one call are larger than the limit of %d MiB; pass a pointer or a slice", maxCallBytes>>20)})
	}
	return reflect.FuncOf(in, out, variadic)
}

// Layouts returns the layout of each member of a tuple.
func (m *Mapper) Layouts(tuple *types.Tuple) []reflect.Type { return mapTuple(tuple, m.Layout) }

func mapTuple(tuple *types.Tuple, f func(types.Type) reflect.Type) []reflect.Type {
	mapped := make([]reflect.Type, tuple.Len())
	for i := range mapped {
		mapped[i] = f(tuple.At(i).Type())
	}
	return mapped
}

// comparesBytes reports whether == on t compares all of its bytes, and nothing else.
func (m *Mapper) comparesBytes(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return u.Info()&(types.IsInteger|types.IsBoolean) != 0
	case *types.Pointer, *types.Chan:
		return true
	case *types.Array:
		return m.comparesBytes(u.Elem())
	case *types.Struct:
		var size uintptr
		for field := range u.Fields() {
			if field.Name() == "_" || !m.comparesBytes(field.Type()) {
				return false
			}
			size += m.Layout(field.Type()).Size()
		}
		return size == m.Layout(t).Size() // it has no padding
	}
	return false
}
