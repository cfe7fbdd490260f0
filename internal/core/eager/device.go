package eager

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	_ "github.com/gonabla/gonabla/gpu" // registers the driver, which loads nothing until it is asked
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/system/mpi"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Device is an open backend.
type Device struct {
	backend.Backend

	queue       queue
	randomOnce  sync.Once
	randomState *Tensor
	generator   remoteGenerator
}

// Host is CPU:0.
var Host = &Device{Backend: cpu.New("CPU:0")}

const localTask = "/job:localhost/replica:0/task:0/device:"

var (
	devicesMu sync.Mutex
	devices   = map[string]*Device{Host.Name(): Host}

	chosenDevice atomic.Pointer[Device]
	seed         atomic.Pointer[uint64]
)

// Open returns the named device; "auto" is the first GPU, or else the CPU.
func Open(op, name string) *Device {
	if device := openParallel(op, name); device != nil {
		return device
	}
	if strings.HasPrefix(name, "/job:") {
		resolved, err := resolveName(name)
		check(op, err)
		name = resolved
	}
	if name == "auto" {
		name = Host.Name()
		if gpus := slices.DeleteFunc(DeviceNames(), func(name string) bool { return !strings.HasPrefix(name, "GPU:") }); len(gpus) > 0 {
			name = gpus[mpi.LocalRank()%len(gpus)] // the ranks on a machine take one each
		}
	}
	devicesMu.Lock()
	defer devicesMu.Unlock()
	if device := devices[name]; device != nil {
		return device
	}
	if IsExtraCPU(name) {
		devices[name] = &Device{Backend: cpu.New(name)}
		devices[name].setDepth(asyncDepth)
		return devices[name]
	}
	for _, driver := range backend.Drivers() {
		opened, err := driver.Open(name)
		check(op, err)
		if opened != nil {
			devices[name] = &Device{Backend: opened}
			return devices[name]
		}
	}
	panic(status.Errorf(status.NotFound, op, "there is no device %q; the devices are %v", name, DeviceNames()))
}

// cpuCount is how many CPU devices can be opened. They share the host's cores
// and memory, and serve to try out code that is written for several devices.
const cpuCount = 64

// IsExtraCPU reports whether a name is that of a CPU device other than the first.
func IsExtraCPU(name string) bool {
	index, err := strconv.Atoi(strings.TrimPrefix(name, "CPU:"))
	return err == nil && index > 0 && index < cpuCount && name == "CPU:"+strconv.Itoa(index)
}

// DeviceNames lists the devices that are present, the CPU first.
func DeviceNames() []string {
	names := []string{Host.Name()}
	for _, driver := range backend.Drivers() {
		names = append(names, driver.Devices()...)
	}
	return names
}

// OpenDevices returns the devices that have been used.
func OpenDevices() []*Device {
	devicesMu.Lock()
	defer devicesMu.Unlock()
	return slices.Collect(maps.Values(devices))
}

// A Placer is a handler that chooses the device of new tensors.
type Placer interface {
	scope.Handler
	Device() *Device
}

// DefaultDevice returns where the calling goroutine's new tensors go.
func DefaultDevice() *Device {
	for _, h := range slices.Backward(scope.Current().Handlers) {
		if placer, ok := h.(Placer); ok && !h.Closed() {
			return placer.Device()
		}
	}
	if chosenDevice.Load() == nil {
		device := Host
		if name := os.Getenv("GONABLA_DEVICE"); name != "" {
			device = Open("GONABLA_DEVICE", name)
		}
		chosenDevice.CompareAndSwap(nil, device)
	}
	return chosenDevice.Load()
}

// SetDefaultDevice sets the default device of the process.
func SetDefaultDevice(device *Device) { chosenDevice.Store(device) }

// Wait waits for the device's queued work, and panics with its late error, if any.
func (d *Device) Wait(op string) { check(op, d.Sync(scope.Current().Task)) }

func (d *Device) alloc(op string, spec backend.Spec) backend.View {
	buffer, err := d.Alloc(spec.DType, spec.Shape.Size())
	if err != nil {
		if status.CodeOf(err) == status.ResourceExhausted {
			err = status.Errorf(status.ResourceExhausted, op, "no room for %v on %s: %w", spec, d.Name(), err)
		}
		check(op, err)
	}
	return backend.View{Spec: spec, Buffer: buffer}
}

// NeedRoom panics unless the device has room for a tensor.
func (d *Device) NeedRoom(op string, spec backend.Spec) { d.Backend.Free(d.alloc(op, spec).Buffer) }

// HasKernel reports whether the device runs an op by itself, not by way of the CPU.
func (d *Device) HasKernel(op backend.Op, in []backend.Spec) bool {
	def := op.Def()
	needsNone := def.View != nil || def == readOp.Def() || def == transferDef || def == identityNDef || def == packDef || def == unpackDef
	return needsNone || def.Kernel != nil && d.IsCPU() || d.Supports(op, in)
}

// countDetour tells a backend that keeps statistics of an op that the CPU ran for it.
func (d *Device) countDetour(op string) {
	if counter, ok := d.Backend.(interface{ RanOnCPU(op string) }); ok {
		counter.RanOnCPU(op)
	}
}

// clone returns a dense copy of a view on the same device.
func (d *Device) clone(op string, view backend.View) backend.View {
	copied := d.alloc(op, view.Spec)
	check(op, d.Run(&backend.Launch{
		Op: castDef.In(view.DType), In: []backend.View{view}, Out: []backend.View{copied}, Cancel: (*scope.Task)(nil),
	}))
	return copied
}

// hugeRead is the size from which a read first asks whether the host has room,
// since a view can be far larger than its buffer and the Go heap cannot refuse.
const hugeRead = 1 << 30

func (d *Device) read(op string, view backend.View) any {
	if view.Shape.Size()*view.DType.Size() >= hugeRead {
		Host.NeedRoom(op, view.Spec)
	}
	if isLiteral(view.Buffer) {
		d = Host
	}
	data := view.DType.MakeSlice(view.Shape.Size())
	check(op, d.Read(data, view, scope.Current().Task))
	return data
}

// fetch returns a dense copy of a view that lies on another device.
func (d *Device) fetch(op string, from *Device, view backend.View) (copied backend.View) {
	copying(from, d, view.Spec, func() {
		if from.IsCPU() && from.immediate() && d.immediate() { // they share their memory
			copied = d.clone(op, view)
			return
		}
		if from.IsRemote() && d.allRemote() {
			copied = d.fetchEach(op, from, view)
			return
		}
		var received bool
		if copied, received = d.receive(op, from, view); received {
			return
		}
		data := from.read(op, view)
		copied = d.alloc(op, view.Spec)
		check(op, d.Write(copied, data))
	})
	return copied
}
