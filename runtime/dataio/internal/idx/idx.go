// Package idx reads and writes IDX, the big-endian format of MNIST.
package idx

import (
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Magic begins an IDX file.
const Magic = "\x00\x00"

// dtypes is indexed by the header's third byte.
var dtypes = [256]tensor.DType{
	0x08: tensor.Uint8, 0x09: tensor.Int8, 0x0b: tensor.Int16, 0x0c: tensor.Int32, 0x0d: tensor.Float32, 0x0e: tensor.Float64,
}

// Read returns a file's tensor.
func Read(s *stream.Stream) (*tensor.Tensor, error) {
	var head [4]byte
	if _, err := io.ReadFull(s, head[:]); err != nil {
		return nil, stream.Truncated(err, "its IDX header")
	}
	dtype := dtypes[head[2]]
	if string(head[:2]) != Magic || dtype == 0 {
		return nil, stream.Corrupt("not an IDX file: it begins with %q", head)
	}
	lengths := make([]uint32, head[3])
	if err := binary.Read(s, binary.BigEndian, lengths); err != nil {
		return nil, stream.Truncated(err, "its IDX header")
	}
	shape := make(tensor.Shape, len(lengths))
	for i, n := range lengths {
		shape[i] = int(n)
	}
	return s.ReadTensor(dtype, shape, true, len(head)+4*len(shape))
}

// Write writes x as a file.
func Write(w io.Writer, x *tensor.Tensor) error {
	code := slices.Index(dtypes[:], x.DType())
	if code < 0 {
		return status.Errorf(status.InvalidArgument, "", "IDX holds uint8, int8, int16, int32, float32 and float64, not %v; convert with As, or save as .npy", x.DType())
	}
	header := append([]byte(Magic), byte(code), byte(x.Rank()))
	for _, n := range x.Shape() {
		if n > math.MaxUint32 {
			return status.Errorf(status.InvalidArgument, "", "shape %v has an axis too long for IDX; save as .npy", x.Shape())
		}
		header = binary.BigEndian.AppendUint32(header, uint32(n))
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	return tensorbytes.Write(swapper{w, x.DType().Size()}, x)
}

// A swapper changes the byte order of the whole values that it is given.
type swapper struct {
	io.Writer
	width int
}

func (s swapper) Write(values []byte) (int, error) {
	swapped := append(make([]byte, 0, len(values)+16), values...) // a tiny allocation may not be aligned
	stream.SwapBytes(swapped, s.width)
	return s.Writer.Write(swapped)
}
