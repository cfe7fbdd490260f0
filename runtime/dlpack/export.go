// Package dlpack exchanges tensors with other libraries in the same process, by
// the DLPack protocol, without copying them. It needs no cgo.
//
// The tensors are on the CPU, and of any dtype but String. The memory is shared,
// so what the other side writes shows in the tensor and in its views.
package dlpack

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/foreign"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Export returns a DLManagedTensorVersioned* for x, which is valid until its
// deleter is called, from any thread. The strides are always compact: a view with
// gaps is copied first, and so is a variable's value.
func Export(x *tensor.Tensor) (managed unsafe.Pointer, err error) {
	defer status.Catch(&err)
	l := lend("Export", x)
	m := &versionedTensor{major: majorVersion, deleter: deleter(), tensor: l.tensor}
	if l.copied {
		m.flags = flagIsCopied
	}
	return l.publish(unsafe.Pointer(m)), nil
}

// ExportLegacy is [Export] for libraries from before DLPack 1.0: it returns a DLManagedTensor*.
func ExportLegacy(x *tensor.Tensor) (managed unsafe.Pointer, err error) {
	defer status.Catch(&err)
	l := lend("ExportLegacy", x)
	return l.publish(unsafe.Pointer(&legacyTensor{deleter: deleter(), tensor: l.tensor})), nil
}

// A loan keeps all that an exported struct points to alive and in place.
type loan struct {
	tensor dlTensor
	holder *eager.Tensor
	copied bool
	pins   runtime.Pinner
}

// loans holds each loan under the address of its struct.
var loans sync.Map

// deleter returns the C function that ends a loan.
var deleter = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(managed uintptr) uintptr {
		if value, ok := loans.LoadAndDelete(managed); ok {
			l := value.(*loan)
			l.pins.Unpin()
			l.holder.Release()
		}
		return 0 // ignored, but Windows wants a result
	})
})

func lend(op string, x *tensor.Tensor) *loan {
	raw.Need(op, x)
	if x.DType() == tensor.String {
		raw.Failf(op, "DLPack has no type for strings")
	}
	spec := raw.Inner(x).Spec()
	rank := len(spec.Shape)
	sizes := make([]int64, 2*rank+1) // never empty, so that both halves have an address
	for axis, step := range (backend.View{Spec: spec}).Steps() {
		sizes[axis], sizes[rank+axis] = int64(spec.Shape[axis]), int64(step)
	}
	l := &loan{tensor: dlTensor{
		device: dlDevice{kind: deviceCPU}, rank: int32(rank), dtype: dataTypeOf(spec.DType), shape: &sizes[0], strides: &sizes[rank],
	}}
	if l.tensor.data, l.holder, l.copied = foreign.Export(op, raw.Inner(x)); spec.Shape.Size() == 0 {
		l.tensor.data = nil
	}
	return l
}

func (l *loan) publish(managed unsafe.Pointer) unsafe.Pointer {
	l.pins.Pin(managed)
	l.pins.Pin(l.tensor.shape)
	l.pins.Pin(l.tensor.data)
	loans.Store(uintptr(managed), l)
	return managed
}
