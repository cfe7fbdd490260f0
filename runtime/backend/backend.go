// Package backend holds the table of primitive ops, and the interface that a device implements to run them.
// Most users never import it: it is for those who add a device or an op.
//
// For example, x.Sum(0) becomes NewOp("Sum", []int{0}). The table's row for Sum, a [Def], has a shape rule
// that checks the input and gives the result's dtype and shape. The dispatcher then allocates the result,
// and passes both to [Backend.Run] as a [Launch].
//
// An [Op] is a plain value that can be recorded, compared and sent to another machine. Elementwise ops are
// also steps of a [Program], so one definition serves a single op and a fused chain.
package backend

import (
	"maps"
	"slices"
	"sync"
)

// A Buffer is memory on a device. Only the backend that allocated it knows what
// is inside. It is reclaimed when it is freed or becomes unreachable.
type Buffer any

// A Literal is a Buffer of one number that travels by value: its little-endian
// bytes. Every backend accepts a *Literal as an input of an elementwise op, so
// that x.Mul(2) transfers nothing. No other op is given one.
type Literal [2]uint64

// A Canceller tells work that nobody waits for it any more.
type Canceller interface {
	Cancelled() bool
	// Done returns a channel that is closed on cancellation. It may be nil.
	Done() <-chan struct{}
}

// A Launch is one run of an op.
type Launch struct {
	Op Op
	// In has passed the op's shape rule. The inputs may have any strides, except
	// that those which the op writes are dense.
	In []View
	// Out is dense, newly allocated, and holds garbage.
	Out []View
	// Cancel is never nil. Long kernels poll it and give up with the code
	// Cancelled. It never fires for an op that writes to its inputs.
	Cancel Canceller
}

// A Backend is one device. Its methods may be called from any goroutine, and
// return *status.Error values.
//
// Write, Run and Free take effect in the order of their calls, but may return
// before they do. A backend that queues work bounds its queue, keeps the queued
// buffers reachable, and copies what it needs of a Launch, which the caller
// reuses. An error may then arrive late: Read reports it for the outputs of the
// failed op and for all that was computed from them, and Sync reports and clears
// it, as the first Read to report it may. Until then, ops that write to their
// inputs are skipped.
//
// Host data is a slice of the dtype's Go type; see [DType.MakeSlice].
type Backend interface {
	// Name returns the device's name, such as "CPU:0".
	Name() string
	// Alloc returns room for n elements, with unspecified contents.
	Alloc(dtype DType, n int) (Buffer, error)
	// Free says that no later call will mention the buffer.
	Free(Buffer)
	// Write fills a dense view from host data, which it does not keep.
	Write(dst View, data any) error
	// Read waits for a view with any strides, and copies it to data, row-major.
	Read(data any, src View, cancel Canceller) error
	// Supports reports whether Run has a kernel for the op on such inputs. Other
	// ops are run on the CPU. Cast, which is also the copy, must be supported.
	// View ops never reach a backend.
	Supports(op Op, in []Spec) bool
	// Run runs or queues an op. It does not modify the Launch.
	Run(*Launch) error
	// Sync waits for the queued work.
	Sync(cancel Canceller) error
}

// A Driver finds the devices of one kind. It loads nothing until it is called.
type Driver interface {
	// Devices lists the names of the devices that are present.
	Devices() []string
	// Open returns the named device, or says what is missing. It returns nil, nil
	// for a name that is not of its kind.
	Open(name string) (Backend, error)
}

var (
	driversMu sync.Mutex
	drivers   = map[string]Driver{}
)

// RegisterDriver makes the devices of a kind, such as "GPU", available by name.
// It replaces an earlier driver of that kind.
func RegisterDriver(kind string, driver Driver) {
	driversMu.Lock()
	defer driversMu.Unlock()
	drivers[kind] = driver
}

// Drivers returns the registered drivers, sorted by kind.
func Drivers() []Driver {
	driversMu.Lock()
	defer driversMu.Unlock()
	var list []Driver
	for _, kind := range slices.Sorted(maps.Keys(drivers)) {
		list = append(list, drivers[kind])
	}
	return list
}
