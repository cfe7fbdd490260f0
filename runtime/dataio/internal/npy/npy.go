package npy

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Read returns an npy file's tensor. If wanted is BFloat16, that is the meaning
// of the untyped 16-bit values that JAX writes.
func Read(s *stream.Stream, wanted tensor.DType) (*tensor.Tensor, error) {
	h, err := readHeader(s)
	if err != nil {
		return nil, err
	}
	if h.fortran {
		slices.Reverse(h.shape)
	}
	x, err := readValues(s, h, wanted)
	if err != nil || !h.fortran {
		return x, err
	}
	defer raw.Release(x)
	order := make([]int, x.Rank())
	for i := range order {
		order[i] = len(order) - 1 - i
	}
	return x.Permute(order...), nil
}

func readValues(s *stream.Stream, h header, wanted tensor.DType) (*tensor.Tensor, error) {
	switch {
	case h.code[0] == 'U' || h.code[0] == 'S':
		return readStrings(s, h)
	case h.code == "V2" && wanted == tensor.BFloat16:
		return s.ReadTensor(wanted, h.shape, h.bigEndian, h.size)
	}
	dtype, err := h.dtype()
	if err != nil {
		return nil, err
	}
	x, err := s.ReadTensor(dtype, h.shape, h.bigEndian, h.size)
	if err != nil || !h.widened || dtype != tensor.Float32 {
		return x, err
	}
	exact := true // unless the file was changed in place
	err = tensorbytes.View(x, func(data []byte) error {
		exact = !slices.ContainsFunc(tensorbytes.Slice[uint32](data), func(bits uint32) bool { return uint16(bits) != 0 })
		return nil
	})
	if err != nil || !exact {
		return x, err
	}
	defer raw.Release(x)
	return x.As(tensor.BFloat16), nil
}

// readStrings reads text in UTF-32, or bytes. Each element is padded with zeros to one width.
func readStrings(s *stream.Stream, h header) (*tensor.Tensor, error) {
	length, err := strconv.ParseUint(h.code[1:], 10, 29)
	if err != nil || length == 0 {
		return nil, stream.Corrupt("bad npy header: %.20q is not a type of strings", h.code)
	}
	width := int(length)
	if h.code[0] == 'U' {
		width *= 4
	}
	count, err := s.CheckArray(tensor.String, h.shape, width, h.size)
	if err != nil {
		return nil, err
	}
	var texts []string
	var element bytes.Buffer // these grow with the data that is really there
	for range count {
		scope.ExitIfCancelled()
		element.Reset()
		if _, err := io.CopyN(&element, s, int64(width)); err != nil {
			return nil, stream.Truncated(err, "its strings")
		}
		text := element.Bytes()
		if h.code[0] == 'U' {
			if text, err = toUTF8(text, h.bigEndian); err != nil {
				return nil, err
			}
		}
		texts = append(texts, string(bytes.TrimRight(text, "\x00")))
	}
	if err := s.End(); err != nil {
		return nil, err
	}
	return raw.FromHost("", devices.Host, backend.Spec{DType: tensor.String, Shape: h.shape}, texts), nil
}

// toUTF8 converts UTF-32 in place.
func toUTF8(text []byte, bigEndian bool) ([]byte, error) {
	var order binary.ByteOrder = binary.LittleEndian
	if bigEndian {
		order = binary.BigEndian
	}
	converted := text[:0]
	for unit := range slices.Chunk(text, 4) {
		r := rune(order.Uint32(unit))
		if !utf8.ValidRune(r) {
			return nil, stream.Corrupt("a string holds %#x, which is not a character", uint32(r))
		}
		converted = utf8.AppendRune(converted, r)
	}
	return converted, nil
}

// Write writes x as an npy file. BFloat16 is written as float32, with a note that makes Read narrow it again.
func Write(w io.Writer, x *tensor.Tensor) error {
	h := header{shape: x.Shape()}
	switch x.DType() {
	case tensor.String:
		return writeStrings(w, h, x.Strings())
	case tensor.BFloat16:
		h.widened, x = true, x.As(tensor.Float32)
		defer raw.Release(x)
	}
	h.code = typeCodes[x.DType()]
	if err := h.write(w); err != nil {
		return err
	}
	return tensorbytes.Write(w, x)
}

// writeStrings writes text, or bytes if some string is not UTF-8.
func writeStrings(w io.Writer, h header, texts []string) error {
	kind, unit, length := "U", 4, utf8.RuneCountInString
	if slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }) {
		kind, unit, length = "S", 1, func(text string) int { return len(text) }
	}
	longest := 1
	for _, text := range texts {
		if strings.HasSuffix(text, "\x00") {
			return status.Errorf(status.InvalidArgument, "", "the string %.40q ends with a zero byte, which NumPy takes for padding", text)
		}
		longest = max(longest, length(text))
	}
	h.code = kind + strconv.Itoa(longest)
	if err := h.write(w); err != nil {
		return err
	}
	element := make([]byte, longest*unit)
	for _, text := range texts {
		scope.ExitIfCancelled()
		clear(element)
		if kind == "S" {
			copy(element, text)
		} else {
			for i, r := range []rune(text) {
				binary.LittleEndian.PutUint32(element[unit*i:], uint32(r))
			}
		}
		if _, err := w.Write(element); err != nil {
			return err
		}
	}
	return nil
}
