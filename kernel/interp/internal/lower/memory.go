package lower

import (
	"go/token"
	"go/types"
	"reflect"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A place is a variable in memory, as an expression for it or for a typed
// pointer to it.
type place struct {
	expression string
	isPointer  bool
}

func (p place) variable() string {
	if p.isPointer {
		return "*" + p.expression
	}
	return p.expression
}

func (p place) operand() string {
	if p.isPointer {
		return "(*" + p.expression + ")"
	}
	return p.expression
}

func (p place) field(i int) place {
	return place{expression: p.expression + "." + typemap.FieldName(i)}
}

func pointee(pointer ssa.Value) types.Type {
	return pointer.Type().Underlying().(*types.Pointer).Elem()
}

// place returns the variable that a pointer points to.
//
// Rule variables: a variable whose address is taken, or that outlives its cell,
// is in host memory, and is only read and written whole through a pointer. yaegi
// would sometimes replace a variable where it should overwrite it.
func (w *writer) place(pointer ssa.Value) place {
	if p, ok := w.places[pointer]; ok {
		return p
	}
	layout := w.types.Layout(pointee(pointer))
	if global, ok := pointer.(*ssa.Global); ok {
		type typedAddress struct{ *ssa.Global }
		typed := func() reflect.Value { return reflect.NewAt(layout, w.address(global)) }
		return place{w.shared(typedAddress{global}, "K", typed), true}
	}
	return place{w.cast(layout, w.operand(pointer)), true}
}

// setPlace makes v the address of p. If the next instruction only goes through
// v, it gets p itself.
func (w *writer) setPlace(v ssa.Value, p place) {
	goesThrough := false
	switch next := w.next.(type) {
	case *ssa.UnOp:
		goesThrough = next.Op == token.MUL
	case *ssa.Store:
		goesThrough = next.Addr == v
	case *ssa.FieldAddr:
		goesThrough = true
	}
	if goesThrough && w.onlyUsedByNext(v) {
		w.places[v] = p
		return
	}
	w.emit("%s = %s", w.result(v), w.untyped("&"+p.expression))
}

func (w *writer) store(v *ssa.Store) {
	if !storesBlankField(v) {
		w.emit("%s = %s", w.place(v.Addr).variable(), w.operand(v.Val))
	}
}

// storesBlankField reports whether v is a literal's value for a blank field, which is dropped.
func storesBlankField(v *ssa.Store) bool {
	field, ok := v.Addr.(*ssa.FieldAddr)
	return ok && pointee(field.X).Underlying().(*types.Struct).Field(field.Field).Name() == "_"
}

func (w *writer) newVariable(layout reflect.Type) string {
	return w.untyped("new(" + w.typeName(layout) + ")")
}

// allocate makes a fresh variable.
//
// Rule closures: a captured variable is allocated each time its declaration runs,
// and a closure is a host value that holds its address. yaegi's own closures
// share their frames, which races, and keep every temporary alive.
func (w *writer) allocate(v *ssa.Alloc) {
	if isMadeArray(v) {
		return
	}
	w.emit("%s = %s", w.result(v), w.newVariable(w.types.Layout(pointee(v))))
	if w.fn.Recover == nil {
		return
	}
	exit := w.fn.Recover.Instrs[len(w.fn.Recover.Instrs)-1].(*ssa.Return)
	for i, result := range exit.Results {
		if load, ok := result.(*ssa.UnOp); ok && load.X == v {
			w.emit("%s(frame, %s, %s)", w.host(machine.KeepResult), w.integer(i), w.result(v))
		}
	}
}

// sliceLayout returns the layout of a slice with its elements shown, even if
// its own layout is opaque.
func (p *Program) sliceLayout(slice ssa.Value) reflect.Type {
	return reflect.SliceOf(p.types.Layout(slice.Type().Underlying().(*types.Slice).Elem()))
}

// largeArray is the size in bytes past which an array is seen as a slice.
//
// Rule large-arrays: in each call, yaegi allocates a whole value for every place
// where a pointer is followed, and a literal has one for each element.
const largeArray = 512

// sequence returns a string, a slice, an array or the array behind a pointer, as
// an operand that can be indexed.
//
// Rule recursive-types: a slice that contains itself has an opaque layout, and
// is seen with its elements only while it is used.
func (w *writer) sequence(v ssa.Value) string {
	switch w.layout(v) {
	case typemap.Pointer:
		if array := w.types.ViewLayout(pointee(v)); array.Size() > largeArray {
			return w.typeName(machine.SliceView(array)) + "(" + w.operand(v) + ").Slice"
		}
		return w.place(v).operand()
	case typemap.OpaqueSlice:
		return place{w.cast(w.sliceLayout(v), w.untyped("&"+w.variable(v))), true}.operand()
	}
	return w.variable(v)
}

// setSlice assigns an expression of v's sliceLayout to v.
func (w *writer) setSlice(v ssa.Value, expression string) {
	if w.layout(v) == typemap.OpaqueSlice {
		expression = w.temporary(w.sliceLayout(v), expression)
	}
	w.emit("%s = %s", w.sequence(v), expression)
}

// arrayLength returns the length of an array or a pointer to one, or else -1.
func arrayLength(t types.Type) int {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if array, ok := t.Underlying().(*types.Array); ok {
		return int(array.Len())
	}
	return -1
}

// measure returns the len or cap of a string, a slice or an array.
func (w *writer) measure(builtin string, v ssa.Value) string {
	if length := arrayLength(v.Type()); length >= 0 {
		return w.integer(length)
	}
	return w.temporary(reflect.TypeFor[int](), builtin+"("+w.variable(v)+")")
}

// element returns x[index].
//
// Rule bounds: indices are checked before yaegi sees them, so that a bad one
// panics with Go's own error and not with one of reflect's.
func (w *writer) element(x, index ssa.Value) string {
	if c, ok := index.(*ssa.Const); ok && 0 <= c.Int64() && c.Int64() < int64(arrayLength(x.Type())) {
		return w.sequence(x) + "[" + w.integer(int(c.Int64())) + "]"
	}
	i, length, fail := w.asInt(index), w.measure("len", x), machine.FailIndex
	if isUnsigned(w.layout(index)) {
		fail = machine.FailUnsignedIndex
	}
	w.emit("if %s < %s || %[1]s >= %[3]s { %s(%[1]s, %[3]s) }", i, w.integer(0), length, w.host(fail))
	return w.sequence(x) + "[" + i + "]"
}

// isMadeArray reports whether v is the array that go/ssa puts in place of a make
// with a constant capacity. The make is restored, for its checks.
func isMadeArray(v ssa.Value) bool {
	array, ok := v.(*ssa.Alloc)
	return ok && array.Comment == "makeslice"
}

func (w *writer) slice(v *ssa.Slice) {
	if isMadeArray(v.X) {
		w.makeSlice(v, v.High, w.integer(arrayLength(v.X.Type())))
		return
	}
	if v.Low == nil && v.High == nil {
		if w.layout(v.X) == typemap.Pointer {
			w.setSlice(v, w.sequence(v.X)+"[:]")
		} else {
			w.emit("%s = %s", w.result(v), w.operand(v.X))
		}
		return
	}
	bound := func(given ssa.Value, otherwise func() string) string {
		if given != nil {
			return w.asInt(given)
		}
		return w.temporary(reflect.TypeFor[int](), otherwise())
	}
	low := bound(v.Low, func() string { return w.integer(0) })
	high := bound(v.High, func() string { return w.measure("len", v.X) })
	fail, limit := any(machine.FailSubstring), "len"
	if w.layout(v.X).Kind() == reflect.Slice {
		fail, limit = machine.FailSlice, "cap"
	}
	limit = w.measure(limit, v.X)
	if v.Max == nil {
		w.emit("if %s < %s || %[1]s > %[3]s || %[3]s > %s { %s(%[1]s, %[3]s, %[4]s) }", low, w.integer(0), high, limit, w.host(fail))
		w.setSlice(v, w.sequence(v.X)+"["+low+":"+high+"]")
		return
	}
	end := w.asInt(v.Max)
	w.emit("if %s < %s || %[1]s > %[3]s || %[3]s > %s || %[4]s > %s { %s(%[1]s, %[3]s, %[4]s, %[5]s) }",
		low, w.integer(0), high, end, limit, w.host(machine.FailSlice3))
	w.setSlice(v, w.sequence(v.X)+"["+low+":"+high+":"+end+"]")
}

func (w *writer) makeSlice(v, length ssa.Value, capacity string) {
	integer := reflect.TypeFor[int]()
	helper := typemap.FuncOf([]reflect.Type{integer, integer}, w.layoutsOf(v), false)
	w.assign(v, w.host(machine.MakeSlice(helper, w.sliceLayout(v))), w.asInt(length), capacity)
}

func (w *writer) sliceToArrayPointer(v *ssa.SliceToArrayPointer) {
	w.assign(v, w.host(machine.SliceData(w.helperType(v, v.X), arrayLength(v.Type()))), w.operand(v.X))
}
