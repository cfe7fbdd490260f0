package cuda

import (
	"bytes"
	"runtime"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/status"
)

type driverFunctions struct {
	init              function `c:"cuInit,1"`
	version           function `c:"cuDriverGetVersion,1"`
	errorString       function `c:"cuGetErrorString,2"`
	deviceCount       function `c:"cuDeviceGetCount,1"`
	device            function `c:"cuDeviceGet,2"`
	deviceName        function `c:"cuDeviceGetName,3"`
	deviceAttribute   function `c:"cuDeviceGetAttribute,3"`
	deviceMemory      function `c:"cuDeviceTotalMem_v2,2"`
	retainContext     function `c:"cuDevicePrimaryCtxRetain,2"`
	setContext        function `c:"cuCtxSetCurrent,1"`
	memoryInfo        function `c:"cuMemGetInfo_v2,2"`
	alloc             function `c:"cuMemAlloc_v2,2"`
	free              function `c:"cuMemFree_v2,1"`
	allocPinned       function `c:"cuMemAllocHost_v2,2"`
	toDevice          function `c:"cuMemcpyHtoDAsync_v2,4"`
	toHost            function `c:"cuMemcpyDtoHAsync_v2,4"`
	fill              function `c:"cuMemsetD8Async,4"`
	createStream      function `c:"cuStreamCreate,2"`
	synchronizeStream function `c:"cuStreamSynchronize,1"`
	createEvent       function `c:"cuEventCreate,2"`
	recordEvent       function `c:"cuEventRecord,2"`
	queryEvent        function `c:"cuEventQuery,1"`
	synchronizeEvent  function `c:"cuEventSynchronize,1"`
	loadModule        function `c:"cuModuleLoadData,2"`
	moduleFunction    function `c:"cuModuleGetFunction,3"`
	launch            function `c:"cuLaunchKernel,11"`
	beginCapture      function `c:"cuStreamBeginCapture_v2,2"`
	endCapture        function `c:"cuStreamEndCapture,2"`
	instantiate       function `c:"cuGraphInstantiateWithFlags,3"`
	launchGraph       function `c:"cuGraphLaunch,2"`
	destroyGraph      function `c:"cuGraphDestroy,1"`
	destroyReadyGraph function `c:"cuGraphExecDestroy,1"`
}

// The test of the headers lists each of these with NVIDIA's name for it.
const (
	errorOutOfMemory = 2
	errorNotReady    = 600
	// Most results between these two come from a kernel, and last for the life of the process.
	errorIllegalAddress = 700
	errorLaunchFailed   = 719

	attributeProcessors = 16
	attributeIntegrated = 18
	attributeMajor      = 75
	attributeMinor      = 76

	streamNonBlocking = 1
	eventNoTiming     = 2

	launchEnd           = 0
	launchBufferPointer = 1
	launchBufferSize    = 2
)

// A Driver is NVIDIA's driver library.
type Driver struct {
	Library
	c driverFunctions
}

// LoadDriver finds the driver in the folders.
func LoadDriver(folders []string) (*Driver, error) {
	d := new(Driver)
	d.explain = d.explainResult
	return d, search(folders, []file{fileFor(file{name: "libcuda.so.1"}, file{name: "nvcuda.dll"})}, func(path string) {
		d.bind(path, &d.c)
		var version int32
		d.c.version.call(uintptr(unsafe.Pointer(&version)))
		if d.Major, d.Minor = int(version/1000), int(version%1000/10); d.Major < OldestMajor {
			panic(status.Errorf(status.FailedPrecondition, "", "it is for CUDA %d.%d, and %d is the oldest that serves", d.Major, d.Minor, OldestMajor))
		}
	})
}

func (d *Driver) explainResult(result int32) (status.Code, string) {
	var text uintptr
	d.c.errorString.raw(uintptr(result), uintptr(unsafe.Pointer(&text)))
	switch {
	case result == errorOutOfMemory:
		return status.ResourceExhausted, goString(text)
	case result >= errorIllegalAddress && result <= errorLaunchFailed:
		return status.Internal, goString(text) + "; the GPU may be unusable until the process restarts"
	}
	return status.Internal, goString(text)
}

// A Device describes a GPU.
type Device struct {
	Name string
	// Arch is the compute capability, such as 90 for 9.0.
	Arch       int
	Processors int
	Memory     int
	// Integrated is set if its memory is the host's, as on a Jetson.
	Integrated bool

	handle int32
}

// Devices starts the driver, and lists the GPUs.
func (d *Driver) Devices() (devices []Device, err error) {
	defer status.Catch(&err)
	d.c.init.call(0)
	var count int32
	d.c.deviceCount.call(uintptr(unsafe.Pointer(&count)))
	for i := range count {
		var device Device
		var name [256]byte
		d.c.device.call(uintptr(unsafe.Pointer(&device.handle)), uintptr(i))
		handle := uintptr(device.handle)
		attribute := func(which uintptr) int {
			var value int32
			d.c.deviceAttribute.call(uintptr(unsafe.Pointer(&value)), which, handle)
			return int(value)
		}
		d.c.deviceName.call(uintptr(unsafe.Pointer(&name)), uintptr(len(name)-1), handle)
		d.c.deviceMemory.call(uintptr(unsafe.Pointer(&device.Memory)), handle)
		device.Name = string(name[:bytes.IndexByte(name[:], 0)])
		device.Arch, device.Processors = 10*attribute(attributeMajor)+attribute(attributeMinor), attribute(attributeProcessors)
		device.Integrated = attribute(attributeIntegrated) != 0
		devices = append(devices, device)
	}
	return devices, nil
}

// A Stream is a queue of work in a device's primary context, which other CUDA
// libraries in the process share. Its methods are called between Enter and Leave.
type Stream struct {
	c       *driverFunctions
	context [1]uintptr // as a list of arguments, which would otherwise be allocated for each call
	handle  uintptr

	// What Launch hands to the driver lies here, where it does not move.
	arguments [MaxWords]uint64
	size      uintptr
	extra     [5]uintptr
	call      [11]uintptr
}

// MaxWords is how many 8-byte words of arguments a kernel can take.
const MaxWords = 512

// An Address is a place in a device's memory.
type Address = uint64

// An Event marks a point in a stream.
type Event uintptr

// A Kernel is a loaded function.
type Kernel uintptr

// NewStream opens a device.
func (d *Driver) NewStream(device Device) *Stream {
	s := &Stream{c: &d.c}
	d.c.retainContext.call(uintptr(unsafe.Pointer(&s.context)), uintptr(device.handle))
	s.Enter()
	defer s.Leave()
	d.c.createStream.call(uintptr(unsafe.Pointer(&s.handle)), streamNonBlocking)
	return s
}

// Enter ties the goroutine to its thread, and makes the context current there.
func (s *Stream) Enter() {
	runtime.LockOSThread()
	if result := int32(s.c.setContext.raw(s.context[:]...)); result != 0 {
		runtime.UnlockOSThread()
		s.c.setContext.check(result)
	}
}

// Leave undoes Enter.
func (*Stream) Leave() { runtime.UnlockOSThread() }

// Available returns how many bytes of the device no process holds.
func (s *Stream) Available() int {
	var available, total uintptr
	s.c.memoryInfo.call(uintptr(unsafe.Pointer(&available)), uintptr(unsafe.Pointer(&total)))
	return int(available)
}

// Alloc returns device memory.
func (s *Stream) Alloc(bytes int) (address Address) {
	s.c.alloc.call(uintptr(unsafe.Pointer(&address)), uintptr(bytes))
	return address
}

// Free gives back memory that no queued work uses.
func (s *Stream) Free(address Address) { s.c.free.call(uintptr(address)) }

// AllocPinned returns host memory that copies can use while they are queued. It is never freed.
func (s *Stream) AllocPinned(bytes int) []byte {
	var start *byte
	s.c.allocPinned.call(uintptr(unsafe.Pointer(&start)), uintptr(bytes))
	return unsafe.Slice(start, bytes)
}

// ToDevice queues a copy from pinned memory.
func (s *Stream) ToDevice(dst Address, pinned []byte) {
	s.c.toDevice.call(uintptr(dst), uintptr(unsafe.Pointer(&pinned[0])), uintptr(len(pinned)), s.handle)
}

// ToHost queues a copy to pinned memory.
func (s *Stream) ToHost(pinned []byte, src Address) {
	s.c.toHost.call(uintptr(unsafe.Pointer(&pinned[0])), uintptr(src), uintptr(len(pinned)), s.handle)
}

// Fill queues the setting of bytes.
func (s *Stream) Fill(dst Address, value byte, bytes int) {
	if bytes > 0 {
		s.c.fill.call(uintptr(dst), uintptr(value), uintptr(bytes), s.handle)
	}
}

// Synchronize waits for all queued work.
func (s *Stream) Synchronize() { s.c.synchronizeStream.call(s.handle) }

// NewEvent returns an event that is not yet recorded.
func (s *Stream) NewEvent() (event Event) {
	s.c.createEvent.call(uintptr(unsafe.Pointer(&event)), eventNoTiming)
	return event
}

// Record moves an event to the end of the queue.
func (s *Stream) Record(event Event) { s.c.recordEvent.call(uintptr(event), s.handle) }

// Reached reports whether the work before an event is done.
func (s *Stream) Reached(event Event) bool {
	result := int32(s.c.queryEvent.raw(uintptr(event)))
	if result != errorNotReady {
		s.c.queryEvent.check(result)
	}
	return result == 0
}

// Await waits for the work before an event.
func (s *Stream) Await(event Event) { s.c.synchronizeEvent.call(uintptr(event)) }

// Load loads a cubin for good, and returns its kernel of that name.
func (s *Stream) Load(cubin []byte, name string) (kernel Kernel) {
	var module uintptr
	s.c.loadModule.call(uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&cubin[0])))
	s.c.moduleFunction.call(uintptr(unsafe.Pointer(&kernel)), module, uintptr(unsafe.Pointer(cString(name))))
	return kernel
}

// Launch queues a kernel whose one argument is a struct of these words. It is for one goroutine at a time.
func (s *Stream) Launch(kernel Kernel, blocks, threads int, words []uint64) {
	s.size = 8 * uintptr(copy(s.arguments[:len(words)], words))
	s.extra = [...]uintptr{
		launchBufferPointer, uintptr(unsafe.Pointer(&s.arguments)), launchBufferSize, uintptr(unsafe.Pointer(&s.size)), launchEnd,
	}
	s.call = [...]uintptr{uintptr(kernel), uintptr(blocks), 1, 1, uintptr(threads), 1, 1, 0, s.handle, 0, uintptr(unsafe.Pointer(&s.extra))}
	s.c.launch.call(s.call[:]...)
}
