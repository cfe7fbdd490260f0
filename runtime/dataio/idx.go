package dataio

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var idxTypes = map[byte]tensor.DType{
	0x08: tensor.Uint8, 0x09: tensor.Int8, 0x0b: tensor.Int16, 0x0c: tensor.Int32, 0x0d: tensor.Float32, 0x0e: tensor.Float64,
}

// readIDX reads a stream that holds at most size bytes. Memory grows with the
// data that arrives, never with what the header claims.
func readIDX(r io.Reader, size int64, s settings) (x *tensor.Tensor, err error) {
	dtype, shape, err := readIDXHeader(r)
	if err != nil {
		return nil, err
	}
	bytes := float64(dtype.Size()) // a float cannot wrap around
	for _, n := range shape {
		bytes = min(bytes*float64(n), 1e30)
	}
	if bytes > float64(size) {
		return nil, status.Errorf(status.DataLoss, "", "the header declares %v%v, which is more than the file can hold", dtype, shape)
	}
	if bytes > float64(s.maxBytes) {
		return nil, status.Errorf(status.ResourceExhausted, "", "%v%v is over the limit of %d bytes; raise it with dataio.MaxBytes", dtype, shape, s.maxBytes)
	}
	// Asking for one byte more finds surplus data, and makes gzip check its sum.
	data, err := io.ReadAll(io.LimitReader(r, int64(bytes)+1))
	switch {
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, err
	case len(data) > int(bytes):
		return nil, status.Errorf(status.DataLoss, "", "there is more data than the %v%v that the header declares", dtype, shape)
	case err != nil || len(data) < int(bytes):
		return nil, status.Errorf(status.DataLoss, "", "the file is cut short, after %d of the %d bytes of %v%v", len(data), int(bytes), dtype, shape)
	}
	var values any = data
	if dtype != tensor.Uint8 {
		values = dtype.MakeSlice(len(data) / dtype.Size())
		if _, err := binary.Decode(data, binary.BigEndian, values); err != nil {
			return nil, err
		}
	}
	err = tensor.Try(func() { x = tensor.Of(values).Reshape(shape...) })
	return x, err
}

func readIDXHeader(r io.Reader) (tensor.DType, tensor.Shape, error) {
	var magic [4]byte
	if _, err := io.ReadFull(r, magic[:]); err != nil {
		return 0, nil, status.Errorf(status.DataLoss, "", "no IDX header: %w", err)
	}
	dtype, known := idxTypes[magic[2]]
	if magic[0] != 0 || magic[1] != 0 || !known {
		return 0, nil, status.Errorf(status.InvalidArgument, "", "not an IDX file: it begins with %q", magic)
	}
	lengths := make([]uint32, magic[3])
	if err := binary.Read(r, binary.BigEndian, lengths); err != nil {
		return 0, nil, status.Errorf(status.DataLoss, "", "the IDX header is cut short: %w", err)
	}
	shape := make(tensor.Shape, len(lengths))
	for i, n := range lengths {
		shape[i] = int(n)
	}
	return dtype, shape, nil
}
