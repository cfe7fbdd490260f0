// Package ops opens the table of primitive ops to users: it lists them, runs them
// by name, and adds new ones with a kernel in Go.
//
// Primitives are stricter than the methods of a tensor: axes are never negative,
// and few of them promote dtypes.
package ops

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Attrs holds values of an op's attributes by name. A value is a bool, int,
// float64, string, []int, []float64 or DType.
type Attrs map[string]any

// A Spec is the dtype and the shape of a tensor.
type Spec = backend.Spec

// Variadic, as a number of inputs, means that the op's shape rule checks it.
const Variadic = backend.Variadic

// Info describes an op.
type Info struct {
	Name string
	// Inputs is the number of inputs, or Variadic.
	Inputs int
	// Attrs holds each attribute with its default, which fixes its type.
	Attrs Attrs
	// Stateful means that the op updates variables.
	Stateful bool
}

// String returns the op as "Sum(1 input; axes=[] keep=false)".
func (i Info) String() string {
	text := fmt.Sprintf("%s(%d inputs", i.Name, i.Inputs)
	switch i.Inputs {
	case Variadic:
		text = i.Name + "(inputs..."
	case 1:
		text = strings.TrimSuffix(text, "s")
	}
	if len(i.Attrs) > 0 {
		text += ";"
	}
	for _, name := range slices.Sorted(maps.Keys(i.Attrs)) {
		text += fmt.Sprintf(" %s=%v", name, i.Attrs[name])
	}
	return text + ")"
}

// List returns the names of all ops, sorted.
func List() []string {
	return lists.Map(backend.Defs(), func(def *backend.Def) string { return def.Name })
}

// Describe returns an op's inputs and attributes, or an error with the code NotFound.
func Describe(name string) (info Info, err error) {
	defer status.Catch(&err)
	op := backend.NewOp(name)
	return Info{Name: name, Inputs: op.Def().Inputs, Attrs: attrsOf(op), Stateful: op.Def().Writes != nil}, nil
}

// Run runs an op by name, and returns its outputs. Attributes that are left out
// take their defaults, except that the dtype of an elementwise op is its inputs'.
// Tapes record it like any other op. Misuse panics with a *status.Error.
func Run(name string, attrs Attrs, inputs ...*tensor.Tensor) []*tensor.Tensor {
	raw.Need(name, inputs...)
	specs := make([]Spec, len(inputs))
	for i, x := range inputs {
		specs[i] = Spec{DType: x.DType(), Shape: raw.Shape(x)}
	}
	s := signature(name, attrs, specs)
	return raw.ApplyAll(s.Op, inputs...)
}

// CanRun returns nil if a device can run an op on such inputs by itself. The code
// is NotFound for an unknown op or device, or if the op would be handed to the CPU,
// and InvalidArgument if no device accepts the attributes or the inputs.
func CanRun(name string, device tensor.Device, attrs Attrs, inputs ...Spec) (err error) {
	defer status.Catch(&err)
	if s := signature(name, attrs, inputs); !hasKernel(devices.Open(name, string(device)), s.Op, s.In) {
		return status.Errorf(status.NotFound, name, "%s has no kernel for %v; the CPU would run it", device, inputs)
	}
	return nil
}

// hasKernel reports whether a device runs an op by itself, with no CPU fallback.
func hasKernel(d *devices.Device, op backend.Op, in []backend.Spec) bool {
	def := op.Def()
	needsNone := def.View != nil || slices.Contains([]string{"ReadVariable", "Transfer", "IdentityN", "Pack", "Unpack"}, def.Name)
	return needsNone || def.Kernel != nil && d.IsCPU() || d.Supports(op, in)
}

// Kernels returns the devices that are present and can run an op on such inputs
// by themselves. It is empty for an unknown op.
func Kernels(name string, attrs Attrs, inputs ...Spec) []tensor.Device {
	return slices.DeleteFunc(tensor.Devices(), func(d tensor.Device) bool { return CanRun(name, d, attrs, inputs...) != nil })
}

// signature returns a call that has passed its op's shape rule.
func signature(name string, attrs Attrs, inputs []Spec) *backend.Signature {
	defaults := backend.NewOp(name)
	def := defaults.Def()
	for _, attr := range slices.Sorted(maps.Keys(attrs)) {
		if defaults.Attr(attr) == nil {
			raw.Failf(name, "has no attribute %q; it has %v", attr, slices.Sorted(maps.Keys(attrsOf(defaults))))
		}
	}
	for _, spec := range inputs {
		if !dims.AnyOpen(spec.Shape...) {
			raw.CheckSpec(name, spec)
		}
	}
	var values []any
	for _, attr := range def.Attrs {
		value, given := attrs[attr.Name]
		if !given {
			value = attr.Default
			if def.Elementwise() != 0 && len(inputs) == def.Inputs {
				value = operandDType(name, inputs)
			}
		}
		if whole, ok := value.(int); ok && reflect.TypeOf(attr.Default).Kind() == reflect.Float64 {
			value = float64(whole)
		}
		values = append(values, raw.CloneAttr(value))
	}
	s := &backend.Signature{Op: backend.NewOp(name, values...), In: inputs}
	s.AllowOpen = true // dispatch checks the call again
	s.Infer()
	return s
}

func operandDType(name string, inputs []Spec) tensor.DType {
	if name == "Where" {
		inputs = inputs[1:]
	}
	return backend.CommonDType(name, inputs...)
}

func attrsOf(op backend.Op) Attrs {
	attrs := Attrs{}
	for _, attr := range op.Def().Attrs {
		attrs[attr.Name] = raw.CloneAttr(op.Attr(attr.Name))
	}
	return attrs
}
