package eager

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// nextParallel is Next for a program that has a parallel device. Before any handler sees
// a call that will run on one, it copies the other inputs there by ops of their own, whose
// gradient adds up the copies'. A call on components that differ in shape becomes a call
// for each, so neither handlers nor gradient rules meet such a shape in a kernel's op.
func (c *Call) nextParallel() {
	def := c.Op.Def()
	switch {
	case def == packDef:
		device := c.namedDevice()
		for i, component := range device.Components() {
			if c.Inputs[i].Device() == device {
				panic(status.Errorf(status.InvalidArgument, "Pack", "component %d is itself a tensor of %s; use Unpack, or copy it off with To", i, device.Name()))
			}
			c.bring(i, component)
		}
	case def == unpackDef:
		c.bring(0, c.namedDevice())
	case def == identityNDef || def == readOp.Def():
	case def == transferDef || c.writes > 0:
		for _, t := range c.Inputs {
			t.NeedEven(def.Name)
		}
	default:
		if device := c.parallelPlacement(); device != nil {
			c.Device = device
			for i, t := range c.Inputs {
				if _, isLiteral := t.Literal(); !isLiteral && t.Device() != device {
					allowCopy(def.Name, t, device)
					c.bring(i, device)
				}
			}
			if slices.ContainsFunc(c.Inputs, (*Tensor).Uneven) {
				c.Outputs = append(c.Outputs, eachComponent(device, c.Inputs, c.claimed, func(parts []*Tensor) []*Tensor { return ApplyAll(c.Op, parts...) })...)
				return
			}
		}
	}
	c.Next()
	c.noteUnevenSymbols()
}

// parallelPlacement returns the parallel device that the call runs on, or nil: that
// of its first such input, whatever the scope says, or else that of the scope.
func (c *Call) parallelPlacement() *Device {
	for _, t := range c.Inputs {
		if t.Device().IsParallel() {
			return t.Device()
		}
	}
	for _, h := range slices.Backward(c.state.Handlers) {
		if device := ScopeDevice(h); device != nil {
			if device.IsParallel() && c.Op.Def().View == nil {
				return device
			}
			break
		}
	}
	return nil
}

// bring replaces an input by its copy on a device, unless it is there.
func (c *Call) bring(i int, device *Device) {
	if c.Inputs[i].Device() != device {
		c.Inputs[i] = dispatchOne(transferTo(device), true, c.Inputs[i])
		c.snapshots = append(c.snapshots, c.Inputs[i])
	}
}

// noteUnevenSymbols gives the uneven outputs of a traced call the shapes of their components.
func (c *Call) noteUnevenSymbols() {
	for i, t := range c.Outputs {
		if !t.Uneven() || t.Symbol() == nil {
			continue
		}
		switch c.Op.Def() {
		case packDef:
			t.storage.buffer.(*symbol).parts = slices.Clone(c.Inputs)
		case unpackDef:
			t.TakeComponentShapes(c.Inputs[0].unevenParts("Unpack")[i])
		case identityNDef:
			t.TakeComponentShapes(c.Inputs[i])
		}
	}
}

// EachComponent packs what f gives for the components of some tensors, one of which
// is parallel. Calls of f run at once, each under its component's device. f is no user
// code: its arguments and its result are released.
func EachComponent(f func(parts []*Tensor) *Tensor, inputs ...*Tensor) *Tensor {
	device := inputs[slices.IndexFunc(inputs, func(t *Tensor) bool { return t.Device().IsParallel() })].Device()
	return eachComponent(device, inputs, false, func(parts []*Tensor) []*Tensor { return []*Tensor{f(parts)} })[0]
}

func eachComponent(device *Device, inputs []*Tensor, claimed bool, f func([]*Tensor) []*Tensor) (outputs []*Tensor) {
	components := device.Components()
	arguments, results := make([][]*Tensor, len(components)), make([][]*Tensor, len(components))
	Unowned(func() {
		for _, t := range inputs {
			for i, part := range partsOn(device, t) {
				arguments[i] = append(arguments[i], part)
			}
		}
		state := scope.Current()
		check("", fanOut{devices: components, inTurn: state.Tracing() != nil, cancel: state.Task}.run(func(i int, _ backend.Canceller) error {
			OnDevice(components[i], func() { results[i] = f(arguments[i]) })
			return nil
		}))
	})
	for j := range results[0] {
		parts := make([]*Tensor, len(components))
		for i := range parts {
			parts[i] = results[i][j]
		}
		outputs = append(outputs, pack(device, parts, claimed))
	}
	for i, own := range arguments {
		for _, t := range results[i] {
			if !slices.Contains(own, t) {
				t.Release()
			}
		}
		for _, t := range own {
			t.Release()
		}
	}
	return outputs
}

// partsOn returns what each component of a parallel device takes for an input.
func partsOn(device *Device, t *Tensor) (parts []*Tensor) {
	if bits, isLiteral := t.Literal(); isLiteral {
		for _, component := range device.Components() {
			parts = append(parts, NewLiteral(component, t.spec.DType, bits))
		}
		return parts
	}
	if t.Device() != device {
		t = Apply(transferTo(device), t)
		defer t.Release()
	}
	return Unpack(t)
}

// runParallel carries out the calls of a parallel device that its backend does not, and reports whether this is one.
func (c *Call) runParallel(specs []backend.Spec) bool {
	switch def := c.Op.Def(); {
	case def == packDef:
		c.runPack(specs[0])
	case def == unpackDef:
		needOn(def.Name, c.Inputs[0], c.namedDevice())
		c.Outputs = append(c.Outputs, c.Inputs[0].Components(def.Name)...)
	case def.Kernel != nil && c.placement().IsParallel() && !c.placement().Supports(c.Op, c.signature.In):
		Unhandled(func() {
			c.Outputs = append(c.Outputs, eachComponent(c.placement(), c.Inputs, true, func(parts []*Tensor) []*Tensor { return ApplyAll(c.Op, parts...) })...)
		})
	default:
		if c.writes > 0 {
			c.prepareUpdate()
		}
		return false
	}
	return true
}

// prepareUpdate waits for the components of the variables that a call writes, since one with
// a late error would skip the update that the others make. The writes of one atomic
// update share one wait, which an interrupt may end while nothing has changed.
func (c *Call) prepareUpdate() {
	device, task, update := c.Inputs[0].Device(), c.state.Task, c.state.Update
	waits := device.IsParallel()
	if update != nil {
		if !update.Begun {
			task, update.Begun = update.Task, true
		}
		if waits = waits && !slices.Contains(update.Ready, any(device)); waits {
			update.Ready = append(update.Ready, device)
		}
	}
	if waits {
		err := device.Sync(task)
		if task.Cancelled() {
			scope.Exit()
		}
		check(c.Op.Name(), err)
	}
}
