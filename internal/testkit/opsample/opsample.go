// Package opsample holds sample calls of every primitive op, in a file for each
// family of ops. One line, such as
//
//	add("MatMul", values(2, 3), values(3, 4))
//
// has the op tested in every dtype that its shape rule accepts: its gradient rule in
// package rules, its SIMD kernels in package cpu, and each backend by package conformance.
package opsample

import (
	"math/rand/v2"
	"reflect"
	"strconv"

	"github.com/gonabla/gonabla/internal/core/half"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Sample is a call of an op, in a dtype that is yet to be chosen.
type Sample struct {
	name   string
	attrs  []any
	inputs []input
}

// An input has values spread over a range. With no dtype, it takes the chosen one.
type input struct {
	dtype     backend.DType
	low, high float64
	shape     backend.Shape
	diagonal  float64 // added to the diagonal of each matrix
}

var samples = map[string][]Sample{}

// add adds a sample. The arguments are the op's attributes in order, and its inputs.
func add(op string, args ...any) {
	s := Sample{name: op}
	for _, arg := range args {
		if in, ok := arg.(input); ok {
			s.inputs = append(s.inputs, in)
		} else {
			s.attrs = append(s.attrs, arg)
		}
	}
	samples[op] = append(samples[op], s)
}

func values(shape ...int) input                     { return between(-3, 3, shape...) }
func between(low, high float64, shape ...int) input { return input{low: low, high: high, shape: shape} }
func indices(count int, shape ...int) input {
	return between(0, float64(count), shape...).as(backend.Int64)
}

func (in input) as(dtype backend.DType) input {
	in.dtype = dtype
	return in
}

// dominant makes square matrices well conditioned and positive definite.
func (in input) dominant() input {
	in.diagonal = max(in.high, -in.low) * float64(in.shape[len(in.shape)-1]+1)
	return in
}

// For returns the samples of an op.
func For(def *backend.Def) []Sample { return samples[def.Name] }

// A Call is a sample in one dtype.
type Call struct {
	backend.Signature
	// Data holds the elements of each input, as a slice of its dtype's Go type.
	Data []any
}

// With returns the sample in a dtype, and reports whether the op accepts that. The
// same sample gives nearly the same numbers in every float dtype.
func (s Sample) With(dtype backend.DType) (call Call, ok bool) {
	if def := backend.Lookup(s.name); def.Elementwise() != 0 {
		call.Op = def.In(dtype)
	} else {
		call.Op = backend.NewOp(s.name, s.attrs...)
	}
	for i, in := range s.inputs {
		if in.dtype == 0 {
			in.dtype = dtype
		}
		call.In = append(call.In, backend.Spec{DType: in.dtype, Shape: in.shape})
		call.Data = append(call.Data, in.data(uint64(i)))
	}
	infer := func() (err error) {
		defer status.Catch(&err)
		call.Infer()
		return nil
	}
	return call, infer() == nil
}

func (in input) data(seed uint64) any {
	n, random := in.shape.Size(), rand.New(rand.NewPCG(seed, 1))
	data := reflect.ValueOf(in.dtype.MakeSlice(n))
	for i, rank := range random.Perm(n) {
		// Each value has a stretch of the range to itself, so that there are no ties.
		x := in.low + (in.high-in.low)*(float64(rank)+0.1+0.8*random.Float64())/float64(n)
		if last := len(in.shape) - 1; in.diagonal != 0 && i%in.shape[last] == i/in.shape[last]%in.shape[last] {
			x += in.diagonal
		}
		imaginary := 0.2 + random.Float64()
		switch element := data.Index(i); {
		case in.dtype == backend.Float16:
			element.SetUint(uint64(half.Float16(float32(x))))
		case in.dtype == backend.BFloat16:
			element.SetUint(uint64(half.BFloat16(float32(x))))
		case in.dtype == backend.Bool:
			element.SetBool(x > 0)
		case in.dtype == backend.String:
			element.SetString(strconv.Itoa(int(x)))
		case element.CanComplex():
			element.SetComplex(complex(x, imaginary))
		case element.CanUint():
			element.SetUint(uint64(max(x, -x)))
		default:
			element.Set(reflect.ValueOf(x).Convert(element.Type()))
		}
	}
	return data.Interface()
}

// Numbers returns host data of a dtype other than String as complex numbers.
func Numbers(dtype backend.DType, data any) []complex128 {
	v := reflect.ValueOf(data)
	numbers := make([]complex128, v.Len())
	for i := range numbers {
		switch element := v.Index(i); {
		case dtype == backend.Float16:
			numbers[i] = complex(float64(half.FromFloat16(uint16(element.Uint()))), 0)
		case dtype == backend.BFloat16:
			numbers[i] = complex(float64(half.FromBFloat16(uint16(element.Uint()))), 0)
		case dtype == backend.Bool:
			if element.Bool() {
				numbers[i] = 1
			}
		case element.CanComplex():
			numbers[i] = element.Complex()
		default:
			numbers[i] = complex(element.Convert(reflect.TypeFor[float64]()).Float(), 0)
		}
	}
	return numbers
}
