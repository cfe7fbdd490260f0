package eager

import (
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/runtime/backend"
)

// mostProfiledInputs keeps an optimiser's update, with its hundreds, from filling a trace.
const mostProfiledInputs = 6

// execute carries out a call that has passed all its handlers.
func (c *Call) execute() {
	if values := c.inputValues(); values != nil {
		symbols := c.Inputs // which the handlers expect to find again
		defer func() { c.Inputs = symbols }()
		c.Inputs = values
	}
	// A read of a variable copies nothing, and would only crowd a profile.
	if !profile.Active() || c.Op.Def() == readOp.Def() {
		c.carryOut()
		return
	}
	var device *Device
	profile.Measure(func() {
		c.carryOut()
		if device = c.placement(); len(c.Outputs) > 0 {
			device = c.Outputs[0].Device()
		}
		device.Wait(c.Op.Name()) // else queued work would be charged to whoever next reads
	}, func() profile.Op {
		op := device.profiled(c.Op.Name())
		for _, t := range c.Inputs[:min(len(c.Inputs), mostProfiledInputs)] {
			op.Inputs = append(op.Inputs, t.spec)
		}
		for _, t := range c.Outputs {
			if t.storage == &t.own && !t.Uneven() {
				op.Allocated += t.spec.Shape.Size() * t.spec.DType.Size()
			}
		}
		return op
	})
}

// copying runs f, which moves a tensor from one device to another.
func copying(from, to *Device, spec backend.Spec, f func()) {
	if !profile.Active() {
		f()
		return
	}
	profile.Measure(f, func() profile.Op {
		op := to.profiled("copy from " + from.Name())
		op.Inputs = []backend.Spec{spec}
		return op
	})
}

func (d *Device) profiled(name string) profile.Op {
	op := profile.Op{Name: name, Device: d.Name()}
	if counter, ok := d.Backend.(interface{ MemoryStats() alloc.Stats }); ok {
		op.InUse = counter.MemoryStats().InUse
	}
	return op
}
