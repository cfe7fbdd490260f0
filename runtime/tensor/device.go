package tensor

import (
	"cmp"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/scope"
)

// A Device names where tensors are kept and computed, such as "CPU:0" or "GPU:0".
// CPU:1 to CPU:63 are there on request. They share the host's cores and memory,
// and serve to try out code that is written for several devices.
type Device string

// Devices lists the devices that are present, the CPU first.
func Devices() []Device {
	return lists.Map(devices.Names(), func(name string) Device { return Device(name) })
}

// SetDevice chooses where new tensors go. The default is CPU:0, or what the
// environment variable GONABLA_DEVICE names. "auto" is the best device present.
func SetDevice(d Device) { devices.SetDefault(devices.Open("SetDevice", string(d))) }

// OnDevice runs f with its ops and its new tensors on a device, wherever the inputs
// are. Views and variables stay with their memory. It holds for the calling
// goroutine and for those that f starts.
func OnDevice(d Device, f func()) {
	if f == nil {
		failf("OnDevice", "the function is nil")
	}
	devices.On(devices.Open("OnDevice", string(d)), func() { guardScope("OnDevice", f) })
}

// A CopyPolicy says what an op does with an input that is on another device.
type CopyPolicy int

// The policies. To is allowed under all of them.
const (
	// CopySilently copies it. This is the default.
	CopySilently CopyPolicy = devices.CopySilently
	// CopyWithWarning copies it, and says so on standard error, once for each op and line.
	CopyWithWarning CopyPolicy = devices.CopyWithWarning
	// CopyIntegers copies integers, such as indices and labels, and refuses the rest.
	CopyIntegers CopyPolicy = devices.CopyIntegers
	// CopyNever refuses it.
	CopyNever CopyPolicy = devices.CopyNever
)

// SetCopyPolicy sets the policy of the process.
func SetCopyPolicy(p CopyPolicy) {
	if p < CopySilently || p > CopyNever {
		failf("SetCopyPolicy", "%d is not a policy", p)
	}
	scope.Flush()
	devices.SetCopyPolicy(int(p))
}

// SetAsync makes ops on the CPU return before they have run, with at most depth
// of them in flight on each device. The default, 0, runs each op at once.
//
// Wrong shapes and dtypes still panic at once. A fault in the values, such as a bad
// index, panics at the next read or Sync, with the line that caused it, and until
// then no variable is updated. What was computed from it can never be read.
func SetAsync(depth int) {
	if depth < 0 {
		failf("SetAsync", "the depth is %d, but cannot be negative", depth)
	}
	devices.SetAsync(depth)
}

// Sync waits for all queued work, and panics with its error, if it had one.
// In a compiled function, it first runs the ops so far.
func Sync() {
	scope.Flush()
	var first error
	for _, device := range devices.Opened() {
		first = cmp.Or(first, Try(func() { device.Wait("Sync") }))
	}
	if first != nil {
		panic(first)
	}
}

// Device returns where the tensor is.
func (x *Tensor) Device() Device { return Device(x.inner("Device").Device().Name()) }

// To returns the tensor's value on a device.
func (x *Tensor) To(d Device) *Tensor {
	device := devices.Open("To", string(d))
	if device == x.inner("To").Device() {
		return x.value()
	}
	return x.do("Transfer", device.Name())
}
