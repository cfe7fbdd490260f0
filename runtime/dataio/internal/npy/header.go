// Package npy reads and writes NumPy's .npy and .npz files.
package npy

import (
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const (
	// Magic begins an npy file.
	Magic = "\x93NUMPY"

	maxHeader = 1<<16 - 1
	alignment = 64
	// widenedNote follows the header's dictionary when float32 values stand for
	// bfloat16 ones, which NumPy lacks. To NumPy it is a comment.
	widenedNote = "# bfloat16"
)

// typeCodes has NumPy's kind and width for each dtype of numbers that it has.
var typeCodes = [...]string{
	tensor.Bool: "b1",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
	tensor.Complex64: "c8", tensor.Complex128: "c16",
}

type header struct {
	// code is the type without its byte order, such as "f4" or "U12".
	code                        string
	shape                       tensor.Shape
	bigEndian, fortran, widened bool
	// size counts the bytes before the data.
	size int
}

// member matches the first key and value of what is left of the dictionary.
var member = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*['"](\w+)['"]\s*:\s*('[^']*'|"[^"]*"|True|False|\([^()]*\)|\[)\s*,?`)
})

func readHeader(s *stream.Stream) (header, error) {
	var lead [len(Magic) + 2]byte
	n, err := io.ReadFull(s, lead[:])
	if !strings.HasPrefix(Magic, string(lead[:min(n, len(Magic))])) {
		return header{}, stream.Corrupt("not an npy file: it begins with %q", lead[:n])
	}
	if err != nil {
		return header{}, stream.Truncated(err, "its npy header")
	}
	var length [4]byte
	lengthSize := 4
	switch version := lead[len(Magic)]; version {
	case 1:
		lengthSize = 2
	case 2, 3:
	default:
		return header{}, status.Errorf(status.Unimplemented, "", "npy version %d is unknown; versions 1 to 3 can be read", version)
	}
	if _, err := io.ReadFull(s, length[:lengthSize]); err != nil {
		return header{}, stream.Truncated(err, "its npy header")
	}
	size := binary.LittleEndian.Uint32(length[:])
	if size > maxHeader {
		return header{}, stream.Corrupt("the npy header claims %d bytes, over the limit of %d", size, maxHeader)
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(s, text); err != nil {
		return header{}, stream.Truncated(err, "its npy header")
	}
	h, err := parseHeader(string(text))
	h.size = len(lead) + lengthSize + len(text)
	return h, err
}

// parseHeader reads a Python dictionary of descr, fortran_order and shape.
func parseHeader(text string) (h header, err error) {
	malformed := stream.Corrupt("bad npy header: %.120q", strings.TrimSpace(text))
	rest, opened := strings.CutPrefix(strings.TrimSpace(text), "{")
	values := map[string]string{}
	for range 3 {
		match := member().FindStringSubmatch(rest)
		if match == nil {
			return h, malformed
		}
		if match[2] == "[" {
			return h, status.Errorf(status.Unimplemented, "", "a structured array is not a tensor; save its fields with numpy.savez")
		}
		values[match[1]], rest = match[2], rest[len(match[0]):]
	}
	note, closed := strings.CutPrefix(strings.TrimSpace(rest), "}")
	note = strings.TrimSpace(note)
	descr, order, shape := strings.Trim(values["descr"], `'"`), values["fortran_order"], values["shape"]
	if !opened || !closed || note != "" && note[0] != '#' || order != "True" && order != "False" || !strings.HasPrefix(shape, "(") {
		return h, malformed
	}
	h.code, h.bigEndian = strings.TrimLeft(descr, "<>|="), strings.HasPrefix(descr, ">")
	h.fortran, h.widened = order == "True", note == widenedNote
	for length := range strings.FieldsFuncSeq(strings.Trim(shape, "()"), func(r rune) bool { return r == ',' || r == ' ' }) {
		n, err := strconv.ParseUint(strings.TrimSuffix(length, "L"), 10, 63) // Python 2 wrote the L
		if err != nil {
			return h, malformed
		}
		h.shape = append(h.shape, int(n))
	}
	if h.code == "" {
		return h, malformed
	}
	return h, nil
}

// dtype returns the dtype of the header's numbers.
func (h header) dtype() (tensor.DType, error) {
	if dtype := slices.Index(typeCodes[:], h.code); dtype >= 0 {
		return tensor.DType(dtype), nil
	}
	advice := "convert it with astype before saving"
	switch {
	case h.code[0] == 'O':
		advice = "it holds pickled Python objects; save text with astype(str), and numbers with astype(float)"
	case h.code == "V2":
		advice = "if it holds bfloat16, load it with dataio.As(tensor.BFloat16)"
	}
	return 0, status.Errorf(status.Unimplemented, "", "NumPy's type %.20q is not a dtype: %s", h.code, advice)
}

func (h header) write(w io.Writer) error {
	order := "<"
	if h.code[0] == 'S' || h.code[0] != 'U' && h.code[1:] == "1" {
		order = "|"
	}
	var shape strings.Builder
	for _, n := range h.shape {
		fmt.Fprintf(&shape, "%d, ", n)
	}
	lengths := strings.TrimSuffix(shape.String(), ", ")
	if len(h.shape) == 1 {
		lengths += ","
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, h.code, lengths)
	if h.widened {
		text += " " + widenedNote
	}
	lead := []byte(Magic + "\x01\x00")
	text += strings.Repeat(" ", -(len(lead)+2+len(text)+1)&(alignment-1)) + "\n"
	_, err := w.Write(append(binary.LittleEndian.AppendUint16(lead, uint16(len(text))), text...))
	return err
}
