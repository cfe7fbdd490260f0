package ops

import (
	"maps"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Def defines a new op.
type Def struct {
	Name string
	// Inputs is the number of inputs, or Variadic.
	Inputs int
	// Attrs holds each attribute with its default, which fixes its type.
	Attrs Attrs
	// DTypes lists the dtypes that an input may have. If it is empty, any will do.
	DTypes []tensor.DType
	// Shape is the shape rule. It returns the specs of the outputs, or rejects the call.
	Shape func(in []Spec, attrs Attrs) ([]Spec, error)
	// Kernel fills the outputs, which begin as zeros. The inputs are copies.
	Kernel func(in, out []Array, attrs Attrs) error
}

// An Array is a tensor as a kernel sees it.
type Array struct {
	Spec
	// Data holds the elements, row-major, as a slice of the dtype's Go type: a
	// []float32 for Float32. A 16-bit float is its bits, in a []uint16.
	Data any
}

// LikeFirst is the shape rule of an op whose one output has the dtype and the
// shape of its first input.
func LikeFirst(in []Spec, _ Attrs) ([]Spec, error) {
	if len(in) == 0 {
		return nil, status.Errorf(status.InvalidArgument, "", "needs an input to take its shape from")
	}
	return in[:1], nil
}

// Register adds an op, for [Run] to call on any device. gradients.Register gives
// it a gradient. A name that is taken is an error with the code AlreadyExists,
// except that a cell may replace an op that a cell registered. The new op has no
// gradient until it is given one again.
func Register(def Def) error {
	if def.Shape == nil || def.Kernel == nil {
		return status.Errorf(status.InvalidArgument, "Register", "op %q needs both a Shape rule and a Kernel", def.Name)
	}
	def.DTypes = slices.Clone(def.DTypes)
	row := backend.Def{Name: def.Name, Inputs: def.Inputs, Rule: def.infer, Kernel: def.run}
	for _, name := range slices.Sorted(maps.Keys(def.Attrs)) {
		row.Attrs = append(row.Attrs, backend.Attr{Name: name, Default: raw.CloneAttr(def.Attrs[name])})
	}
	return backend.Register(row)
}

func (def Def) infer(s *backend.Signature) {
	in := make([]Spec, len(s.In))
	for i, spec := range s.In {
		if len(def.DTypes) > 0 && !slices.Contains(def.DTypes, spec.DType) {
			s.Failf("input %d is %v, but must be one of %v; convert with As", i, spec.DType, def.DTypes)
		}
		in[i] = cloneSpec(spec)
	}
	out, err := def.Shape(in, attrsOf(s.Op))
	if err != nil {
		s.Failf("%w", err)
	}
	for _, spec := range out {
		s.Output(spec.DType, slices.Clone(spec.Shape))
	}
}

func (def Def) run(s *backend.Signature, in, out []any) error {
	results := arrays(s.Out, out)
	err := def.Kernel(arrays(s.In, in), results, attrsOf(s.Op))
	for i := range out { // the kernel may have put slices of its own there
		out[i] = results[i].Data
	}
	return err
}

func arrays(specs []Spec, data []any) []Array {
	list := make([]Array, len(specs))
	for i, spec := range specs {
		list[i] = Array{cloneSpec(spec), data[i]}
	}
	return list
}

// cloneSpec keeps user code from the shapes that tensors share.
func cloneSpec(spec Spec) Spec { return Spec{DType: spec.DType, Shape: slices.Clone(spec.Shape)} }
