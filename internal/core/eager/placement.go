package eager

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Setting is a handler that changes how ops are run and holds no other state,
// such as a device scope. Code that is run again later, as a recomputation is,
// is run under the settings that it first had.
type Setting interface {
	scope.Handler
	IsSetting()
}

// A lasting handler is never closed, so that the goroutines started under it keep it.
type lasting struct{}

func (lasting) Close()       {}
func (lasting) Closed() bool { return false }

type deviceScope struct {
	lasting
	device *Device
}

func (*deviceScope) IsSetting()        {}
func (s *deviceScope) Device() *Device { return s.device }

func (s *deviceScope) Intercept(c *Call) {
	if c.Device == nil {
		c.Device = s.device
	}
	c.Next()
}

// OnDevice runs f with its ops and its new tensors on a device.
func OnDevice(device *Device, f func()) { within(&deviceScope{device: device}, f) }

// within runs f under one more handler, which is a lasting one.
func within(h scope.Handler, f func()) {
	scope.Push(h)
	defer func() { // a tape that f left open stays open
		state := *scope.Current()
		state.Handlers = slices.DeleteFunc(slices.Clone(state.Handlers), func(other scope.Handler) bool { return other == h })
		scope.Set(state)
	}()
	f()
}

// The policies for an input that is not on its op's device.
const (
	CopySilently = iota
	CopyWithWarning
	CopyIntegers
	CopyNever
)

var (
	copyPolicy atomic.Int32
	warned     sync.Map // the warnings that have been given
)

// SetCopyPolicy sets the policy of the process.
func SetCopyPolicy(policy int) {
	copyPolicy.Store(int32(policy))
	warned.Clear()
}

// CopiesSilently reports whether that is the policy.
func CopiesSilently() bool { return copyPolicy.Load() == CopySilently }

// allowCopy applies the policy to an input of an op that runs on another device.
func allowCopy(op string, input *Tensor, to *Device) {
	switch policy := copyPolicy.Load(); {
	case policy == CopySilently, policy == CopyIntegers && input.spec.DType.Is(backend.Integers):
	case policy == CopyWithWarning:
		warning := fmt.Sprintf("warning: %s at %v copies an input from %s to %s", op, scope.Caller(), input.Device().Name(), to.Name())
		if _, given := warned.LoadOrStore(warning, true); !given {
			fmt.Fprintln(os.Stderr, warning)
		}
	default:
		panic(status.Errorf(status.InvalidArgument, op, "runs on %s, but its input %v is on %s, and the copy policy forbids copying it; use To",
			to.Name(), input.spec, input.Device().Name()))
	}
}

// runGoKernel runs a registered op's kernel. That is user code, so it gets copies
// of the inputs, and runs on the calling goroutine with no lock held.
func (c *Call) runGoKernel(device *Device, specs []backend.Spec) {
	op := c.Op.Name()
	device.countDetour(op)
	if kernel, ok := hostKernels.Load(c.Op.Def()); ok {
		c.Outputs = append(c.Outputs, kernel.(HostKernel)(&c.signature, device, c.Inputs)...)
		return
	}
	var in, out []any
	for _, t := range c.Inputs {
		if t.Device() != device {
			allowCopy(op, t, device)
		}
		in = append(in, t.Read(op, nil))
	}
	for _, spec := range specs {
		Host.NeedRoom(op, spec)
		out = append(out, spec.DType.MakeSlice(spec.Shape.Size()))
	}
	Unhandled(func() { check(op, c.Op.Def().Kernel(&c.signature, in, out)) })
	for i, spec := range specs {
		c.Outputs = append(c.Outputs, FromHost(op, device, spec, out[i]))
	}
}
