package eager

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A packed variable stands for one variable on each of several devices. Dispatch
// puts the right one in its place, so no handler and no backend ever meets it.

var (
	compositeDevice = &Device{Backend: composite{}}
	// packedUsed spares programs that have no packed variable the search for one.
	packedUsed atomic.Bool
)

// PackVariables returns the packed variable of others that are alike, but on different devices.
func PackVariables(op string, variables []*Tensor) *Tensor {
	refuse := func(format string, args ...any) { panic(status.Errorf(status.InvalidArgument, op, format, args...)) }
	if len(variables) == 0 {
		refuse("needs at least one variable")
	}
	for i, v := range variables {
		switch first := variables[0].spec; {
		case v.variable == nil:
			panic(notVariable(op, v))
		case v.Device() == compositeDevice || v.Device().IsParallel():
			refuse("variable %d is on %s, which is itself several devices", i, v.Device().Name())
		case v.spec.DType != first.DType || !v.spec.Shape.Equal(first.Shape):
			refuse("%v and %v must have the same dtype and shape", first, v.spec)
		case componentOn(variables[:i], v.Device()) != nil:
			refuse("two of the variables are on %s", v.Device().Name())
		}
	}
	packedUsed.Store(true)
	packed := adoptAsVariable(New(compositeDevice, variables[0].spec, nil))
	packed.variable.packed = slices.Clone(variables)
	return packed
}

// Packed returns the variables that a packed one stands for, which must not be modified, and nil for any other tensor.
func (t *Tensor) Packed() []*Tensor {
	if t == nil || t.variable == nil {
		return nil
	}
	return t.variable.packed
}

// HasComponents reports whether the tensor is parallel or packed, and so is shown by its Components.
func (t *Tensor) HasComponents() bool { return t.Device().IsParallel() || t.Packed() != nil }

func componentOn(variables []*Tensor, device *Device) *Tensor {
	if i := slices.IndexFunc(variables, func(v *Tensor) bool { return v.Device() == device }); i >= 0 {
		return variables[i]
	}
	return nil
}

// Unpacked returns the variable that a packed one stands for on the default device, and any other tensor itself.
func (t *Tensor) Unpacked(op string) *Tensor {
	if t.Packed() == nil {
		return t
	}
	return t.component(op, DefaultDevice())
}

func (t *Tensor) component(op string, device *Device) *Tensor {
	v := componentOn(t.Packed(), device)
	if v == nil {
		var names []string
		for _, v := range t.Packed() {
			names = append(names, v.Device().Name())
		}
		panic(status.Errorf(status.InvalidArgument, op, "a packed variable has no component on %s; use it under OnDevice with one of %v", device.Name(), names))
	}
	return v
}

// unpackInputs returns an op's inputs with the components on its device in place of packed variables.
func unpackInputs(op backend.Op, inputs []*Tensor, state *scope.State) []*Tensor {
	isComposite := func(t *Tensor) bool { return t != nil && t.Device() == compositeDevice }
	if !slices.ContainsFunc(inputs, isComposite) {
		return inputs
	}
	device := DefaultDevice()
	scoped := slices.ContainsFunc(state.Handlers, func(h scope.Handler) bool { return ScopeDevice(h) != nil })
	if i := slices.IndexFunc(inputs, func(t *Tensor) bool { return t != nil && !isComposite(t) && t.Device() != Host }); i >= 0 && !scoped {
		device = inputs[i].Device()
	}
	if op.Def() == transferDef {
		if to := Open("To", op.Attr("device").(string)); componentOn(inputs[0].Packed(), to) != nil {
			device = to
		}
	}
	inputs = slices.Clone(inputs)
	for i, t := range inputs {
		if t.Packed() != nil {
			inputs[i] = t.component(op.Name(), device)
		} else if isComposite(t) { // a number that was made to go with one
			bits, _ := t.Literal()
			inputs[i] = NewLiteral(device, t.spec.DType, bits)
		}
	}
	return inputs
}

// composite is the backend of packed variables, and holds nothing.
type composite struct{}

func errComposite() error {
	return status.Errorf(status.InvalidArgument, "", "this cannot take a packed variable; use one of the variables that it packs")
}

func (composite) Name() string                                     { return "COMPOSITE:0" }
func (composite) Alloc(backend.DType, int) (backend.Buffer, error) { return nil, errComposite() }
func (composite) Free(backend.Buffer)                              {}
func (composite) Write(backend.View, any) error                    { return errComposite() }
func (composite) Read(any, backend.View, backend.Canceller) error  { return errComposite() }
func (composite) Supports(backend.Op, []backend.Spec) bool         { return true }
func (composite) Run(*backend.Launch) error                        { return errComposite() }
func (composite) Sync(backend.Canceller) error                     { return nil }
