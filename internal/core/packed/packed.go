// Package packed has the packed variables of cluster.PackVariables. Each stands for one variable
// on each of several devices. The first stage of dispatch puts the right one in its place, so no
// handler and no backend ever meets a packed variable.
package packed

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

var (
	compositeDevice = devices.New(composite{})
	enableStage     sync.Once
)

// New returns the packed variable of others that are alike, but on different devices.
func New(op string, variables []*eager.Tensor) *eager.Tensor {
	refuse := func(format string, args ...any) { panic(status.Errorf(status.InvalidArgument, op, format, args...)) }
	if len(variables) == 0 {
		refuse("needs at least one variable")
	}
	for i, v := range variables {
		switch first := variables[0].Spec(); {
		case v.Variable() == nil:
			panic(eager.NotVariableError(op, v))
		case v.Device() == compositeDevice || v.Device().IsParallel():
			refuse("variable %d is on %s, which is itself several devices", i, v.Device().Name())
		case v.Spec().DType != first.DType || !v.Spec().Shape.Equal(first.Shape):
			refuse("%v and %v must have the same dtype and shape", first, v.Spec())
		case components(variables[:i]).on(v.Device()) != nil:
			refuse("two of the variables are on %s", v.Device().Name())
		}
	}
	enableStage.Do(func() { eager.PackedVariables.Enable(pickComponents, nil) })
	t := eager.New(compositeDevice, backend.View{Spec: variables[0].Spec()}).AsVariable()
	t.Variable().Proxy = components(slices.Clone(variables))
	return t
}

// Components returns the variables that a packed one stands for, which must not be modified, and nil for any other tensor.
func Components(t *eager.Tensor) []*eager.Tensor {
	if t == nil || t.Variable() == nil {
		return nil
	}
	variables, _ := t.Variable().Proxy.(components)
	return variables
}

// Resolve returns the variable that a packed one stands for on the default device, and any other tensor itself.
func Resolve(op string, t *eager.Tensor) *eager.Tensor {
	if variables := Components(t); variables != nil {
		return components(variables).Target(op)
	}
	return t
}

// components is the Proxy of a packed variable.
type components []*eager.Tensor

func (vs components) Target(op string) *eager.Tensor { return vs.need(op, devices.Default()) }

func (vs components) on(device *devices.Device) *eager.Tensor {
	if i := slices.IndexFunc(vs, func(v *eager.Tensor) bool { return v.Device() == device }); i >= 0 {
		return vs[i]
	}
	return nil
}

func (vs components) need(op string, device *devices.Device) *eager.Tensor {
	v := vs.on(device)
	if v == nil {
		var names []string
		for _, v := range vs {
			names = append(names, v.Device().Name())
		}
		panic(status.Errorf(status.InvalidArgument, op, "a packed variable has no component on %s; use it under OnDevice with one of %v", device.Name(), names))
	}
	return v
}

func isComposite(t *eager.Tensor) bool { return t.Device() == compositeDevice }

// pickComponents is the dispatch stage.
func pickComponents(c *eager.Call) {
	if slices.ContainsFunc(c.Inputs, isComposite) {
		device := deviceOf(c)
		for i, t := range c.Inputs {
			if variables := Components(t); variables != nil {
				c.Inputs[i] = components(variables).need(c.Op.Name(), device)
			} else if isComposite(t) { // the 2 of v.Mul(2), which was made on v's device
				bits, _ := t.Literal()
				c.Inputs[i] = eager.NewLiteral(device, t.Spec().DType, bits)
			}
		}
	}
	c.Next()
}

// deviceOf returns the device whose components a call uses.
func deviceOf(c *eager.Call) *devices.Device {
	if c.Op.Name() == "Transfer" {
		if to := c.Placement(0); components(Components(c.Inputs[0])).on(to) != nil {
			return to
		}
	}
	i := slices.IndexFunc(c.Inputs, func(t *eager.Tensor) bool { return !isComposite(t) && t.Device() != devices.Host })
	if i >= 0 && devices.Scoped(c.State.Handlers) == nil {
		return c.Inputs[i].Device()
	}
	return devices.Default()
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
