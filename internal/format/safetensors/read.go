// Package safetensors reads and writes the safetensors format: the length of a
// JSON header, the header, and then the bytes of named tensors.
//
// Errors are [*status.Error]s with no op, or those of the reader or writer.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// MaxHeader is the format's own limit on the bytes of a header.
const MaxHeader = 100_000_000

const (
	prefixSize  = 8
	metadataKey = "__metadata__"
	// maxShapeText keeps a shape of millions of axes from being decoded.
	maxShapeText = 4096
)

// A File is a header that has been checked, over the data that it describes.
type File struct {
	// Metadata is never nil.
	Metadata map[string]string
	// Entries are in the order of their data.
	Entries []Entry

	data *io.SectionReader
}

// An Entry describes one tensor.
type Entry struct {
	Name string
	// DType is what Read gives: BFloat16 for floats of 8 bits and fewer.
	DType tensor.DType
	Shape tensor.Shape

	stored   string
	from, to int64
	data     io.ReaderAt // of its own file, which may be one shard of several
	remote   bool
}

func corrupt(format string, args ...any) error {
	return status.Errorf(status.DataLoss, "", format, args...)
}

// Open reads the header of a file of size bytes. It refuses one whose tensors do
// not cover the rest of the file exactly, so a Read allocates only for data that is there.
func Open(r io.ReaderAt, size int64) (*File, error) {
	if size < prefixSize {
		return nil, corrupt("the file has %d bytes, too few for a safetensors header", size)
	}
	stream := io.NewSectionReader(r, 0, size)
	var prefix [prefixSize]byte
	if err := tensorbytes.ReadFull(stream, prefix[:]); err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(prefix[:])
	switch {
	case length > MaxHeader:
		return nil, corrupt("not a safetensors file: it begins with %q, which declares a header over the limit of %d bytes", prefix, MaxHeader)
	case int64(length) > size-prefixSize:
		return nil, corrupt("the file is cut short: it declares a header of %d bytes, but has %d in all", length, size)
	}
	header := make([]byte, length)
	if err := tensorbytes.ReadFull(stream, header); err != nil {
		return nil, err
	}
	start := prefixSize + int64(length)
	f := &File{Metadata: map[string]string{}, data: io.NewSectionReader(r, start, size-start)}
	if err := f.parse(header); err != nil {
		return nil, corrupt("bad safetensors header: %w", err)
	}
	if err := f.checkCoverage(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) parse(header []byte) error {
	if !utf8.Valid(header) {
		return errors.New("it is not UTF-8")
	}
	return eachMember(header, func(name string, value []byte) error {
		if name == metadataKey {
			return f.parseMetadata(value)
		}
		entry, err := parseEntry(value)
		if err != nil {
			return fmt.Errorf("tensor %.200q: %w", name, err)
		}
		entry.Name, entry.data = name, f.data
		f.Entries = append(f.Entries, entry)
		return nil
	})
}

func (f *File) parseMetadata(object []byte) error {
	if string(object) == "null" {
		return nil
	}
	return eachMember(object, func(key string, value []byte) error {
		var text string
		if value[0] != '"' || json.Unmarshal(value, &text) != nil {
			return fmt.Errorf("the metadata %.200q is not a string", key)
		}
		f.Metadata[key] = text
		return nil
	})
}

// eachMember walks a JSON object. Unlike json.Unmarshal, it refuses a repeated key and minds case.
func eachMember(object []byte, visit func(key string, value []byte) error) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return fmt.Errorf("%.20q is not a JSON object", object)
	}
	seen := map[string]bool{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return fmt.Errorf("the JSON object has a bad key, or is not closed: %w", err)
		}
		key, _ := token.(string)
		if seen[key] {
			return fmt.Errorf("the key %.200q comes twice", key)
		}
		seen[key] = true
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	if last, _ := decoder.Token(); last != json.Delim('}') {
		return errors.New("the JSON object is not closed")
	}
	if _, err := decoder.Token(); err != io.EOF {
		return errors.New("there is more after the JSON object")
	}
	return nil
}

func parseEntry(object []byte) (e Entry, err error) {
	var offsets []int
	err = eachMember(object, func(key string, value []byte) (err error) {
		switch key {
		case "dtype":
			err = json.Unmarshal(value, &e.stored)
		case "shape":
			e.Shape, err = parseCounts(value)
		case "data_offsets":
			offsets, err = parseCounts(value)
		}
		return err
	})
	stored, known := storedTypes[e.stored]
	switch {
	case err != nil:
		return e, err
	case e.stored == "" || e.Shape == nil || len(offsets) != 2:
		return e, errors.New("it needs a dtype, a shape and two data_offsets")
	case !known:
		return e, fmt.Errorf("the dtype %.40q is unknown", e.stored)
	}
	count, err := tensorbytes.Count(e.Shape)
	if err != nil {
		return e, err
	}
	e.DType, e.from, e.to = stored.dtype, int64(offsets[0]), int64(offsets[1])
	if tailBits := count % 8 * stored.bits; tailBits%8 != 0 || count/8*stored.bits+tailBits/8 != offsets[1]-offsets[0] {
		return e, fmt.Errorf("%s%v does not fill the bytes from %d to %d", e.stored, e.Shape, e.from, e.to)
	}
	return e, nil
}

func parseCounts(list []byte) ([]int, error) {
	var items []json.RawMessage
	if len(list) > maxShapeText || list[0] != '[' || json.Unmarshal(list, &items) != nil {
		return nil, fmt.Errorf("%.40s is not a short list of counts", list)
	}
	counts := make([]int, len(items))
	for i, item := range items {
		n, err := strconv.ParseUint(string(item), 10, 63)
		if err != nil {
			return nil, fmt.Errorf("%.40s is not a count", item)
		}
		counts[i] = int(n)
	}
	return counts, nil
}

func (f *File) checkCoverage() error {
	slices.SortStableFunc(f.Entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	var end int64
	for _, e := range f.Entries {
		if e.from != end {
			return corrupt("tensor %.200q starts at byte %d of the data, but what comes before it ends at %d", e.Name, e.from, end)
		}
		end = e.to
	}
	switch size := f.data.Size(); {
	case end > size:
		return corrupt("the file is cut short: the header declares %d bytes of data, but there are %d", end, size)
	case end < size:
		return corrupt("there are %d bytes of data, more than the %d that the header declares", size, end)
	}
	return nil
}

// Read returns one of the file's entries as a tensor on CPU:0. The bytes go
// straight into its memory. It ends the goroutine if its cell is interrupted.
func (f *File) Read(e Entry) (*tensor.Tensor, error) {
	if err := e.checkType(); err != nil {
		return nil, err
	}
	stored := storedTypes[e.stored]
	return tensorbytes.Fill(e.DType, e.Shape, func(data []byte) error {
		packed := data[:e.to-e.from]
		if err := tensorbytes.ReadFull(e.reader(), packed); err != nil {
			return fmt.Errorf("tensor %.200q: %w", e.Name, err)
		}
		if stored.decode != nil {
			stored.widen(tensorbytes.Slice[uint16](data), packed)
		}
		return nil
	})
}

func (e Entry) checkType() error {
	if stored := storedTypes[e.stored]; stored.bits < 8 && stored.decode == nil {
		return status.Errorf(status.Unimplemented, "", "tensor %.200q is %s, which cannot be read; save it as BF16", e.Name, e.stored)
	}
	return nil
}

// ReadAll is Read for every entry.
func (f *File) ReadAll() (map[string]*tensor.Tensor, error) {
	tensors := make(map[string]*tensor.Tensor, len(f.Entries))
	for _, e := range f.Entries {
		x, err := f.Read(e)
		if err != nil {
			return nil, err
		}
		tensors[e.Name] = x
	}
	return tensors, nil
}
