package abi

import (
	"reflect"
	"unsafe"
)

// Go passes arguments and results in registers, with integers and floats counted
// apart (see cmd/compile/abi-internal.md). So a call through a function type that
// has a parameter for each register reaches any function whose values fit in them.
//
// A pointer in an integer register is a uintptr here, which the collector ignores.
// That is safe while it is also stored as a pointer, or while nothing is called that
// could start a collection: a goroutine that is stopped between calls is scanned
// conservatively. Each function below says which of the two holds.

// MaxRegisters is how many registers of each class an Assignment may use.
const MaxRegisters = 8

// A part is where in memory the contents of one register are.
type part struct {
	offset    int32
	size      uint8
	isPointer bool
}

// An Assignment maps values in memory to the registers that carry them in a call.
// Eight bytes must be readable at each value's parts, and at offset 0.
type Assignment struct {
	ints, floats         [MaxRegisters]part
	intCount, floatCount int
}

// Add assigns the next registers to a value of type t at an offset. It reports false
// if they run out, or if Go would pass the value on the stack.
func (a *Assignment) Add(t reflect.Type, offset int32) bool {
	const word = int32(unsafe.Sizeof(uintptr(0)))
	integer := func(offset int32, size uintptr, isPointer bool) bool {
		return assign(&a.ints, &a.intCount, part{offset, uint8(size), isPointer})
	}
	float := func(offset int32, size uintptr) bool {
		return assign(&a.floats, &a.floatCount, part{offset, uint8(size), false})
	}
	switch size := t.Size(); t.Kind() {
	case reflect.Float32, reflect.Float64:
		return float(offset, size)
	case reflect.Complex64, reflect.Complex128:
		return float(offset, size/2) && float(offset+int32(size/2), size/2)
	case reflect.Pointer, reflect.UnsafePointer, reflect.Map, reflect.Chan, reflect.Func:
		return integer(offset, size, true)
	case reflect.String:
		return integer(offset, size/2, true) && integer(offset+word, size/2, false)
	case reflect.Interface:
		return integer(offset, size/2, true) && integer(offset+word, size/2, true)
	case reflect.Slice:
		return integer(offset, size/3, true) && integer(offset+word, size/3, false) && integer(offset+2*word, size/3, false)
	case reflect.Array:
		return t.Len() == 0 || t.Len() == 1 && a.Add(t.Elem(), offset)
	case reflect.Struct:
		for field := range t.Fields() {
			if !a.Add(field.Type, offset+int32(field.Offset)) {
				return false
			}
		}
		return true
	default:
		return integer(offset, size, false)
	}
}

func assign(parts *[MaxRegisters]part, count *int, next part) bool {
	if *count == MaxRegisters {
		return false
	}
	parts[*count] = next
	*count++
	return true
}

// Registers holds the arguments or the results of a call.
type Registers struct {
	ints   [MaxRegisters]uintptr
	floats [MaxRegisters]float64
	// pointers repeats those of ints that are pointers, for the collector.
	pointers [MaxRegisters]unsafe.Pointer
}

// Store writes registers to their places after base. It calls nothing.
//
//go:nosplit
//go:norace
//go:nocheckptr
func (a *Assignment) Store(base unsafe.Pointer, r *Registers) {
	for i, p := range a.ints[:a.intCount] {
		switch to := unsafe.Add(base, p.offset); {
		case p.isPointer:
			*(*unsafe.Pointer)(to) = *(*unsafe.Pointer)(unsafe.Pointer(&r.ints[i]))
		case p.size == 8:
			*(*uintptr)(to) = r.ints[i]
		case p.size == 4:
			*(*uint32)(to) = uint32(r.ints[i])
		case p.size == 2:
			*(*uint16)(to) = uint16(r.ints[i])
		default:
			*(*uint8)(to) = uint8(r.ints[i])
		}
	}
	for i, p := range a.floats[:a.floatCount] {
		if to := unsafe.Add(base, p.offset); p.size == 8 {
			*(*float64)(to) = r.floats[i]
		} else {
			*(*uint32)(to) = *(*uint32)(unsafe.Pointer(&r.floats[i]))
		}
	}
}

// Load is the inverse of Store. The registers then keep what they point to alive.
//
//go:norace
//go:nocheckptr
func (a *Assignment) Load(base unsafe.Pointer, r *Registers) {
	for i, p := range a.ints[:a.intCount] {
		if r.ints[i] = *(*uintptr)(unsafe.Add(base, p.offset)); p.isPointer {
			r.pointers[i] = *(*unsafe.Pointer)(unsafe.Add(base, p.offset))
		}
	}
	for i, p := range a.floats[:a.floatCount] {
		r.floats[i] = *(*float64)(unsafe.Add(base, p.offset))
	}
}

type (
	intFunction func(_, _, _, _, _, _, _, _ uintptr) (_, _, _, _, _, _, _, _ uintptr)
	anyFunction func(_, _, _, _, _, _, _, _ uintptr, _, _, _, _, _, _, _, _ float64) (
		_, _, _, _, _, _, _, _ uintptr, _, _, _, _, _, _, _, _ float64)
)

// Call calls a function value with arguments from after base, and stores its results
// there. The arguments stay in memory meanwhile, and nothing is called between the
// return and Store. No argument may point into a goroutine's stack.
//
//go:norace
//go:nocheckptr
func Call(function, base unsafe.Pointer, in, out *Assignment) {
	var r Registers
	i, f := &r.ints, &r.floats
	a := func(n int) uintptr { return *(*uintptr)(unsafe.Add(base, in.ints[n].offset)) }
	if in.floatCount|out.floatCount == 0 {
		i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7] = (*(*intFunction)(unsafe.Pointer(&function)))(
			a(0), a(1), a(2), a(3), a(4), a(5), a(6), a(7))
	} else {
		x := func(n int) float64 { return *(*float64)(unsafe.Add(base, in.floats[n].offset)) }
		i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7], f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7] = (*(*anyFunction)(unsafe.Pointer(&function)))(
			a(0), a(1), a(2), a(3), a(4), a(5), a(6), a(7), x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7))
	}
	out.Store(base, &r)
}
