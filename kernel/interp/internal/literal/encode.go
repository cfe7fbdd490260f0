package literal

import (
	"encoding/binary"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"
)

// An encoder turns one literal into the arguments of Build.
type encoder struct {
	info *types.Info
	data []byte
	// types are the literal's own and then those in its interfaces.
	types []types.Type
	// operands are the expressions that are not encoded, and destinations the types that they are assigned to.
	operands     []ast.Expr
	destinations []types.Type
	// values counts all that was visited, operands included.
	values int
}

func (e *encoder) number(n uint64) { e.data = binary.AppendUvarint(e.data, n) }

// value encodes an expression that is assigned to a variable of type to.
func (e *encoder) value(expression ast.Expr, to types.Type) {
	e.values++
	x := e.info.Types[expression]
	_, isParameter := types.Unalias(to).(*types.TypeParam)
	_, isBasic := x.Type.Underlying().(*types.Basic)
	composite := e.composite(expression)
	switch {
	case x.IsNil():
		e.data = append(e.data, zeroValue)
		return
	case isParameter || composite == nil && (x.Value == nil || !isBasic):
		e.data = append(e.data, operandValue)
		e.operands, e.destinations = append(e.operands, expression), append(e.destinations, to)
		return
	}
	e.data = append(e.data, encodedValue)
	if types.IsInterface(to) {
		to = types.Default(x.Type)
		e.number(e.typeIndex(to))
		e.data = append(e.data, encodedValue)
	}
	if composite == nil {
		e.constant(x.Value, to.Underlying().(*types.Basic))
		return
	}
	if pointer, ok := to.Underlying().(*types.Pointer); ok {
		e.data, to = append(e.data, encodedValue), pointer.Elem()
	}
	e.elements(composite.Elts, to.Underlying())
}

// composite returns the literal that an expression is or takes the address of, if that can be encoded.
func (e *encoder) composite(expression ast.Expr) *ast.CompositeLit {
	if address, ok := ast.Unparen(expression).(*ast.UnaryExpr); ok && address.Op == token.AND {
		expression = address.X
	}
	composite, ok := ast.Unparen(expression).(*ast.CompositeLit)
	if !ok {
		return nil
	}
	t := e.info.TypeOf(composite).Underlying()
	if pointer, ok := t.(*types.Pointer); ok { // & is implied, as in []*T{{...}}
		t = pointer.Elem().Underlying()
	}
	switch t := t.(type) {
	case *types.Interface: // a type parameter, whose shape is not known yet
		return nil
	case *types.Struct:
		if slices.ContainsFunc(composite.Elts, func(element ast.Expr) bool { return isSpecialField(t, element) }) {
			return nil
		}
	}
	return composite
}

// isSpecialField reports whether an element may be for a blank field, or is for a promoted one.
func isSpecialField(t *types.Struct, element ast.Expr) bool {
	if pair, ok := element.(*ast.KeyValueExpr); ok {
		return fieldIndex(t, pair.Key.(*ast.Ident).Name) < 0
	}
	return fieldIndex(t, "_") >= 0
}

func fieldIndex(t *types.Struct, name string) int {
	for i := range t.NumFields() {
		if t.Field(i).Name() == name {
			return i
		}
	}
	return -1
}

func (e *encoder) typeIndex(t types.Type) uint64 {
	i := slices.IndexFunc(e.types, func(known types.Type) bool { return types.Identical(known, t) })
	if i < 0 {
		i, e.types = len(e.types), append(e.types, t)
	}
	return uint64(i)
}

func (e *encoder) elements(elements []ast.Expr, t types.Type) {
	if m, ok := t.(*types.Map); ok {
		e.number(uint64(len(elements)))
		for _, element := range elements {
			e.value(element.(*ast.KeyValueExpr).Key, m.Key())
			e.value(element.(*ast.KeyValueExpr).Value, m.Elem())
		}
		return
	}
	indices, length := e.indices(elements, t)
	if _, ok := t.(*types.Slice); ok {
		e.number(uint64(length))
	}
	e.number(uint64(len(elements)))
	for i, element := range elements {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			element = pair.Value
		}
		e.number(uint64(indices[i]))
		if fields, ok := t.(*types.Struct); ok {
			e.value(element, fields.Field(indices[i]).Type())
		} else {
			e.value(element, t.(interface{ Elem() types.Type }).Elem())
		}
	}
}

// indices returns the field or the index of each element, and one more than the greatest.
func (e *encoder) indices(elements []ast.Expr, t types.Type) (indices []int, length int) {
	next := 0
	for _, element := range elements {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			if fields, ok := t.(*types.Struct); ok {
				next = fieldIndex(fields, pair.Key.(*ast.Ident).Name)
			} else {
				index, _ := constant.Int64Val(constant.ToInt(e.info.Types[pair.Key].Value))
				next = int(index)
			}
		}
		indices = append(indices, next)
		next++
		length = max(length, next)
	}
	return indices, length
}

func (e *encoder) constant(value constant.Value, t *types.Basic) {
	float := func(part constant.Value) {
		rounded, _ := constant.Float64Val(constant.ToFloat(part))
		if t.Kind() == types.Float32 || t.Kind() == types.Complex64 { // going through float64 would round twice
			single, _ := constant.Float32Val(constant.ToFloat(part))
			rounded = float64(single)
		}
		e.number(math.Float64bits(rounded + 0)) // a constant is never negative zero
	}
	switch info := t.Info(); {
	case info&types.IsString != 0:
		text := constant.StringVal(value)
		e.number(uint64(len(text)))
		e.data = append(e.data, text...)
	case info&types.IsComplex != 0:
		float(constant.Real(value))
		float(constant.Imag(value))
	case info&types.IsFloat != 0:
		float(value)
	case info&types.IsUnsigned != 0:
		n, _ := constant.Uint64Val(constant.ToInt(value))
		e.number(n)
	case info&types.IsInteger != 0:
		n, _ := constant.Int64Val(constant.ToInt(value))
		e.number(uint64(n))
	case constant.BoolVal(value):
		e.number(1)
	default:
		e.number(0)
	}
}
