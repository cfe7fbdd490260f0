package backend

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
)

// A DType is the type of a tensor's elements. The zero DType is not valid.
type DType uint8

// The dtypes.
const (
	Bool DType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
	Complex64
	Complex128
	String
)

// A Kind is a set of families of dtypes. The families promote in the order of their values.
type Kind uint8

// The kinds.
const (
	Bools Kind = 1 << iota
	Integers
	Floats
	Complexes
	Strings

	Reals    = Integers | Floats
	Inexact  = Floats | Complexes
	Numbers  = Integers | Floats | Complexes
	AllKinds = Bools | Numbers | Strings
)

// String lists the families in words.
func (k Kind) String() string {
	var names []string
	for i, name := range []string{"bool", "integer", "float", "complex", "string"} {
		if k&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

var dtypes = [256]struct {
	name string
	kind Kind
	size int
	zero any
}{
	Bool:       {"bool", Bools, 1, false},
	Int8:       {"int8", Integers, 1, int8(0)},
	Int16:      {"int16", Integers, 2, int16(0)},
	Int32:      {"int32", Integers, 4, int32(0)},
	Int64:      {"int64", Integers, 8, int64(0)},
	Uint8:      {"uint8", Integers, 1, uint8(0)},
	Uint16:     {"uint16", Integers, 2, uint16(0)},
	Uint32:     {"uint32", Integers, 4, uint32(0)},
	Uint64:     {"uint64", Integers, 8, uint64(0)},
	Float16:    {"float16", Floats, 2, uint16(0)},
	BFloat16:   {"bfloat16", Floats, 2, uint16(0)},
	Float32:    {"float32", Floats, 4, float32(0)},
	Float64:    {"float64", Floats, 8, float64(0)},
	Complex64:  {"complex64", Complexes, 8, complex64(0)},
	Complex128: {"complex128", Complexes, 16, complex128(0)},
	String:     {"string", Strings, 16, ""},
}

// String returns the dtype's name in lower case, such as "float32".
func (d DType) String() string {
	if d.Kind() == 0 {
		return fmt.Sprintf("DType(%d)", uint8(d))
	}
	return dtypes[d].name
}

// Kind returns the dtype's family, or 0 if the dtype is not valid.
func (d DType) Kind() Kind { return dtypes[d].kind }

// Is reports whether the dtype is of one of the kinds.
func (d DType) Is(kinds Kind) bool { return d.Kind()&kinds != 0 }

// Size returns the bytes that an element takes. For String that is its header.
func (d DType) Size() int { return dtypes[d].size }

// MakeSlice returns a slice of n elements of the dtype's Go type. The 16-bit
// floats are held as their bits, in a []uint16.
func (d DType) MakeSlice(n int) any {
	return reflect.MakeSlice(reflect.SliceOf(reflect.TypeOf(dtypes[d].zero)), n, n).Interface()
}

// Real returns the dtype of a complex dtype's parts, and any other dtype itself.
func (d DType) Real() DType {
	switch d {
	case Complex64:
		return Float32
	case Complex128:
		return Float64
	}
	return d
}

// Widened returns the dtype that arithmetic is done in: Float32 for the 16-bit
// floats, and any other dtype itself.
func (d DType) Widened() DType {
	if d == Float16 || d == BFloat16 {
		return Float32
	}
	return d
}

// complexOf returns the narrowest complex dtype that holds a float dtype.
func complexOf(d DType) DType {
	if d == Float64 {
		return Complex128
	}
	return Complex64
}

// Promote returns the dtype in which values of two dtypes meet, as in PyTorch,
// or 0 if there is none. Where PyTorch refuses, for the wider unsigned integers,
// the result is the narrowest integer dtype that holds both.
func Promote(a, b DType) DType {
	if a > b {
		a, b = b, a
	}
	switch {
	case a == b:
		return a
	case b == String:
		return 0
	case a == Float16 && b == BFloat16:
		return Float32
	case a == Float64 && b == Complex64:
		return Complex128
	case a >= Int8 && a <= Int64 && b >= Uint8 && b <= Uint64:
		if b == Uint64 {
			return 0
		}
		return max(a, Int16+(b-Uint8))
	}
	return b
}

// PromoteWeak is [Promote] for a weak operand, such as a Go number or a rank-0
// tensor beside a larger one. That counts only if it is of a higher kind.
func PromoteWeak(strong, weak DType) DType {
	switch {
	case (strong == String) != (weak == String):
		return 0
	case weak.Kind() <= strong.Kind():
		return strong
	case strong.Is(Floats):
		return complexOf(strong)
	}
	return weak
}

// CommonDType returns the dtype in which the operands of the named op meet,
// rank-0 ones being weak. It panics if there is none.
func CommonDType(op string, operands ...Spec) DType {
	var strong, weak DType
	for _, operand := range operands {
		group := &strong
		if len(operand.Shape) == 0 {
			group = &weak
		}
		previous := *group
		if previous == 0 {
			*group = operand.DType
		} else if *group = Promote(previous, operand.DType); *group == 0 {
			panic(noCommonDType(op, previous, operand.DType))
		}
	}
	if strong == 0 || weak == 0 {
		return max(strong, weak)
	}
	common := PromoteWeak(strong, weak)
	if common == 0 {
		panic(noCommonDType(op, strong, weak))
	}
	return common
}

func noCommonDType(op string, a, b DType) error {
	return status.Errorf(status.InvalidArgument, op, "no dtype holds both %v and %v", a, b)
}
