package assist

import (
	"fmt"
	"go/ast"
	"go/types"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// A value is a variable, or a field of one, in the session's memory.
//
// A running cell may be writing to it. So only pointers are followed, which are
// read whole, and never slices, maps or interfaces, which might be read torn.
type value struct {
	address unsafe.Pointer // nil if it is not known
	typ     types.Type
}

// valueOf returns what a variable of an earlier cell, or a chain of fields from
// one, stands for.
func (s site) valueOf(x ast.Expr) value {
	switch x := ast.Unparen(x).(type) {
	case *ast.Ident:
		if obj := s.Info.Uses[x]; obj != nil {
			return value{s.Address(obj), obj.Type()}
		}
	case *ast.SelectorExpr:
		if selection := s.Info.Selections[x]; selection != nil && selection.Kind() == types.FieldVal {
			v := s.valueOf(x.X)
			for _, index := range selection.Index() {
				v = v.field(index)
			}
			return v
		}
	}
	return value{}
}

func (v value) field(index int) value {
	if v.address == nil {
		return value{}
	}
	if _, ok := v.typ.Underlying().(*types.Pointer); ok {
		if v.address = *(*unsafe.Pointer)(v.address); v.address == nil {
			return value{}
		}
	}
	fields := fieldsOf(v.typ)
	offset := types.SizesFor("gc", runtime.GOARCH).Offsetsof(fields)[index]
	return value{unsafe.Add(v.address, offset), fields[index].Type()}
}

// heldTensor returns what a value of type *tensor.Tensor holds.
func (v value) heldTensor() (x *tensor.Tensor, isTensor bool) {
	if v.address == nil {
		return nil, false
	}
	pointer, ok := types.Unalias(v.typ).(*types.Pointer)
	if !ok || types.Unalias(pointer.Elem()).String() != reflect.TypeFor[tensor.Tensor]().PkgPath()+".Tensor" {
		return nil, false
	}
	return *(**tensor.Tensor)(v.address), true
}

// tensor returns the shape, dtype and device of a tensor, or "" for anything else.
func (v value) tensor() string {
	if x, isTensor := v.heldTensor(); isTensor {
		return describeTensor(x)
	}
	return ""
}

// The descriptions of tensors that cannot be used.
const nilTensor, zeroTensor = "nil", "not initialised"

func describeTensor(x *tensor.Tensor) (text string) {
	if x == nil {
		return nilTensor
	}
	defer func() {
		if recover() != nil { // as for new(tensor.Tensor)
			text = zeroTensor
		}
	}()
	return fmt.Sprintf("shape %v, %v, on %v", x.Shape(), x.DType(), x.Device())
}

// tensorsIn describes a tensor, or those in a struct's fields down to a depth.
func (s site) tensorsIn(v value, path string, depth int) (lines []string) {
	if text := v.tensor(); text != "" {
		return []string{path + ": " + text}
	}
	if v.address == nil || depth == 0 {
		return nil
	}
	const most = 40
	for i, field := range fieldsOf(v.typ) {
		if len(lines) < most && (field.Exported() || field.Pkg() == s.Package) {
			lines = append(lines, s.tensorsIn(v.field(i), path+"."+field.Name(), depth-1)...)
		}
	}
	return lines
}
