package literal

import (
	"encoding/binary"
	"math"
	"reflect"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// Build returns a pointer to a fresh value of a literal. operands is a slice, or nil if there are none.
func Build(data string, operands any, nilPointers ...any) any {
	b := &builder{data: data, operands: reflect.ValueOf(operands), nilPointers: nilPointers}
	return b.newValue(b.typeAt(0)).Interface()
}

type builder struct {
	data        string // what is still to be read
	operands    reflect.Value
	nextOperand int
	nilPointers []any
}

func (b *builder) typeAt(i int) reflect.Type { return reflect.TypeOf(b.nilPointers[i]).Elem() }

func (b *builder) number() uint64 {
	n, size := binary.Uvarint(unsafe.Slice(unsafe.StringData(b.data), len(b.data)))
	b.data = b.data[size:]
	return n
}

func (b *builder) float() float64 { return math.Float64frombits(b.number()) }

// newValue returns a pointer to the next value, which is of type t.
func (b *builder) newValue(t reflect.Type) reflect.Value {
	machine.Reserve(1, t.Size())
	pointer := reflect.New(t)
	b.fill(pointer.Elem())
	return pointer
}

// fill stores the next value in a variable that is zero.
func (b *builder) fill(variable reflect.Value) {
	t := variable.Type()
	variable = rtype.As(t, variable) // it may be an unexported field
	switch form := byte(b.number()); {
	case form == zeroValue:
	case form == operandValue:
		b.setOperand(variable)
	case variable.CanInt():
		variable.SetInt(int64(b.number()))
	case variable.CanUint():
		variable.SetUint(b.number())
	case variable.CanFloat():
		variable.SetFloat(b.float())
	case variable.CanComplex():
		variable.SetComplex(complex(b.float(), b.float()))
	case t.Kind() == reflect.Bool:
		variable.SetBool(b.number() != 0)
	case t.Kind() == reflect.String:
		length := b.number()
		variable.SetString(b.data[:length])
		b.data = b.data[length:]
	case t.Kind() == reflect.Pointer:
		variable.Set(rtype.As(t, b.newValue(t.Elem())))
	case t.Kind() == reflect.Interface:
		variable.Set(b.newValue(b.typeAt(int(b.number()))).Elem())
	case t.Kind() == reflect.Map:
		count := int(b.number())
		variable.Set(reflect.MakeMapWithSize(t, count))
		for range count {
			variable.SetMapIndex(b.newValue(t.Key()).Elem(), b.newValue(t.Elem()).Elem())
		}
	case t.Kind() == reflect.Struct:
		b.fillParts(variable.Field)
	case t.Kind() == reflect.Slice:
		length := int(b.number())
		machine.Reserve(length, t.Elem().Size())
		variable.Set(reflect.MakeSlice(t, length, length))
		fallthrough
	default:
		b.fillParts(variable.Index)
	}
}

func (b *builder) fillParts(part func(int) reflect.Value) {
	for range b.number() {
		b.fill(part(int(b.number())))
	}
}

func (b *builder) setOperand(variable reflect.Value) {
	operand := b.operands.Index(b.nextOperand)
	b.nextOperand++
	switch {
	case operand.Kind() != reflect.Interface:
		variable.Set(rtype.As(variable.Type(), operand))
	case operand.IsNil():
	case variable.Kind() == reflect.Interface:
		variable.Set(operand.Elem())
	default:
		variable.Set(rtype.As(variable.Type(), operand.Elem()))
	}
}
