// Package devices opens devices by name, chooses the default one, and moves buffers between
// them. It works on backend views, and knows nothing of tensors.
//
// The CPU is built in. GPUs, workers and parallel devices come from [backend.RegisterDriver].
package devices

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Device is an open backend. Call its methods rather than its Backend's, since they
// go through the queue of an asynchronous CPU.
type Device struct {
	backend.Backend

	components []*Device
	isCPU      bool
	queue      queue
}

// HostMemory is implemented by backends whose buffers lie in the process's own memory.
type HostMemory interface {
	Wrap(data unsafe.Pointer, bytes int, release func()) backend.Buffer
	Start(backend.Buffer) unsafe.Pointer
	// Expose says that other code may write to the buffer from now on.
	Expose(backend.Buffer)
}

// A group is a backend that stands for several devices, as a parallel device does.
type group interface {
	Components() []*Device
	// Fetch is Device.Fetch. It returns false to leave the copy to that.
	Fetch(op string, from *Device, view backend.View) (backend.View, bool)
}

// A resolver is a driver that knows aliases, as "auto" is one for "GPU:0".
type resolver interface {
	// Resolve returns the canonical name of a device, or the name itself if it is not of the driver's kind.
	Resolve(name string) (string, error)
}

// New returns a device that [Open] does not know of.
func New(b backend.Backend) *Device {
	d := &Device{Backend: b}
	_, d.isCPU = b.(HostMemory)
	if g, ok := b.(group); ok {
		d.components = g.Components()
	}
	return d
}

// Host is CPU:0.
var Host = New(cpu.New("CPU:0"))

// localTask is how TensorFlow's full names of this process's devices begin.
const localTask = "/job:localhost/replica:0/task:0/device:"

var (
	mu     sync.Mutex
	opened = map[string]*Device{Host.Name(): Host}
)

// Open returns the named device, and panics in the name of op if there is none.
func Open(op, name string) *Device {
	mu.Lock()
	device := opened[name]
	mu.Unlock()
	if device != nil && !strings.Contains(name, "/job:") { // what a job's name means changes with the cluster
		return device
	}
	drivers := backend.Drivers()
	for _, driver := range drivers {
		if r, ok := driver.(resolver); ok {
			resolved, err := r.Resolve(name)
			Check(op, err)
			name = resolved
		}
	}
	if device = openCanonical(op, strings.TrimPrefix(name, localTask), drivers); device == nil {
		panic(status.Errorf(status.NotFound, op, "there is no device %q; the devices are %v", name, Names()))
	}
	return device
}

func openCanonical(op, name string, drivers []backend.Driver) *Device {
	mu.Lock()
	defer mu.Unlock()
	if opened[name] == nil && IsExtraCPU(name) {
		opened[name] = New(cpu.New(name))
		opened[name].setDepth(asyncDepth)
	}
	for i := 0; i < len(drivers) && opened[name] == nil; i++ {
		b, err := drivers[i].Open(name)
		if Check(op, err); b != nil {
			opened[name] = New(b)
		}
	}
	return opened[name]
}

// cpuCount is how many CPU devices can be opened. They share the host's cores
// and memory, and serve to try out code that is written for several devices.
const cpuCount = 64

// IsExtraCPU reports whether a name is that of a CPU device other than the first.
func IsExtraCPU(name string) bool {
	index, err := strconv.Atoi(strings.TrimPrefix(name, "CPU:"))
	return err == nil && index > 0 && index < cpuCount && name == "CPU:"+strconv.Itoa(index)
}

// IsLocalName reports whether a name is of the form of "GPU:0", and so means one device of this process if any.
func IsLocalName(name string) bool {
	return strings.Count(name, ":") == 1 && !strings.ContainsAny(name, "/(")
}

// Names lists the devices that are present, the CPU first.
func Names() []string {
	names := []string{Host.Name()}
	for _, driver := range backend.Drivers() {
		names = append(names, driver.Devices()...)
	}
	return names
}

// Opened returns the devices that have been used, except parallel ones, which have no state of their own.
func Opened() []*Device {
	mu.Lock()
	defer mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(opened)), (*Device).IsParallel)
}

// IsCPU reports whether the device's backend is a [HostMemory].
func (d *Device) IsCPU() bool { return d.isCPU }

// IsParallel reports whether the device stands for several.
func (d *Device) IsParallel() bool { return d.components != nil }

// Components returns the devices under a parallel one, which must not be modified, and nil for any other.
func (d *Device) Components() []*Device { return d.components }

// LeafCount returns how many components the device has, with those of nested ones in their place.
func (d *Device) LeafCount() int {
	count := 0
	for _, component := range d.components {
		count += component.LeafCount()
	}
	return max(count, 1)
}

// IsSynchronous reports whether the device's ops have run when they return.
func (d *Device) IsSynchronous() bool {
	for _, component := range d.components {
		if !component.IsSynchronous() {
			return false
		}
	}
	return d.IsParallel() || d.isCPU && !d.IsAsync()
}

// CanRecord reports whether the device is a [backend.Recorder].
func (d *Device) CanRecord() bool {
	_, ok := d.Backend.(backend.Recorder)
	return ok
}

// Wait waits for the device's queued work, and panics with its error, if any.
func (d *Device) Wait(op string) { Check(op, d.Sync(scope.Current().Task)) }

// Check panics with a backend's error, under the op's name if it has none, or
// ends the goroutine if the error is its own cancellation.
func Check(op string, err error) {
	if err == nil {
		return
	}
	failure, ok := err.(*status.Error)
	if !ok {
		failure = status.Errorf(status.CodeOf(err), op, "%w", err)
	}
	if failure.Code == status.Cancelled {
		scope.ExitIfCancelled()
	}
	if failure.Op == "" {
		named := *failure
		named.Op, failure = op, &named
	}
	panic(failure)
}

// Try is the inverse of Check: it returns the error that f panics with.
func Try(f func()) (err error) {
	defer status.Catch(&err)
	f()
	return nil
}
