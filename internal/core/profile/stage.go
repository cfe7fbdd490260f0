package profile

import (
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
)

// mostProfiledInputs keeps an optimiser's update, with its hundreds, from filling a trace.
const mostProfiledInputs = 6

var readDef = backend.Lookup("ReadVariable")

// timeOp is the dispatch stage.
func timeOp(c *eager.Call) {
	if c.Op.Def() == readDef { // which copies nothing, and would only crowd a profile
		c.Next()
		return
	}
	var op Op
	defer measure(&op)()
	c.Next()
	device := c.Placement(0)
	if len(c.Outputs) > 0 {
		device = c.Outputs[0].Device()
	}
	device.Wait(c.Op.Name()) // else queued work would be charged to whoever next reads
	op = opOn(device, c.Op.Name())
	for _, t := range c.Inputs[:min(len(c.Inputs), mostProfiledInputs)] {
		op.Inputs = append(op.Inputs, t.Spec())
	}
	for _, t := range c.Outputs {
		if !t.IsAlias() && !t.Uneven() {
			op.Allocated += t.Spec().Shape.Size() * t.Spec().DType.Size()
		}
	}
}

// TimeCopy is called by package devices, so that a copy between two is listed apart from the op that needed it.
func (*Charge) TimeCopy(from, to *devices.Device, spec backend.Spec) (stop func()) {
	var op Op
	end := measure(&op)
	return func() {
		op = opOn(to, "copy from "+from.Name())
		op.Inputs = []backend.Spec{spec}
		end()
	}
}

func opOn(d *devices.Device, name string) Op {
	op := Op{Name: name, Device: d.Name()}
	if counter, ok := d.Backend.(interface{ MemoryStats() alloc.Stats }); ok {
		op.InUse = counter.MemoryStats().InUse
	}
	return op
}
