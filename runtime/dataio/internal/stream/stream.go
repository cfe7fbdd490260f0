// Package stream reads files whose headers are not trusted. If a file of 100 bytes declares a billion
// elements, it is refused before any memory is allocated for them. So is a decompression bomb.
package stream

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/internal/system/hostmemory"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const (
	// MaxInflation is the most that deflate can expand its input.
	MaxInflation = 1032
	// DefaultLimit is the most bytes that compressed data may expand to, unless another limit is set.
	DefaultLimit = 8 << 30

	bufferSize = 64 << 10
)

// A Stream is the content of a file.
type Stream struct {
	*bufio.Reader
	// Most is a bound on the content's length. It is the length, unless Compressed is set.
	Most       int64
	Compressed bool
	// Limit is the most bytes that the content may ask for. 0 is the default:
	// DefaultLimit for what is compressed, and none for the rest.
	Limit int64
}

// Open returns the content of a file of size bytes, decompressed if it is gzip.
func Open(r io.Reader, size, limit int64) (*Stream, error) {
	s := &Stream{Reader: bufio.NewReaderSize(r, int(min(size, bufferSize))), Most: size, Limit: limit}
	if !s.Begins("\x1f\x8b") {
		return s, nil
	}
	inflated, err := gzip.NewReader(s.Reader)
	if err != nil {
		return nil, Truncated(err, "its gzip header")
	}
	return &Stream{bufio.NewReader(inflated), min(size, math.MaxInt64/MaxInflation) * MaxInflation, true, limit}, nil
}

// Corrupt returns the error for a damaged file.
func Corrupt(format string, args ...any) error {
	return status.Errorf(status.DataLoss, "", format, args...)
}

// Truncated explains the end of a file in the middle of a part, and returns any other error as it is.
func Truncated(err error, part string) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Corrupt("the file is cut short, in %s", part)
	}
	return err
}

// Begins reports whether the unread content starts with prefix.
func (s *Stream) Begins(prefix string) bool {
	head, _ := s.Peek(len(prefix))
	return string(head) == prefix
}

// CheckLimit refuses what would take more bytes than the limit or the machine allows.
func CheckLimit(what string, size, limit int64, compressed bool) error {
	if limit == 0 && compressed {
		limit = DefaultLimit
	}
	switch {
	case limit > 0 && size > limit:
		return status.Errorf(status.ResourceExhausted, "", "%s is over the limit of %d bytes, which dataio.MaxBytes sets", what, limit)
	case size > int64(hostmemory.Total()):
		return status.Errorf(status.ResourceExhausted, "", "%s needs %d bytes, more than this machine's memory", what, size)
	}
	return nil
}

// CheckArray checks that the content can hold an array of elements of width bytes, after a header of used
// bytes, and returns the number of elements.
func (s *Stream) CheckArray(dtype tensor.DType, shape tensor.Shape, width, used int) (int, error) {
	count, err := tensorbytes.Count(shape)
	if err != nil {
		return 0, fmt.Errorf("the header declares what no tensor can be: %w", err)
	}
	over, size := bits.Mul64(uint64(count), uint64(width))
	if over != 0 || size > uint64(max(s.Most-int64(used), 0)) {
		return 0, Corrupt("the file is cut short: the header declares %v%v, which is more than it can hold", dtype, shape)
	}
	return count, CheckLimit(fmt.Sprintf("%v%v", dtype, shape), max(int64(size), int64(count*dtype.Size())), s.Limit, s.Compressed)
}

// ReadTensor reads the rest of the content, which follows a header of used bytes, straight into a tensor.
func (s *Stream) ReadTensor(dtype tensor.DType, shape tensor.Shape, bigEndian bool, used int) (*tensor.Tensor, error) {
	if _, err := s.CheckArray(dtype, shape, dtype.Size(), used); err != nil {
		return nil, err
	}
	return tensorbytes.Fill(dtype, shape, func(data []byte) error {
		if err := tensorbytes.ReadFull(s, data); err != nil {
			return err
		}
		if bigEndian {
			SwapBytes(data, dtype.Real().Size())
		}
		return s.End()
	})
}

// End checks that nothing is left, which also makes gzip and zip check their sums.
func (s *Stream) End() error {
	switch _, err := s.ReadByte(); err {
	case nil:
		return Corrupt("there is more data than the header declares")
	case io.EOF:
		return nil
	default:
		return Truncated(err, "its checksum")
	}
}

// ReadAll returns the rest of the content.
func (s *Stream) ReadAll() ([]byte, error) { return s.ReadAllThrough(s) }

// ReadAllThrough returns all that r gives, which decodes the stream.
func (s *Stream) ReadAllThrough(r io.Reader) ([]byte, error) {
	all := new(bytes.Buffer)
	if !s.Compressed {
		if err := CheckLimit("the file", s.Most, s.Limit, false); err != nil {
			return nil, err
		}
		all = bytes.NewBuffer(column.Make[byte](int(s.Most) + bytes.MinRead)[:0])
	}
	for {
		scope.ExitIfCancelled()
		n, err := all.ReadFrom(io.LimitReader(r, 1<<20))
		if n == 0 || err != nil {
			return all.Bytes(), Truncated(err, "its compressed data")
		}
		if !s.Compressed {
			continue
		}
		// The buffer doubles, and the Go heap cannot refuse.
		const what = "the decompressed file"
		if err := cmp.Or(CheckLimit(what, int64(all.Len()), s.Limit, true), CheckLimit(what, 3*int64(all.Len()), 0, false)); err != nil {
			return nil, err
		}
	}
}

// SwapBytes changes the byte order of values of width bytes, which are aligned.
func SwapBytes(data []byte, width int) {
	switch width {
	case 2:
		swap(data, bits.ReverseBytes16)
	case 4:
		swap(data, bits.ReverseBytes32)
	case 8:
		swap(data, bits.ReverseBytes64)
	}
}

func swap[T any](data []byte, reverse func(T) T) {
	values := tensorbytes.Slice[T](data)
	for i, v := range values {
		values[i] = reverse(v)
	}
}
