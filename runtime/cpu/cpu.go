// Package cpu is the backend that runs ops on the host, synchronously. It has a
// kernel for every built-in op, so other backends fall back on it.
//
// Kernels are in files named for their family of ops, and ops_softmax.go is a
// short one to start with. Each is generic over a few compute types, called lanes:
// a Float16 softmax, for example, runs as softmax[float32]. The helpers in job.go
// convert dtypes, make strided inputs contiguous, and split the work among threads.
package cpu

import (
	"reflect"
	"runtime"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
	"github.com/gonabla/gonabla/runtime/status"
)

// New returns the CPU backend under a device name, such as "CPU:0". All CPU
// backends share one allocator.
func New(name string) backend.Backend { return &device{name} }

type device struct{ name string }

func (d *device) Name() string { return d.name }

// SIMDLevel names the instruction set that the kernels use.
func (*device) SIMDLevel() string { return simd.Level() }

func (*device) Alloc(dtype backend.DType, n int) (backend.Buffer, error) {
	b, err := newBuffer(dtype, n)
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (*device) Free(b backend.Buffer) {
	switch b := b.(type) {
	case *buffer:
		b.free()
	case *alloc.Inline:
		(&buffer{data: unsafe.Pointer(b), bytes: int(unsafe.Sizeof(*b))}).poison()
	case *foreign:
		go b.release() // it is user code, and the caller may hold locks
	}
}

func (*device) Write(dst backend.View, data any) (err error) {
	defer status.Catch(&err)
	if b, ok := dst.Buffer.(*buffer); ok {
		b.dropPacked()
	}
	copyElements(address(&dst), hostAddress(data, dst.Spec), dst.Shape.Size(), dst.DType)
	runtime.KeepAlive(dst.Buffer)
	return nil
}

func (*device) Read(data any, src backend.View, cancel backend.Canceller) (err error) {
	defer status.Catch(&err)
	copyView(cancel, hostAddress(data, src.Spec), src.DType, &src)
	runtime.KeepAlive(src.Buffer)
	return nil
}

// hostAddress returns the start of a slice that holds exactly a spec's elements.
func hostAddress(data any, spec backend.Spec) unsafe.Pointer {
	v := reflect.ValueOf(data)
	if v.Kind() != reflect.Slice || v.Len() != spec.Shape.Size() || v.Type() != sliceTypes()[spec.DType] {
		fail(status.InvalidArgument, "host data of type %T does not hold %v", data, spec)
	}
	return v.UnsafePointer()
}

func (*device) Supports(op backend.Op, _ []backend.Spec) bool {
	return op.Def().Elementwise() != 0 || kernels[op.Def()] != nil
}

func (*device) Run(l *backend.Launch) (err error) {
	defer status.Catch(&err)
	noteWrites(l)
	def := l.Op.Def()
	if def.Elementwise() != 0 {
		planOf(l.Op).run(l)
		runtime.KeepAlive(l)
		return nil
	}
	kernel := kernels[def]
	if kernel == nil {
		fail(status.Unimplemented, "there is no kernel for the CPU")
	}
	j := &job{Launch: l}
	defer j.freeTemporaries()
	kernel(j)
	j.storeOutputs()
	return nil
}

func (*device) Sync(backend.Canceller) error { return nil }

// fail ends the running kernel with an error. The dispatcher adds the op's name.
func fail(code status.Code, format string, args ...any) {
	panic(status.Errorf(code, "", format, args...))
}
