package devices

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// The functions here panic in the name of op, the public function that the user called.

// NewBuffer allocates a dense view, whose elements are garbage.
func (d *Device) NewBuffer(op string, spec backend.Spec) backend.View {
	buffer, err := d.Alloc(spec.DType, spec.Shape.Size())
	if err != nil {
		if status.CodeOf(err) == status.ResourceExhausted {
			err = status.Errorf(status.ResourceExhausted, op, "no room for %v on %s: %w", spec, d.Name(), err)
		}
		Check(op, err)
	}
	return backend.View{Spec: spec, Buffer: buffer}
}

// NeedRoom panics unless the device has room for a tensor.
func (d *Device) NeedRoom(op string, spec backend.Spec) { d.Backend.Free(d.NewBuffer(op, spec).Buffer) }

// IsLiteral reports whether a buffer is a scalar that travels by value, and so takes no device memory.
func IsLiteral(buffer backend.Buffer) bool {
	_, ok := buffer.(*backend.Literal)
	return ok
}

var castDef = backend.Lookup("Cast")

// Clone returns a dense copy of a view on the same device.
func (d *Device) Clone(op string, view backend.View) backend.View {
	copied := d.NewBuffer(op, view.Spec)
	Check(op, d.Run(&backend.Launch{
		Op: castDef.In(view.DType), In: []backend.View{view}, Out: []backend.View{copied}, Cancel: (*scope.Task)(nil),
	}))
	return copied
}

// largeSlice is the size from which it is worth a few microseconds to ask whether there is room.
const largeSlice = 4 << 20

// NeedGoRoom panics unless a Go slice of count values, of some bytes each, fits in memory.
// The Go heap cannot refuse, so to try would end the process.
func NeedGoRoom(op string, count, bytes int) {
	if count < largeSlice/bytes {
		return
	}
	if err := alloc.Reserve(min(count, math.MaxInt/2/bytes) * bytes); err != nil {
		panic(status.Errorf(status.ResourceExhausted, op, "no room for %d values of %d bytes: %w", count, bytes, err))
	}
}

// Download waits for a view's elements, and returns them as a slice of its dtype's Go type.
func (d *Device) Download(op string, view backend.View) any {
	NeedGoRoom(op, view.Shape.Size(), view.DType.Size())
	if IsLiteral(view.Buffer) {
		d = Host
	}
	data := view.DType.MakeSlice(view.Shape.Size())
	Check(op, d.Read(data, view, scope.Current().Task))
	return data
}

// Fetch returns a dense copy of a view that lies on another device.
func (d *Device) Fetch(op string, from *Device, view backend.View) (copied backend.View) {
	timeCopy(from, d, view.Spec, func() {
		var done bool
		if from.isCPU && from.IsSynchronous() && d.IsSynchronous() { // they share their memory
			copied, done = d.Clone(op, view), true
		} else if g, ok := d.Backend.(group); ok {
			copied, done = g.Fetch(op, from, view)
		} else {
			copied, done = d.receive(op, from, view)
		}
		if !done {
			data := from.Download(op, view)
			copied = d.NewBuffer(op, view.Spec)
			Check(op, d.Write(copied, data))
		}
	})
	return copied
}

// A copyTimer is the scope.State.Charge of a goroutine whose op is being profiled.
type copyTimer interface {
	// TimeCopy returns the function to call when the copy has ended.
	TimeCopy(from, to *Device, spec backend.Spec) (stop func())
}

// timeCopy runs f, which copies between devices, and has the profiler list that apart from its op.
func timeCopy(from, to *Device, spec backend.Spec, f func()) {
	if timer, ok := scope.Current().Charge.(copyTimer); ok {
		defer timer.TimeCopy(from, to, spec)()
	}
	f()
}

// FallBack runs a launch on the CPU for a device that has no kernel for it.
// The first inputs, as many as writes, are variables that it updates.
func FallBack(device *Device, l *backend.Launch, writes int) {
	op, host := l.Op.Name(), backend.Launch{Op: l.Op, Cancel: l.Cancel}
	device.CountFallback(op)
	for _, view := range l.In {
		host.In = append(host.In, Host.Fetch(op, device, view))
	}
	for _, view := range l.Out {
		host.Out = append(host.Out, Host.NewBuffer(op, view.Spec))
	}
	results, all := slices.Concat(host.In[:writes], host.Out), slices.Concat(host.In, host.Out)
	Check(op, Host.Run(&host))
	for i, dst := range slices.Concat(l.In[:writes], l.Out) {
		timeCopy(Host, device, dst.Spec, func() {
			data := dst.DType.MakeSlice(dst.Shape.Size())
			Check(op, Host.Read(data, results[i], l.Cancel))
			Check(op, device.Write(dst, data))
		})
	}
	for _, view := range all {
		Host.Free(view.Buffer)
	}
}

// CountFallback tells a backend that keeps statistics of an op that the CPU ran for it.
func (d *Device) CountFallback(op string) {
	if counter, ok := d.Backend.(interface{ RanOnCPU(op string) }); ok {
		counter.RanOnCPU(op)
	}
}
