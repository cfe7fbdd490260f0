// Package tensorbytes moves tensors to and from their bytes, row-major and
// little-endian, with no copy in between where the memory allows. File formats build on it.
package tensorbytes

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"unsafe"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/foreign"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// chunkBytes is how many bytes move between two checks for an interrupt.
const chunkBytes = 16 << 20

// Count returns the elements of a shape that a file declares, or an error if no
// tensor can have it. The count times any dtype's size fits an int.
func Count(shape tensor.Shape) (int, error) {
	err := tensor.Try(func() { raw.CheckSpec("", backend.Spec{DType: tensor.Complex128, Shape: shape}) })
	if err != nil {
		return 0, status.Errorf(status.DataLoss, "", "%w", err)
	}
	return shape.Size(), nil
}

// Fill returns a new tensor on CPU:0, all of whose bytes f must set. No tape or trace records it. The dtype
// must not be String.
func Fill(dtype tensor.DType, shape tensor.Shape, f func(data []byte) error) (x *tensor.Tensor, err error) {
	defer status.Catch(&err)
	count, err := Count(shape)
	if err != nil {
		return nil, err
	}
	spec := backend.Spec{DType: dtype, Shape: slices.Clone(shape)}
	buffer, err := devices.Host.Alloc(dtype, count)
	if err != nil {
		return nil, status.Errorf(status.CodeOf(err), "", "no room for %v: %w", spec, err)
	}
	made := eager.New(devices.Host, backend.View{Spec: spec, Buffer: buffer})
	defer func() {
		if x == nil {
			made.Release()
		}
	}()
	start := devices.Host.Backend.(devices.HostMemory).Start(buffer)
	data := unsafe.Slice((*byte)(start), count*dtype.Size())
	if err := f(data); err != nil {
		return nil, err
	}
	if dtype == tensor.Bool { // in a file, any byte but 0 is true
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	return raw.Public(made), nil
}

// ReadFull fills data from r. It ends the goroutine if its cell is interrupted.
func ReadFull(r io.Reader, data []byte) error {
	for done := 0; done < len(data); {
		scope.ExitIfCancelled()
		end := min(done+chunkBytes, len(data))
		n, err := readAndPrefault(r, data[done:end], data[end:min(end+chunkBytes, len(data))])
		done += n
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return status.Errorf(status.DataLoss, "", "the file is cut short, after %d of %d bytes of data", done, len(data))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readAndPrefault fills data, while another goroutine touches the pages of next so that their page faults
// overlap with the read. In fresh memory, the faults cost about as much as the reading.
func readAndPrefault(r io.Reader, data, next []byte) (int, error) {
	if len(next) > 0 {
		var toucher sync.WaitGroup
		defer toucher.Wait()
		toucher.Go(func() {
			for i, page := 0, os.Getpagesize(); i < len(next); i += page {
				next[i] = 0
			}
		})
	}
	return io.ReadFull(r, data)
}

// View calls f with the bytes of x, which may be on any device and is not of
// dtype String. f must neither change nor keep them.
func View(x *tensor.Tensor, f func(data []byte) error) (err error) {
	defer status.Catch(&err)
	inner := raw.Inner(x)
	size := inner.Spec().Shape.Size() * inner.Spec().DType.Size()
	if !inner.Device().IsCPU() {
		return f(lists.Bytes(inner.Read("", nil)))
	}
	data, holder, _ := foreign.Share("", inner)
	defer holder.Release()
	return f(unsafe.Slice((*byte)(data), size))
}

// Write writes the bytes of x. It ends the goroutine if its cell is interrupted.
func Write(w io.Writer, x *tensor.Tensor) error {
	return View(x, func(data []byte) error {
		for part := range slices.Chunk(data, chunkBytes) {
			scope.ExitIfCancelled()
			if _, err := w.Write(part); err != nil {
				return err
			}
		}
		return nil
	})
}

// Slice returns the bytes that Fill or View gave as values of their type.
func Slice[T any](data []byte) []T {
	if len(data) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), len(data)/int(unsafe.Sizeof(*new(T))))
}
