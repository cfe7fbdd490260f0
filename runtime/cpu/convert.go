package cpu

import (
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/half"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// A converter changes the dtype of n adjacent elements.
type converter func(dst, src unsafe.Pointer, n int)

const dtypeCount = backend.String + 1

// converters is indexed by source and then destination.
var converters = sync.OnceValue(func() *[dtypeCount][dtypeCount]converter {
	table := &[dtypeCount][dtypeCount]converter{
		backend.Bool:       convertersFrom[uint8](),
		backend.Int8:       convertersFrom[int8](),
		backend.Int16:      convertersFrom[int16](),
		backend.Int32:      convertersFrom[int32](),
		backend.Int64:      convertersFrom[int64](),
		backend.Uint8:      convertersFrom[uint8](),
		backend.Uint16:     convertersFrom[uint16](),
		backend.Uint32:     convertersFrom[uint32](),
		backend.Uint64:     convertersFrom[uint64](),
		backend.Float32:    convertersFrom[float32](),
		backend.Float64:    convertersFrom[float64](),
		backend.Float16:    convertersThrough(half.FromFloat16, backend.Float32),
		backend.BFloat16:   convertersThrough(half.FromBFloat16, backend.Float32),
		backend.Complex64:  convertersThrough(func(c complex64) float32 { return real(c) }, backend.Float32),
		backend.Complex128: convertersThrough(func(c complex128) float64 { return real(c) }, backend.Float64),
	}
	table[backend.Uint8][backend.Float32] = func(dst, src unsafe.Pointer, n int) {
		simd.FromUint8(slice[float32](dst, n), slice[uint8](src, n))
	}
	table[backend.Complex64][backend.Bool] = converting(func(c complex64) bool { return c != 0 })
	table[backend.Complex128][backend.Bool] = converting(func(c complex128) bool { return c != 0 })
	table[backend.Complex64][backend.Complex128] = converting(func(c complex64) complex128 { return complex128(c) })
	table[backend.Complex128][backend.Complex64] = converting(func(c complex128) complex64 { return complex64(c) })
	for from, fromName := range vectorNames {
		for to, toName := range vectorNames {
			portable := table[from][to]
			fast := simd.Faster(toName+"From"+fromName, func(dst, src, _, _ unsafe.Pointer, n int) { portable(dst, src, n) })
			table[from][to] = func(dst, src unsafe.Pointer, n int) { fast(dst, src, nil, nil, n) }
		}
	}
	for dtype := range dtypeCount {
		table[dtype][dtype] = func(dst, src unsafe.Pointer, n int) { copyElements(dst, src, n, dtype) }
	}
	return table
})

func convert(dst unsafe.Pointer, to backend.DType, src unsafe.Pointer, from backend.DType, n int) {
	converters()[from][to](dst, src, n)
}

// native is the real types that Go converts between.
type native interface {
	int8 | int16 | int32 | uint8 | uint16 | uint32 | realNumber
}

func convertersFrom[S native]() [dtypeCount]converter {
	return [dtypeCount]converter{
		backend.Bool:       converting(func(x S) bool { return x != 0 }),
		backend.Int8:       convertWrapping[S, int8],
		backend.Int16:      convertWrapping[S, int16],
		backend.Int32:      convertWrapping[S, int32],
		backend.Int64:      convertWrapping[S, int64],
		backend.Uint8:      convertWrapping[S, uint8],
		backend.Uint16:     convertWrapping[S, uint16],
		backend.Uint32:     convertWrapping[S, uint32],
		backend.Uint64:     convertNative[S, uint64],
		backend.Float16:    converting(func(x S) uint16 { return half.Float16(float32(x)) }),
		backend.BFloat16:   converting(func(x S) uint16 { return half.BFloat16(float32(x)) }),
		backend.Float32:    convertNative[S, float32],
		backend.Float64:    convertNative[S, float64],
		backend.Complex64:  converting(func(x S) complex64 { return complex(float32(x), 0) }),
		backend.Complex128: converting(func(x S) complex128 { return complex(float64(x), 0) }),
	}
}

// convertersThrough converts by way of a float, which decode gives.
func convertersThrough[S any, F float](decode func(S) F, through backend.DType) (table [dtypeCount]converter) {
	first, seconds := converting(decode), convertersFrom[F]()
	for to, second := range seconds {
		table[to] = func(dst, src unsafe.Pointer, n int) {
			w := newWorkspace()
			defer w.release()
			between := w.take(through, n)
			first(between, src, n)
			second(dst, between, n)
		}
	}
	table[through] = first
	return table
}

func convertNative[S, D native](dst, src unsafe.Pointer, n int) {
	out := slice[D](dst, n)
	for i, x := range slice[S](src, n) {
		out[i] = D(x)
	}
}

// convertWrapping goes through int64, so that a float beyond a narrow integer's
// range wraps in the same way on every processor.
func convertWrapping[S, D native](dst, src unsafe.Pointer, n int) {
	out := slice[D](dst, n)
	for i, x := range slice[S](src, n) {
		out[i] = D(int64(x))
	}
}

func converting[S, D any](f func(S) D) converter {
	return func(dst, src unsafe.Pointer, n int) {
		out := slice[D](dst, n)
		for i, x := range slice[S](src, n) {
			out[i] = f(x)
		}
	}
}
