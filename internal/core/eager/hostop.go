package eager

import (
	"sync"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A hostKernel is a Go kernel of this library's own, such as the MPI all-reduce. Unlike a user's, it is
// given the inputs themselves and not copies. It returns new tensors on the device.
type hostKernel func(s *backend.Signature, device *devices.Device, inputs []*Tensor) []*Tensor

var hostKernels sync.Map // by *backend.Def

// RegisterHostOp adds an op that graphs and devices treat as one with a Go kernel.
func RegisterHostOp(def backend.Def, kernel hostKernel) error {
	def.Kernel = func(*backend.Signature, []any, []any) error {
		return status.Errorf(status.Unimplemented, def.Name, "runs only in the process that registered it")
	}
	err := backend.Register(def)
	if err == nil {
		hostKernels.Store(backend.Lookup(def.Name), kernel)
	}
	return err
}

// HasUsersKernel reports whether an op runs a user's Go code, which may read Go variables.
func HasUsersKernel(op backend.Op) bool {
	if op.Def().Kernel == nil {
		return false
	}
	_, isOurs := hostKernels.Load(op.Def())
	return !isOurs
}

// runGoKernel runs a registered op's kernel. That is user code, so it gets copies
// of the inputs, and runs on the calling goroutine with no lock held.
func (c *Call) runGoKernel(device *devices.Device, specs []backend.Spec) {
	op := c.Op.Name()
	device.CountFallback(op)
	if kernel, ok := hostKernels.Load(c.Op.Def()); ok {
		c.Outputs = append(c.Outputs, kernel.(hostKernel)(&c.signature, device, c.Inputs)...)
		return
	}
	var in, out []any
	for _, t := range c.Inputs {
		if t.Device() != device {
			devices.AllowCopy(op, t.Spec(), t.Device(), device)
		}
		in = append(in, t.Read(op, nil))
	}
	for _, spec := range specs {
		devices.Host.NeedRoom(op, spec)
		out = append(out, spec.DType.MakeSlice(spec.Shape.Size()))
	}
	Unhandled(func() { devices.Check(op, c.Op.Def().Kernel(&c.signature, in, out)) })
	for i, spec := range specs {
		c.Outputs = append(c.Outputs, FromHost(op, device, spec, out[i]))
	}
}
