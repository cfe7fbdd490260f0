package eager

import (
	"fmt"
	"os"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// hostMemory is what a backend offers if its buffers lie in the process's own memory.
type hostMemory interface {
	Wrap(data unsafe.Pointer, bytes int, release func()) backend.Buffer
	Start(backend.Buffer) unsafe.Pointer
}

// IsCPU reports whether the device is one of the host's.
func (d *Device) IsCPU() bool {
	_, ok := d.Backend.(hostMemory)
	return ok
}

func (d *Device) memory(op string) hostMemory {
	if !d.IsCPU() {
		panic(status.Errorf(status.InvalidArgument, op, "only the memory of a CPU device can be shared, not that of %s; copy with To", d.Name()))
	}
	return d.Backend.(hostMemory)
}

// CheckSpec panics in the name of op unless a tensor can have the spec.
func CheckSpec(op string, spec backend.Spec) {
	s := backend.Signature{Op: readOp, In: []backend.Spec{spec}}
	if err := try(s.Infer); err != nil {
		panic(status.Errorf(status.InvalidArgument, op, "%s", err.(*status.Error).Message))
	}
}

func try(f func()) (err error) {
	defer status.Catch(&err)
	f()
	return nil
}

// Wrap returns a dense tensor over the caller's memory, and calls release once
// nothing uses it. If it panics, release is left to the caller.
func Wrap(op string, device *Device, spec backend.Spec, data unsafe.Pointer, release func()) *Tensor {
	memory := device.memory(op)
	CheckSpec(op, spec)
	bytes := spec.Shape.Size() * spec.DType.Size()
	switch alignment := min(spec.DType.Real().Size(), 8); {
	case bytes == 0:
		data = unsafe.Pointer(new(uint64))
	case data == nil:
		panic(status.Errorf(status.InvalidArgument, op, "the address of the %v is nil", spec))
	case uintptr(data)%uintptr(alignment) != 0:
		panic(status.Errorf(status.InvalidArgument, op, "%v values must lie at a multiple of %d bytes, not at %p", spec.DType, alignment, data))
	}
	return New(device, spec, memory.Wrap(data, bytes, func() {
		defer func() { // nobody is there to catch it, and it must not end the process
			if failure := recover(); failure != nil {
				fmt.Fprintf(os.Stderr, "%s: the release function panicked: %v\n", op, failure)
			}
		}()
		release()
	}))
}

// Share waits for a tensor's value, and returns its address with a holder that
// keeps it valid until released. It copies what is not dense, and what belongs to
// a variable, whose buffer may be written or given up.
func (t *Tensor) Share(op string) (data unsafe.Pointer, holder *Tensor, copied bool) {
	t = t.Value(op)
	memory, holder := t.Device().memory(op), t
	if copied = t.guard() != nil || t.strides != nil || isLiteral(t.storage.buffer); copied {
		holder = t.copied(op)
	} else {
		t.Retain()
	}
	holder.Read(op, func(v backend.View) backend.View { // reads nothing, but waits and reports a late error
		v.Shape = backend.Shape{0}
		return v
	})
	return unsafe.Add(memory.Start(holder.storage.buffer), holder.offset*t.spec.DType.Size()), holder, copied
}

// IsForeign reports whether the tensor lies in memory that Wrap was given, and so may change.
func (t *Tensor) IsForeign() bool {
	if t.guard() != nil {
		return false
	}
	_, shared := t.storage.buffer.(interface{ Shared() })
	return shared
}
