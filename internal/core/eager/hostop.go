package eager

import (
	"sync"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A HostKernel is a registered op's kernel that is no user code, and so is given the
// inputs themselves and not copies. It returns new tensors on the device.
type HostKernel func(s *backend.Signature, device *Device, inputs []*Tensor) []*Tensor

var hostKernels sync.Map // by *backend.Def

// RegisterHostOp adds an op that graphs and devices treat as one with a Go kernel.
func RegisterHostOp(def backend.Def, kernel HostKernel) error {
	def.Kernel = func(*backend.Signature, []any, []any) error {
		return status.Errorf(status.Unimplemented, def.Name, "runs only in the process that registered it")
	}
	err := backend.Register(def)
	if err == nil {
		hostKernels.Store(backend.Lookup(def.Name), kernel)
	}
	return err
}

// ReadInto is Read into a slice that the caller has, for a tensor that is not parallel.
func (t *Tensor) ReadInto(op string, data any) {
	state := scope.Current()
	t = t.value(op, state)
	if v := t.guard(); v != nil {
		v.mu.RLock()
		defer v.mu.RUnlock()
	}
	device, view := t.Device(), t.view()
	if isLiteral(view.Buffer) {
		device = Host
	}
	check(op, device.Read(data, view, state.Task))
}
