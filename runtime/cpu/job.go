package cpu

import (
	"unsafe"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/pool"
	"github.com/gonabla/gonabla/runtime/status"
)

// A kernel carries out one op. It reports an error by calling fail.
type kernel func(*job)

// kernels is written only during initialisation.
var kernels = map[*backend.Def]kernel{}

// register gives an op its kernel. Each family calls it from its file's init.
func register(op string, k kernel) {
	def := backend.Lookup(op)
	if def == nil || kernels[def] != nil {
		panic("cpu: op " + op + " is unknown, or has two kernels")
	}
	kernels[def] = k
}

// Arithmetic is done in few Go types, called lanes, so that a kernel is written
// once, generically. The other dtypes are converted on the way in and out.
type (
	float      interface{ float32 | float64 }
	integer    interface{ int64 | uint64 }
	realNumber interface{ float | integer }
	number     interface{ realNumber | complex128 }
)

// laneOf returns the dtype in which values of a dtype are computed.
func laneOf(dtype backend.DType) backend.DType {
	switch {
	case dtype.Is(backend.Bools|backend.Integers) && dtype != backend.Uint64:
		return backend.Int64
	case dtype == backend.Complex64:
		return backend.Complex128
	}
	return dtype.Widened()
}

// dtypeOf returns the dtype of a lane.
func dtypeOf[T number]() backend.DType {
	switch any(*new(T)).(type) {
	case float32:
		return backend.Float32
	case float64:
		return backend.Float64
	case int64:
		return backend.Int64
	case uint64:
		return backend.Uint64
	}
	return backend.Complex128
}

// byLane returns a kernel that picks by the lane of the first input. The
// arguments are for float32, float64, int64, uint64 and complex128, in that
// order, as far as the op's shape rule admits them.
func byLane(kernels ...kernel) kernel {
	return func(j *job) {
		switch laneOf(j.In[0].DType) {
		case backend.Float32:
			kernels[0](j)
		case backend.Float64:
			kernels[1](j)
		case backend.Int64:
			kernels[2](j)
		case backend.Uint64:
			kernels[3](j)
		default:
			kernels[4](j)
		}
	}
}

// A job is one run of a kernel, with its temporary buffers.
type job struct {
	*backend.Launch
	temporaries []*buffer
	stores      []store
	packed      []*packedCopy // the kept weights that it reads
}

// A store is a result that awaits conversion from its lane.
type store struct {
	dst *backend.View
	src backend.View
}

// temporary returns a dense, uninitialised view that lasts until the kernel returns.
func (j *job) temporary(dtype backend.DType, shape backend.Shape) backend.View {
	b, err := newBuffer(dtype, shape.Size())
	if err != nil {
		panic(err)
	}
	j.temporaries = append(j.temporaries, b)
	return backend.View{Spec: backend.Spec{DType: dtype, Shape: shape}, Buffer: b}
}

func (j *job) freeTemporaries() {
	for _, b := range j.temporaries {
		b.free()
	}
	j.releasePacked()
}

func (j *job) storeOutputs() {
	for _, s := range j.stores {
		copyView(j.Cancel, address(s.dst), s.dst.DType, &s.src)
	}
}

// dense returns v as a contiguous view of a dtype. It copies only if it must.
func (j *job) dense(v backend.View, dtype backend.DType) backend.View {
	if v.Strides == nil && v.DType == dtype {
		return v
	}
	copied := j.temporary(dtype, v.Shape)
	copyView(j.Cancel, address(&copied), dtype, &v)
	return copied
}

// denseMatrices is dense for a stack of matrices, except that transposed ones stay so, which is quicker.
func (j *job) denseMatrices(v backend.View, dtype backend.DType) backend.View {
	last := len(v.Shape) - 1
	if v.Strides == nil || v.Strides[last-1] != 1 {
		return j.dense(v, dtype)
	}
	return swapLastAxes(j.dense(swapLastAxes(v), dtype))
}

func swapLastAxes(v backend.View) backend.View {
	order, last := make([]int, len(v.Shape)), len(v.Shape)-1
	for axis := range order {
		order[axis] = axis
	}
	order[last-1], order[last] = last, last-1
	return v.Permute(order)
}

func elements[T any](v backend.View) []T { return slice[T](address(&v), v.Shape.Size()) }

// input returns the elements of input i, row-major, which must not be modified.
func input[T number](j *job, i int) []T { return elements[T](j.dense(j.In[i], dtypeOf[T]())) }

// output returns room for the elements of output i. The kernel must set them all.
func output[T number](j *job, i int) []T {
	return elements[T](j.written(&j.Out[i], j.room(j.Out[i], dtypeOf[T]())))
}

// updated returns the elements of input i, a variable, for the kernel to change.
func updated[T number](j *job, i int) []T {
	return elements[T](j.written(&j.In[i], j.dense(j.In[i], dtypeOf[T]())))
}

// scratch returns n uninitialised elements that last until the kernel returns.
func scratch[T number](j *job, n int) []T {
	return elements[T](j.temporary(dtypeOf[T](), backend.Shape{n}))
}

func (j *job) room(v backend.View, dtype backend.DType) backend.View {
	if v.DType == dtype {
		return v
	}
	return j.temporary(dtype, v.Shape)
}

func (j *job) written(dst *backend.View, src backend.View) backend.View {
	if src.DType != dst.DType {
		j.stores = append(j.stores, store{dst, src})
	}
	return src
}

// taskElements is about how many elements one task of the pool handles. Less
// work than that wakes no thread.
const taskElements = 1 << 15

// parallel calls f on ranges that cover n items, each of about cost elements.
// The ranges do not depend on the number of threads, so neither do results.
func parallel(cancel backend.Canceller, n, cost int, f func(from, to int)) {
	if n == 0 {
		return
	}
	grain := max(1, taskElements/max(1, cost))
	if n <= grain {
		poll(cancel)
		f(0, n)
		return
	}
	// An even number of equal ranges keeps threads from waiting for the last one. Long ones are whole tiles.
	if grain = ceilDiv(n, 2*ceilDiv(n, 2*grain)); grain >= 8*tile {
		grain = ceilDiv(grain, tile) * tile
	}
	pool.For(ceilDiv(n, grain), func(task int) {
		poll(cancel)
		f(task*grain, min(n, (task+1)*grain))
	})
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// poll ends the kernel if it is cancelled.
func poll(cancel backend.Canceller) {
	if cancel.Cancelled() {
		fail(status.Cancelled, "interrupted")
	}
}

// eachRow calls f in parallel for each row along a shape's last axis, with the
// bounds of its elements.
func (j *job) eachRow(shape backend.Shape, f func(row, from, to int)) {
	if n := shape[len(shape)-1]; n > 0 {
		parallel(j.Cancel, shape.Size()/n, n, func(from, to int) {
			for row := from; row < to; row++ {
				f(row, row*n, (row+1)*n)
			}
		})
	}
}

// copyElements copies n adjacent elements.
func copyElements(dst, src unsafe.Pointer, n int, dtype backend.DType) {
	if dtype == backend.String {
		copy(slice[string](dst, n), slice[string](src, n))
		return
	}
	n *= dtype.Size()
	copy(slice[byte](dst, n), slice[byte](src, n))
}
