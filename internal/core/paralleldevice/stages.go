package paralleldevice

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

var transferDef, readDef, identityNDef = backend.Lookup("Transfer"), backend.Lookup("ReadVariable"), backend.Lookup("IdentityN")

// placeInputs is the stage before the handlers. In x.Mul(w), with x parallel and w on one CPU, it
// copies w to every component by a Transfer op, whose gradient rule adds up the copies' gradients.
// A call on uneven tensors becomes a call for each component, so rules and kernels meet only true shapes.
func placeInputs(c *eager.Call) {
	def := c.Op.Def()
	switch {
	case def == packDef:
		device := c.ParallelDevice()
		for i, component := range device.Components() {
			if c.Inputs[i].Device() == device {
				panic(status.Errorf(status.InvalidArgument, "Pack", "component %d is itself a tensor of %s; use Unpack, or copy it off with To", i, device.Name()))
			}
			bring(c, i, component)
		}
	case def == unpackDef:
		bring(c, 0, c.ParallelDevice())
	case def == identityNDef || def == readDef:
	case def == transferDef || c.Writes() > 0:
		for _, t := range c.Inputs {
			t.NeedEven(def.Name)
		}
	default:
		if device := deviceOf(c); device != nil {
			c.Device = device
			for i, t := range c.Inputs {
				if _, isLiteral := t.Literal(); !isLiteral && t.Device() != device {
					devices.AllowCopy(def.Name, t.Spec(), t.Device(), device)
					bring(c, i, device)
				}
			}
			if slices.ContainsFunc(c.Inputs, (*eager.Tensor).Uneven) {
				runOnEach(c, device)
				return
			}
		}
	}
	c.Next()
	noteUnevenSymbols(c)
}

// deviceOf returns the parallel device that a call runs on, or nil: that of its
// first such input, whatever the scope says, or else that of the scope.
func deviceOf(c *eager.Call) *devices.Device {
	for _, t := range c.Inputs {
		if t.Device().IsParallel() {
			return t.Device()
		}
	}
	if device := devices.Scoped(c.State.Handlers); device != nil && device.IsParallel() && c.Op.Def().View == nil {
		return device
	}
	return nil
}

// bring replaces an input by its copy on a device, unless it is there.
func bring(c *eager.Call, i int, device *devices.Device) {
	if c.Inputs[i].Device() != device {
		c.Convert(i, transferTo(device))
	}
}

// noteUnevenSymbols gives the uneven outputs of a traced call the shapes of their components.
func noteUnevenSymbols(c *eager.Call) {
	for i, t := range c.Outputs {
		if !t.Uneven() || t.Symbol() == nil {
			continue
		}
		switch c.Op.Def() {
		case packDef:
			t.SetParts(slices.Clone(c.Inputs))
		case unpackDef:
			t.SetParts(c.Inputs[0].Parts("Unpack")[i].Parts("Compile"))
		case identityNDef:
			t.SetParts(c.Inputs[i].Parts("Compile"))
		}
	}
}

// runOnEach makes a call's outputs by running its op on each component.
func runOnEach(c *eager.Call, device *devices.Device) {
	eachComponent(device, c.Inputs,
		func(parts []*eager.Tensor) []*eager.Tensor { return eager.ApplyAll(c.Op, parts...) },
		func(parts []*eager.Tensor) { c.ApplyInstead(packOn(device), parts...) })
}

// Map packs what f gives for the components of some tensors, one of which
// is parallel. Calls of f run at once, each under its component's device. f is no user
// code: its arguments and its result are released.
func Map(f func(parts []*eager.Tensor) *eager.Tensor, inputs ...*eager.Tensor) (result *eager.Tensor) {
	device := inputs[slices.IndexFunc(inputs, func(t *eager.Tensor) bool { return t.Device().IsParallel() })].Device()
	eachComponent(device, inputs,
		func(parts []*eager.Tensor) []*eager.Tensor { return []*eager.Tensor{f(parts)} },
		func(parts []*eager.Tensor) { result = Pack(device, parts) })
	return result
}

// eachComponent calls f for each component, and then pack with the parts of each output in turn.
func eachComponent(device *devices.Device, inputs []*eager.Tensor, f func([]*eager.Tensor) []*eager.Tensor, pack func([]*eager.Tensor)) {
	components := device.Components()
	arguments, results := make([][]*eager.Tensor, len(components)), make([][]*eager.Tensor, len(components))
	arena.Suspend(func() {
		for _, t := range inputs {
			for i, part := range partsOn(device, t) {
				arguments[i] = append(arguments[i], part)
			}
		}
		state := scope.Current()
		devices.Check("", fanOut{components: components, inTurn: state.Tracing() != nil, cancel: state.Task}.run(func(i int, _ backend.Canceller) error {
			devices.On(components[i], func() { results[i] = f(arguments[i]) })
			return nil
		}))
	})
	for j := range results[0] {
		parts := make([]*eager.Tensor, len(components))
		for i := range parts {
			parts[i] = results[i][j]
		}
		pack(parts)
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
}

// partsOn returns what each component of a parallel device takes for an input.
func partsOn(device *devices.Device, t *eager.Tensor) (parts []*eager.Tensor) {
	if bits, isLiteral := t.Literal(); isLiteral {
		for _, component := range device.Components() {
			parts = append(parts, eager.NewLiteral(component, t.Spec().DType, bits))
		}
		return parts
	}
	if t.Device() != device {
		t = eager.Apply(transferTo(device), t)
		defer t.Release()
	}
	return Unpack(t)
}

// runKernel is the stage before the kernel. It carries out the calls that the backend cannot.
func runKernel(c *eager.Call) {
	switch def := c.Op.Def(); {
	case def == packDef:
		runPack(c, c.Infer()[0])
	case def == unpackDef:
		c.Infer()
		needOn(def.Name, c.Inputs[0], c.ParallelDevice())
		c.Outputs = append(c.Outputs, Components(def.Name, c.Inputs[0])...)
	case def.Kernel != nil && needsGoKernel(c):
		eager.Unhandled(func() { runOnEach(c, c.Placement(0)) })
	default:
		if c.Writes() > 0 {
			prepareUpdate(c)
		}
		c.Next()
	}
}

// needsGoKernel reports whether a registered op runs on a parallel device that has no kernel of its own for it.
func needsGoKernel(c *eager.Call) bool {
	device := c.Placement(0)
	if !device.IsParallel() {
		return false
	}
	c.Infer()
	return !device.Supports(c.Op, lists.Map(c.Inputs, (*eager.Tensor).Spec))
}

// prepareUpdate waits for the components of the variables that a call writes, since one with
// an error in its queue would skip the update that the others make. The writes of one atomic
// update share one wait, which an interrupt may end while nothing has changed.
func prepareUpdate(c *eager.Call) {
	device, task, update := c.Inputs[0].Device(), c.State.Task, c.State.Update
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
		devices.Check(c.Op.Name(), err)
	}
}
