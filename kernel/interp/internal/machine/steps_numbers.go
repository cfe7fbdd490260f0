package machine

import (
	"cmp"
	"go/token"
	"reflect"
)

// The steps here are the operators on basic types that have no Op. An integer of any
// size is an int64 or a uint64 to them, since registers hold it extended.

// CompareStep is result = x op y, where op is ==, < or <=, and x and y are of a basic kind.
// With token.SUB it is cmp.Compare.
func CompareStep(result, x, y Register, op token.Token, kind reflect.Kind) Step {
	switch kind {
	case reflect.Int64:
		return compare[int64](result, x, y, op)
	case reflect.Uint64:
		return compare[uint64](result, x, y, op)
	case reflect.Float32:
		return compare[float32](result, x, y, op)
	case reflect.Float64:
		return compare[float64](result, x, y, op)
	case reflect.Complex64:
		return equal[complex64](result, x, y)
	case reflect.Complex128:
		return equal[complex128](result, x, y)
	default:
		return compare[string](result, x, y, op)
	}
}

func compare[T cmp.Ordered](result, x, y Register, op token.Token) Step {
	switch op {
	case token.LSS:
		return func(f *Frame) { f.setBool(result, *at[T](f, x) < *at[T](f, y)) }
	case token.LEQ:
		return func(f *Frame) { f.setBool(result, *at[T](f, x) <= *at[T](f, y)) }
	case token.SUB:
		return func(f *Frame) { *at[int](f, result) = cmp.Compare(*at[T](f, x), *at[T](f, y)) }
	default:
		return equal[T](result, x, y)
	}
}

func equal[T comparable](result, x, y Register) Step {
	return func(f *Frame) { f.setBool(result, *at[T](f, x) == *at[T](f, y)) }
}

// ComplexStep is result = x op y, or -x if op is token.NOT.
func ComplexStep(result, x, y Register, op token.Token, kind reflect.Kind) Step {
	if kind == reflect.Complex64 {
		return complexStep[complex64](result, x, y, op)
	}
	return complexStep[complex128](result, x, y, op)
}

func complexStep[T complex64 | complex128](result, x, y Register, op token.Token) Step {
	switch op {
	case token.ADD:
		return func(f *Frame) { *at[T](f, result) = *at[T](f, x) + *at[T](f, y) }
	case token.SUB:
		return func(f *Frame) { *at[T](f, result) = *at[T](f, x) - *at[T](f, y) }
	case token.MUL:
		return func(f *Frame) { *at[T](f, result) = *at[T](f, x) * *at[T](f, y) }
	case token.QUO:
		return func(f *Frame) { *at[T](f, result) = *at[T](f, x) / *at[T](f, y) }
	default:
		return func(f *Frame) { *at[T](f, result) = -*at[T](f, x) }
	}
}

// ExtremeStep is result = min(x, y) or max(x, y), for the kinds that Min and Max are not for.
func ExtremeStep(result, x, y Register, isMin bool, kind reflect.Kind) Step {
	switch kind {
	case reflect.Uint64:
		return extreme[uint64](result, x, y, isMin)
	case reflect.Float32:
		return extreme[float32](result, x, y, isMin)
	case reflect.Float64:
		return extreme[float64](result, x, y, isMin)
	default:
		return extreme[string](result, x, y, isMin)
	}
}

func extreme[T cmp.Ordered](result, x, y Register, isMin bool) Step {
	if isMin {
		return func(f *Frame) { *at[T](f, result) = min(*at[T](f, x), *at[T](f, y)) }
	}
	return func(f *Frame) { *at[T](f, result) = max(*at[T](f, x), *at[T](f, y)) }
}

// ConvertStep converts a number to or from a float, or between the complex types.
func ConvertStep(result, x Register, from, to reflect.Kind) Step {
	switch from {
	case reflect.Int64:
		return convertFrom[int64](result, x, to)
	case reflect.Uint64:
		return convertFrom[uint64](result, x, to)
	case reflect.Float32:
		return convertFrom[float32](result, x, to)
	case reflect.Float64:
		return convertFrom[float64](result, x, to)
	case reflect.Complex64:
		return func(f *Frame) { *at[complex128](f, result) = complex128(*at[complex64](f, x)) }
	default:
		return func(f *Frame) { *at[complex64](f, result) = complex64(*at[complex128](f, x)) }
	}
}

// convertFrom uses the compiler's conversion to each type, as convertNumber does.
func convertFrom[From number](result, x Register, to reflect.Kind) Step {
	switch to {
	case reflect.Int8:
		return toInteger[int8, From](result, x)
	case reflect.Int16:
		return toInteger[int16, From](result, x)
	case reflect.Int32:
		return toInteger[int32, From](result, x)
	case reflect.Int, reflect.Int64:
		return toInteger[int64, From](result, x)
	case reflect.Uint8:
		return toInteger[uint8, From](result, x)
	case reflect.Uint16:
		return toInteger[uint16, From](result, x)
	case reflect.Uint32:
		return toInteger[uint32, From](result, x)
	case reflect.Float32:
		return func(f *Frame) { *at[float32](f, result) = float32(*at[From](f, x)) }
	case reflect.Float64:
		return func(f *Frame) { *at[float64](f, result) = float64(*at[From](f, x)) }
	default:
		return toInteger[uint64, From](result, x)
	}
}

func toInteger[To, From number](result, x Register) Step {
	return func(f *Frame) { *at[int64](f, result) = int64(To(*at[From](f, x))) }
}
