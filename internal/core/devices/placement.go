package devices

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

// A Scope is the handler behind tensor.OnDevice. Dispatch gives a call the device of the innermost one.
type Scope struct {
	scope.Lasting
	Device *Device
}

// IsSetting implements [scope.Setting].
func (*Scope) IsSetting() {}

// On runs f with its ops and its new tensors on a device.
func On(device *Device, f func()) { scope.Within(&Scope{Device: device}, f) }

// OfScope returns the device of a handler that is a [Scope], and nil for any other.
func OfScope(h scope.Handler) *Device {
	if s, ok := h.(*Scope); ok {
		return s.Device
	}
	return nil
}

// Scoped returns the device of the innermost [Scope] among the handlers, or nil.
func Scoped(handlers []scope.Handler) *Device {
	for _, h := range slices.Backward(handlers) {
		if device := OfScope(h); device != nil {
			return device
		}
	}
	return nil
}

var processDefault atomic.Pointer[Device]

// Default returns where the calling goroutine's new tensors go.
func Default() *Device {
	if device := Scoped(scope.Current().Handlers); device != nil {
		return device
	}
	if processDefault.Load() == nil {
		device := Host
		if name := os.Getenv("GONABLA_DEVICE"); name != "" {
			device = Open("GONABLA_DEVICE", name)
		}
		processDefault.CompareAndSwap(nil, device)
	}
	return processDefault.Load()
}

// SetDefault sets the default device of the process.
func SetDefault(device *Device) { processDefault.Store(device) }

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

// AllowCopy applies the policy to an input of an op that runs on another device.
func AllowCopy(op string, input backend.Spec, from, to *Device) {
	switch policy := copyPolicy.Load(); {
	case policy == CopySilently, policy == CopyIntegers && input.DType.Is(backend.Integers):
	case policy == CopyWithWarning:
		warning := fmt.Sprintf("warning: %s at %v copies an input from %s to %s", op, scope.Caller(), from.Name(), to.Name())
		if _, given := warned.LoadOrStore(warning, true); !given {
			fmt.Fprintln(os.Stderr, warning)
		}
	default:
		panic(status.Errorf(status.InvalidArgument, op, "runs on %s, but its input %v is on %s, and the copy policy forbids copying it; use To",
			to.Name(), input, from.Name()))
	}
}
