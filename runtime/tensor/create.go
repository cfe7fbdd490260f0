package tensor

import (
	"reflect"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
)

var dtypeOfKind = map[reflect.Kind]DType{
	reflect.Bool: Bool, reflect.String: String,
	reflect.Int: Int64, reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
	reflect.Uint: Uint64, reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
	reflect.Float32: Float32, reflect.Float64: Float64, reflect.Complex64: Complex64, reflect.Complex128: Complex128,
}

// Of returns a tensor with a copy of a Go scalar, or of nested slices or arrays
// of equal lengths. It keeps Go's element type: float64 is Float64, and int is Int64.
func Of(v any) *Tensor {
	if x, ok := v.(*Tensor); ok {
		x.inner("Of")
		return x.value()
	}
	if v == nil {
		failf("Of", "the value is nil")
	}
	const deepest = 254 // a slice type can contain itself
	var shape Shape
	element, first := reflect.TypeOf(v), reflect.ValueOf(v)
	for ; (element.Kind() == reflect.Slice || element.Kind() == reflect.Array) && len(shape) < deepest; element = element.Elem() {
		if first.IsValid() && first.Len() > 0 {
			shape, first = append(shape, first.Len()), first.Index(0)
		} else {
			shape, first = append(shape, 0), reflect.Value{}
		}
	}
	dtype := dtypeOfKind[element.Kind()]
	if dtype == 0 {
		failf("Of", "%T does not hold numbers, bools or strings of one type; to join tensors use Stack", v)
	}
	spec, device := backend.Spec{DType: dtype, Shape: shape}, devices.Default()
	data := reflect.ValueOf(dtype.MakeSlice(0))
	if data.Type() == reflect.TypeOf(v) {
		return (*Tensor)(eager.FromHost("Of", device, spec, v))
	}
	size := 1
	for _, n := range shape { // rows that share memory can stand for more than fits
		size = lengthOf("Of", size, n, 0)
	}
	devices.NeedGoRoom("Of", size, 2*dtype.Size())
	data = reflect.New(data.Type()).Elem()
	flatten(data, reflect.ValueOf(v), shape, 0)
	return (*Tensor)(eager.FromHost("Of", device, spec, data.Interface()))
}

// flatten appends to data the elements of v, which lies at a depth of a value of the shape.
func flatten(data, v reflect.Value, shape Shape, depth int) {
	switch {
	case depth == len(shape):
		data.Grow(1)
		data.SetLen(data.Len() + 1)
		if last := data.Index(data.Len() - 1); v.Kind() == reflect.Int {
			last.SetInt(v.Int())
		} else {
			last.Set(v.Convert(last.Type()))
		}
	case v.Len() != shape[depth]:
		failf("Of", "the slices are ragged: axis %d has lengths %d and %d", depth, shape[depth], v.Len())
	case v.Type() == data.Type():
		data.Set(reflect.AppendSlice(data, v))
	default:
		for i := range v.Len() {
			flatten(data, v.Index(i), shape, depth+1)
		}
	}
}

// Zeros returns a Float32 tensor of zeros.
func Zeros(shape ...int) *Tensor { return full("Zeros", 0.0, shape) }

// Ones returns a Float32 tensor of ones.
func Ones(shape ...int) *Tensor { return full("Ones", 1.0, shape) }

// Full returns a tensor filled with v. A Go float gives Float32, and a Go integer Int64.
func Full(v Operand, shape ...int) *Tensor { return full("Full", v, shape) }

// ZerosLike returns zeros with the shape, dtype and device of x. For strings they are empty.
func ZerosLike(x *Tensor) *Tensor {
	return fullLike("ZerosLike", x, zeroOf(x.dtype("ZerosLike")))
}

// zeroOf returns a zero that leaves a dtype as it is.
func zeroOf(dtype DType) Operand {
	if dtype == String {
		return ""
	}
	return false
}

// FullLike returns a tensor filled with v, with the shape, dtype and device of x.
func FullLike(x *Tensor, v Operand) *Tensor {
	return compose("FullLike", func() *Tensor { return x.filler("FullLike", v).spread("FullLike", x.shape("FullLike")) })
}

// OnesLike returns ones with the shape, dtype and device of x.
func OnesLike(x *Tensor) *Tensor { return fullLike("OnesLike", x, 1) }

func full(op string, v Operand, shape Shape) *Tensor {
	x, ok := v.(*Tensor)
	if !ok {
		s := scalarOf(op, v)
		x = s.tensor(op, s.dtype, devices.Default())
	}
	return x.spread(op, shape)
}

func fullLike(op string, x *Tensor, v Operand) *Tensor {
	if x.uneven() {
		return x.eachComponent(func(x *Tensor) *Tensor { return fullLike(op, x, v) })
	}
	return fullShaped(op, x, v, x.shape(op))
}

// fullShaped returns a Go value in the dtype and on the device of x, stretched to a shape.
func fullShaped(op string, x *Tensor, v Operand, shape Shape) *Tensor {
	return scalarOf(op, v).tensor(op, x.dtype(op), x.inner(op).Device()).spread(op, shape)
}

// filler returns values to put into x, in its dtype. It refuses those that would lose their kind.
func (x *Tensor) filler(op string, operand Operand) *Tensor {
	dtype := x.dtype(op)
	v, isTensor := operand.(*Tensor)
	var from DType
	if isTensor {
		from = v.dtype(op)
	} else {
		from = scalarOf(op, operand).dtype
	}
	if from.Kind() > dtype.Kind() && (isTensor || dtype != Bool || from != Int64) {
		failf(op, "%v cannot take %v values; convert with As", x.inner(op).Spec(), from)
	}
	if isTensor {
		return v.As(dtype)
	}
	return scalarOf(op, operand).tensor(op, dtype, x.inner(op).Device())
}

// arange is Arange on the device of x.
func (x *Tensor) arange(n int) *Tensor { return Arange(n).To(x.Device()) }

// spread returns a dense copy of x, stretched to a shape.
func (x *Tensor) spread(op string, shape Shape) *Tensor {
	return compose(op, func() *Tensor { return apply(backend.Lookup("Cast").In(x.DType()), x.BroadcastTo(shape...)) })
}

// Arange returns the Int64 values 0 to n-1.
func Arange(n int) *Tensor { return apply(backend.NewOp("Arange", n)) }

// Linspace returns n evenly spaced Float32 values, the first being from and the last to.
func Linspace(from, to float64, n int) *Tensor {
	return compose("Linspace", func() *Tensor {
		share := Arange(n).As(Float64).Div(max(1, n-1))
		return share.Mul(to).Add(share.Neg().Add(1).Mul(from)).As(Float32)
	})
}

// Eye returns the Float32 identity matrix with n rows.
func Eye(n int) *Tensor {
	return compose("Eye", func() *Tensor { return Ones().BroadcastTo(n).DiagEmbed(0) })
}
