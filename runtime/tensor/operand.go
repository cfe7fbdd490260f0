package tensor

import (
	"math"
	"reflect"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/half"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A scalar is an Operand that is not a tensor.
type scalar struct {
	// dtype is what the value becomes by itself: Bool, Int64, Float32, Complex64
	// or String, or Uint64 if it is too large for Int64.
	dtype   DType
	integer int64
	number  complex128
	text    string
	open    bool // integer is an open length
}

func scalarOf(op string, operand Operand) scalar {
	switch v := reflect.ValueOf(operand); {
	case v.CanInt():
		return scalar{dtype: Int64, integer: v.Int(), number: complex(float64(v.Int()), 0)}
	case v.CanUint():
		s := scalar{dtype: Int64, integer: int64(v.Uint()), number: complex(float64(v.Uint()), 0)}
		if s.integer < 0 {
			s.dtype = Uint64
		}
		return s
	case v.CanFloat():
		return scalar{dtype: Float32, integer: int64(v.Float()), number: complex(v.Float(), 0)}
	case v.CanComplex():
		return scalar{dtype: Complex64, number: v.Complex()}
	case v.Kind() == reflect.Bool && v.Bool():
		return scalar{dtype: Bool, integer: 1, number: 1}
	case v.Kind() == reflect.Bool:
		return scalar{dtype: Bool}
	case v.Kind() == reflect.String:
		return scalar{dtype: String, text: v.String()}
	case operand == nil:
		panic(eager.NilError(op))
	}
	if l, ok := operand.(Length); ok {
		return scalar{dtype: Int64, integer: int64(l.n), number: complex(float64(l.n), 0), open: dims.IsOpen(l.n)}
	}
	failf(op, "an operand must be a tensor or a number, not %T; make a tensor of a slice with tensor.Of", operand)
	return scalar{}
}

// fits reports whether an integer dtype can hold the scalar.
func (s scalar) fits(dtype DType) bool {
	spare := 64 - 8*dtype.Size()
	switch {
	case s.dtype == Uint64:
		return dtype == Uint64
	case dtype >= Uint8:
		return s.integer >= 0 && uint64(s.integer)<<spare>>spare == uint64(s.integer)
	}
	return s.integer<<spare>>spare == s.integer
}

// tensor returns the scalar as a rank-0 tensor of a dtype of its kind or higher.
func (s scalar) tensor(op string, dtype DType, device *devices.Device) *Tensor {
	if (s.dtype == String) != (dtype == String) {
		failf(op, "no dtype holds both %v and %v", dtype, s.dtype)
	}
	if s.open {
		if dtype.Is(backend.Integers) && dtype.Size() < 4 {
			failf(op, "the length %s may be out of range for %v; convert the tensor with As", dims.String(int(s.integer)), dtype)
		}
		return (*Tensor)(eager.LengthTracerFor(op, int(s.integer)).Length(int(s.integer), device)).As(dtype)
	}
	var bits backend.Literal
	switch re, im := real(s.number), imag(s.number); dtype {
	case String:
		return (*Tensor)(eager.FromHost(op, device, backend.Spec{DType: String}, []string{s.text}))
	case Bool:
		if s.number != 0 {
			bits[0] = 1
		}
	case Float16:
		bits[0] = uint64(half.Float16(float32(re)))
	case BFloat16:
		bits[0] = uint64(half.BFloat16(float32(re)))
	case Float32, Complex64:
		bits[0] = uint64(math.Float32bits(float32(re))) | uint64(math.Float32bits(float32(im)))<<32
	case Float64, Complex128:
		bits = backend.Literal{math.Float64bits(re), math.Float64bits(im)}
	default:
		if !s.fits(dtype) {
			failf(op, "%.0f is out of range for %v; convert the tensor with As", re, dtype)
		}
		bits[0] = uint64(s.integer)
	}
	return (*Tensor)(eager.NewLiteral(device, dtype, bits))
}

// scalarDType returns the dtype in which a Go number enters an op that works in dtype.
func scalarDType(op string, dtype DType) DType {
	switch op {
	case "Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual":
		// A float is rounded as the tensor's were, so that 0.1 equals 0.1.
	case "Add", "Sub", "Mul":
		dtype = dtype.Widened()
	default:
		return dtype.Widened()
	}
	if dtype.Is(backend.Integers) && dtype != Uint64 {
		return Int64 // the comparison is exact, and the arithmetic wraps
	}
	return dtype
}

// elementwise runs an elementwise primitive in the dtype that its operands promote to.
func elementwise(op string, operands ...Operand) *Tensor {
	var (
		inputs [3]*eager.Tensor
		specs  [3]backend.Spec
		count  int
		device *devices.Device
	)
	for i, operand := range operands {
		if x, ok := operand.(*Tensor); ok {
			inputs[i] = x.inner(op)
			device = inputs[i].Device()
			if i > 0 || op != "Where" {
				specs[count] = inputs[i].Spec()
				count++
			}
		}
	}
	dtype := specs[0].DType
	if count > 1 && (specs[1].DType != dtype || specs[count-1].DType != dtype) {
		dtype = backend.CommonDType(op, specs[:count]...)
	}
	for i, operand := range operands {
		if inputs[i] != nil {
			continue
		}
		if own := scalarOf(op, operand).dtype; dtype == 0 {
			dtype = own
		} else if common := backend.PromoteWeak(dtype, own); common != 0 {
			dtype = common
		}
	}
	def := backend.Lookup(op)
	if kinds := def.Elementwise(); kinds == backend.Bools {
		dtype = Bool
	} else if kinds&backend.Integers == 0 && dtype.Is(backend.Bools|backend.Integers) {
		dtype = Float32
	}
	for i, operand := range operands {
		if inputs[i] == nil {
			inputs[i] = (*eager.Tensor)(scalarOf(op, operand).tensor(op, scalarDType(op, dtype), device))
		}
	}
	return (*Tensor)(eager.Apply(def.In(dtype), inputs[:len(operands)]...))
}

// commonDType converts tensors to the dtype that holds them all.
func commonDType(op string, tensors ...*Tensor) []*Tensor {
	specs := make([]backend.Spec, len(tensors))
	for i, x := range tensors {
		specs[i] = x.inner(op).Spec()
	}
	dtype, converted := backend.CommonDType(op, specs...), make([]*Tensor, len(tensors))
	for i, x := range tensors {
		if converted[i] = x; specs[i].DType != dtype {
			converted[i] = x.As(dtype)
		}
	}
	return converted
}
