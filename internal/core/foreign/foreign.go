// Package foreign shares CPU memory between tensors and other code, without a copy.
package foreign

import (
	"fmt"
	"os"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

func memoryOf(op string, d *devices.Device) devices.HostMemory {
	if !d.IsCPU() {
		panic(status.Errorf(status.InvalidArgument, op, "only the memory of a CPU device can be shared, not that of %s; copy with To", d.Name()))
	}
	return d.Backend.(devices.HostMemory)
}

// Wrap returns a dense tensor over the caller's memory, and calls release once
// nothing uses it. If it panics, release is left to the caller.
func Wrap(op string, device *devices.Device, spec backend.Spec, data unsafe.Pointer, release func()) *eager.Tensor {
	memory := memoryOf(op, device)
	eager.CheckSpec(op, spec)
	bytes := spec.Shape.Size() * spec.DType.Size()
	switch alignment := min(spec.DType.Real().Size(), 8); {
	case bytes == 0:
		data = unsafe.Pointer(new(uint64))
	case data == nil:
		panic(status.Errorf(status.InvalidArgument, op, "the address of the %v is nil", spec))
	case uintptr(data)%uintptr(alignment) != 0:
		panic(status.Errorf(status.InvalidArgument, op, "%v values must lie at a multiple of %d bytes, not at %p", spec.DType, alignment, data))
	}
	buffer := memory.Wrap(data, bytes, func() {
		defer func() { // nobody is there to catch it, and it must not end the process
			if failure := recover(); failure != nil {
				fmt.Fprintf(os.Stderr, "%s: the release function panicked: %v\n", op, failure)
			}
		}()
		release()
	})
	return eager.New(device, backend.View{Spec: spec, Buffer: buffer})
}

// Share waits for a tensor's value, and returns its address with a holder that
// keeps it valid until released. It copies what is not dense, and what belongs to
// a variable, whose buffer may be written or given up.
func Share(op string, t *eager.Tensor) (data unsafe.Pointer, holder *eager.Tensor, copied bool) {
	t = t.Value(op)
	memory, holder := memoryOf(op, t.Device()), t
	if copied = t.Owner() != nil || t.Layout().Strides != nil || devices.IsLiteral(t.View().Buffer); copied {
		holder = t.Copy(op)
	} else {
		t.Retain()
	}
	holder.Read(op, func(v backend.View) backend.View { // reads nothing, but waits and reports a late error
		v.Shape = backend.Shape{0}
		return v
	})
	return unsafe.Add(memory.Start(holder.View().Buffer), holder.View().Offset*t.Spec().DType.Size()), holder, copied
}

// Export is Share for code that may also write to the memory, as a DLPack consumer may.
func Export(op string, t *eager.Tensor) (data unsafe.Pointer, holder *eager.Tensor, copied bool) {
	data, holder, copied = Share(op, t)
	memoryOf(op, holder.Device()).Expose(holder.View().Buffer)
	return data, holder, copied
}
