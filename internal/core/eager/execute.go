package eager

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// carryOut is execute without the profiler.
func (c *Call) carryOut() {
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
	if parallelUsed.Load() && c.runParallel(specs) {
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
			in.Retain()
			c.Outputs = append(c.Outputs, &Tensor{spec: view.Spec, strides: view.Strides, offset: view.Offset, storage: in.storage})
			return
		}
	}
	for i, t := range c.Inputs {
		if v := t.guard(); v != nil {
			c.locks = append(c.locks, lock{v, i < c.writes})
		}
	}
	if len(c.locks) > 0 {
		c.lock()
		defer c.unlock()
	}
	switch {
	case def.View != nil:
		device := c.Inputs[0].Device()
		view, _ := def.View(c.Op, device.clone(def.Name, c.Inputs[0].view()), specs[0].Shape)
		t := New(device, view.Spec, view.Buffer)
		t.strides, t.offset = view.Strides, view.Offset
		c.Outputs = append(c.Outputs, t)
	case def == transferDef:
		in, device := c.Inputs[0], Open("To", c.Op.Attr("device").(string))
		c.Outputs = append(c.Outputs, New(device, in.spec, device.fetch("To", in.Device(), in.view()).Buffer))
	default:
		c.runKernel(specs)
	}
}

// placement returns where the call runs: beside the variables that it writes,
// where a handler put it, or beside its first input that is not on the host.
func (c *Call) placement() *Device {
	switch {
	case c.writes > 0:
		return c.Inputs[0].Device()
	case c.Device != nil:
		return c.Device
	case len(c.Inputs) == 0:
		return DefaultDevice()
	}
	for _, t := range c.Inputs {
		if device := t.Device(); device != Host {
			return device
		}
	}
	return Host
}

func (c *Call) runKernel(specs []backend.Spec) {
	def, device, l := c.Op.Def(), c.placement(), &c.launch
	l.Op, l.In, l.Out, l.Cancel = c.Op, l.In[:0], l.Out[:0], c.state.Task
	if c.writes > 0 {
		l.Cancel = (*scope.Task)(nil)
	}
	for _, t := range c.Inputs[:c.writes] {
		if t.Device() != device {
			panic(status.Errorf(status.InvalidArgument, def.Name, "cannot update variables on both %s and %s", device.Name(), t.Device().Name()))
		}
		t.detachSnapshots(def.Name)
		if c.KeepOverwritten {
			c.Overwritten = append(c.Overwritten, New(device, t.spec, device.clone(def.Name, t.view()).Buffer))
		}
	}
	var copies []backend.Buffer
	for _, t := range c.Inputs {
		view := t.view()
		if isLiteral(view.Buffer) {
			if def.Elementwise() == 0 && def != fusedDef {
				view = device.clone(def.Name, view)
				copies = append(copies, view.Buffer)
			}
		} else if t.Device() != device {
			allowCopy(def.Name, t, device)
			view = device.fetch(def.Name, t.Device(), view)
			copies = append(copies, view.Buffer)
		}
		l.In = append(l.In, view)
	}
	for _, spec := range specs {
		l.Out = append(l.Out, device.alloc(def.Name, spec))
	}
	if device == Host || device.Supports(c.Op, c.signature.In) {
		check(def.Name, device.Run(l))
	} else {
		RunOnHost(device, l, c.writes)
	}
	for _, buffer := range copies {
		device.Free(buffer)
	}
	for i := range l.Out {
		c.Outputs = append(c.Outputs, New(device, specs[i], l.Out[i].Buffer))
	}
}

// RunOnHost runs a launch on the CPU for a device that has no kernel for it.
func RunOnHost(device *Device, l *backend.Launch, writes int) {
	op, host := l.Op.Name(), backend.Launch{Op: l.Op, Cancel: l.Cancel}
	device.countDetour(op)
	for _, view := range l.In {
		host.In = append(host.In, Host.fetch(op, device, view))
	}
	for _, view := range l.Out {
		host.Out = append(host.Out, Host.alloc(op, view.Spec))
	}
	results, all := slices.Concat(host.In[:writes], host.Out), slices.Concat(host.In, host.Out)
	check(op, Host.Run(&host))
	for i, dst := range slices.Concat(l.In[:writes], l.Out) {
		copying(Host, device, dst.Spec, func() {
			data := dst.DType.MakeSlice(dst.Shape.Size())
			check(op, Host.Read(data, results[i], l.Cancel))
			check(op, device.Write(dst, data))
		})
	}
	for _, view := range all {
		Host.Free(view.Buffer)
	}
}
