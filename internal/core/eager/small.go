package eager

import (
	"runtime"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/runtime/backend"
)

// smallElements is the size up to which setting up an op costs as much as its arithmetic.
const smallElements = 2048

// hostLoops is what the CPU backend offers beyond the contract.
var hostLoops = devices.Host.Backend.(interface {
	Loop(backend.Op) func(dst, a, b, c unsafe.Pointer, n int)
	Start(backend.Buffer) unsafe.Pointer
})

// runSmall is a shortcut for float arithmetic on small, dense host tensors of one
// dtype and shape, of which one may be a literal instead. Nothing can go wrong
// there, so it needs no shape rule and no Launch. For any other call it returns nil.
func runSmall(op backend.Op, inputs []*Tensor) *Tensor {
	def := op.Def()
	if def.Elementwise()&backend.Floats == 0 || len(inputs) != def.Inputs || devices.Host.IsAsync() {
		return nil
	}
	dtype := op.DType()
	if dtype != backend.Float32 && dtype != backend.Float64 {
		return nil
	}
	var (
		args    [3]unsafe.Pointer
		model   *Tensor
		literal = -1
	)
	for i, t := range inputs {
		if t == nil || t.Owner() != nil || t.storage.device != devices.Host || t.strides != nil || t.spec.DType != dtype {
			return nil
		}
		if _, traced := t.storage.buffer.(*symbol); traced {
			return nil
		}
		switch {
		case literal < 0 && len(t.spec.Shape) == 0 && devices.IsLiteral(t.storage.buffer):
			literal = i
		case model == nil:
			model = t
		case !t.spec.Shape.Equal(model.spec.Shape):
			return nil
		}
		args[i] = unsafe.Add(hostLoops.Start(t.storage.buffer), t.offset*dtype.Size())
	}
	if model == nil {
		return nil
	}
	n, loop := model.spec.Shape.Size(), hostLoops.Loop(op)
	if n == 0 || n > smallElements || loop == nil {
		return nil
	}
	output := newSmall(def.Name, model.spec, n*dtype.Size())
	dst := hostLoops.Start(output.own.buffer)
	if literal >= 0 { // the output first serves as the broadcast literal
		if dtype == backend.Float32 {
			repeat[float32](dst, args[literal], n)
		} else {
			repeat[float64](dst, args[literal], n)
		}
		args[literal] = dst
	}
	loop(dst, args[0], args[1], args[2], n)
	runtime.KeepAlive(inputs)
	return output
}

func newSmall(op string, spec backend.Spec, bytes int) *Tensor {
	if bytes > int(unsafe.Sizeof(alloc.Inline{})) {
		return New(devices.Host, devices.Host.NewBuffer(op, spec))
	}
	both := new(struct {
		Tensor
		data alloc.Inline
	})
	t := &both.Tensor
	t.spec, t.own.buffer, t.own.device, t.storage = spec, &both.data, devices.Host, &t.own
	return t
}

func repeat[T float32 | float64](dst, value unsafe.Pointer, n int) {
	elements, x := unsafe.Slice((*T)(dst), n), *(*T)(value)
	for i := range elements {
		elements[i] = x
	}
}
