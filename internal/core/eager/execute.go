package eager

import (
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// execute is the last stage. It checks the call by its op's shape rule, and makes the outputs.
func (c *Call) execute() {
	c.Outputs = c.Outputs[:0]
	if c.Device == nil {
		if output := runSmall(c.Op, c.Inputs); output != nil {
			c.Outputs = append(c.Outputs, output)
			return
		}
	}
	specs, def := c.Infer(), c.Op.Def()
	if def == readOp.Def() {
		c.Outputs = append(c.Outputs, c.Inputs[0].snapshot())
		return
	}
	if def == identityNDef {
		for _, in := range c.Inputs {
			c.Outputs = append(c.Outputs, in.Alias())
		}
		return
	}
	if def.Kernel != nil {
		if device := c.placement(); !device.Supports(c.Op, c.signature.In) {
			c.runGoKernel(device, specs)
			return
		}
	}
	if def.View != nil {
		in := c.Inputs[0]
		if view, ok := def.View(c.Op, in.Layout(), specs[0].Shape); ok {
			c.Outputs = append(c.Outputs, in.AliasAs(view))
			return
		}
	}
	for i, t := range c.Inputs {
		if v := t.Owner(); v != nil {
			c.locks = append(c.locks, lock{v, i < c.writes})
		}
	}
	if len(c.locks) > 0 {
		c.locks.acquire()
		defer c.locks.release()
	}
	switch {
	case def.View != nil:
		device := c.Inputs[0].Device()
		view, _ := def.View(c.Op, device.Clone(def.Name, c.Inputs[0].View()), specs[0].Shape)
		c.Outputs = append(c.Outputs, New(device, view))
	case def == transferDef:
		in, device := c.Inputs[0], c.Placement(0)
		c.Outputs = append(c.Outputs, New(device, device.Fetch("To", in.Device(), in.View())))
	default:
		c.runKernel(specs)
	}
}

// Placement returns the device of the call's output i.
func (c *Call) Placement(i int) *devices.Device {
	switch def := c.Op.Def(); {
	case def == packDef:
		return c.ParallelDevice()
	case def == unpackDef:
		return c.ParallelDevice().Components()[i]
	case def == transferDef:
		return devices.Open("To", c.Op.Attr("device").(string))
	case def.View != nil || def == readOp.Def() || def == identityNDef && i < len(c.Inputs):
		return c.Inputs[i].Device()
	}
	return c.placement()
}

// ParallelDevice opens the device that a Pack or an Unpack names, and checks its number of components.
func (c *Call) ParallelDevice() *devices.Device {
	op := c.Op.Name()
	device, count := devices.Open(op, c.Op.Attr("device").(string)), len(c.Inputs)
	if c.Op.Def() == unpackDef {
		count = c.Op.Int("count")
	}
	switch want := len(device.Components()); {
	case want == 0:
		panic(status.Errorf(status.InvalidArgument, op, "%s is no parallel device; make one with parallel.Device", device.Name()))
	case want != count:
		panic(status.Errorf(status.InvalidArgument, op, "%s has %d components, not %d", device.Name(), want, count))
	}
	return device
}

// placement returns where the call runs: beside the variables that it writes,
// where a handler put it, or beside its first input that is not on the host.
func (c *Call) placement() *devices.Device {
	switch {
	case c.writes > 0:
		return c.Inputs[0].Device()
	case c.Device != nil:
		return c.Device
	case len(c.Inputs) == 0:
		return devices.Default()
	}
	for _, t := range c.Inputs {
		if device := t.Device(); device != devices.Host {
			return device
		}
	}
	return devices.Host
}

func (c *Call) runKernel(specs []backend.Spec) {
	def, device, l := c.Op.Def(), c.placement(), &c.launch
	l.Op, l.In, l.Out, l.Cancel = c.Op, l.In[:0], l.Out[:0], c.State.Task
	if c.writes > 0 {
		l.Cancel = (*scope.Task)(nil)
	}
	for _, t := range c.Inputs[:c.writes] {
		if t.Device() != device {
			panic(status.Errorf(status.InvalidArgument, def.Name, "cannot update variables on both %s and %s", device.Name(), t.Device().Name()))
		}
		t.detachSnapshots(def.Name)
		if c.KeepOverwritten {
			c.Overwritten = append(c.Overwritten, New(device, device.Clone(def.Name, t.View())))
		}
	}
	var copies []backend.Buffer
	for _, t := range c.Inputs {
		view := t.View()
		if devices.IsLiteral(view.Buffer) {
			if def.Elementwise() == 0 && def != fusedDef {
				view = device.Clone(def.Name, view)
				copies = append(copies, view.Buffer)
			}
		} else if t.Device() != device {
			devices.AllowCopy(def.Name, t.Spec(), t.Device(), device)
			view = device.Fetch(def.Name, t.Device(), view)
			copies = append(copies, view.Buffer)
		}
		l.In = append(l.In, view)
	}
	var strides []int
	if def.Elementwise() != 0 && device == devices.Host && !c.replayed {
		if strides = alignAxes(l, specs[0]); strides == nil {
			l.Out = c.appendDonated(l.Out, specs[0])
		}
	}
	for _, spec := range specs[len(l.Out):] {
		l.Out = append(l.Out, device.NewBuffer(def.Name, spec))
	}
	if strides != nil {
		l.Out[0].Shape = backend.Shape{specs[0].Shape.Size()}
	}
	if device == devices.Host || device.Supports(c.Op, c.signature.In) {
		devices.Check(def.Name, device.Run(l))
	} else {
		devices.FallBack(device, l, c.writes)
	}
	for _, buffer := range copies {
		device.Free(buffer)
	}
	if strides != nil {
		l.Out[0].Shape, l.Out[0].Strides = specs[0].Shape, strides
	}
	for i := range l.Out {
		c.Outputs = append(c.Outputs, New(device, l.Out[i]))
	}
}
