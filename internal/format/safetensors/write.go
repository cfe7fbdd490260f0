package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Write writes tensors, which may be on any device, and metadata, which may be
// nil. The same arguments give the same bytes. It writes nothing if it refuses
// them, and it ends the goroutine if its cell is interrupted.
func Write(w io.Writer, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	names := slices.Sorted(maps.Keys(tensors))
	if err := check(names, tensors, metadata); err != nil {
		return err
	}
	// With the widest elements first, each tensor is aligned for a reader that maps the file.
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(tensors[b].DType().Size(), tensors[a].DType().Size()) })
	header, err := encodeHeader(names, tensors, metadata)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, name := range names {
		if err := tensorbytes.Write(w, tensors[name]); err != nil {
			return err
		}
	}
	return nil
}

func refuse(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, "", format, args...)
}

func check(names []string, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	for _, name := range names {
		switch x := tensors[name]; {
		case name == metadataKey || !utf8.ValidString(name):
			return refuse("safetensors cannot name a tensor %q", name)
		case x == nil:
			return refuse("tensor %q is nil", name)
		case storedName(x.DType()) == "":
			return refuse("tensor %q is %v, which safetensors cannot hold; .npz can", name, x.DType())
		}
	}
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return refuse("the metadata %q is not UTF-8", key)
		}
	}
	return nil
}

func encodeHeader(names []string, tensors map[string]*tensor.Tensor, metadata map[string]string) ([]byte, error) {
	type description struct {
		DType   string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets [2]int `json:"data_offsets"`
	}
	members := make(map[string]any, len(names)+1)
	if len(metadata) > 0 {
		members[metadataKey] = metadata
	}
	from := 0
	for _, name := range names {
		dtype, shape := tensors[name].DType(), tensors[name].Shape()
		to := from + shape.Size()*dtype.Size()
		members[name] = description{storedName(dtype), append([]int{}, shape...), [2]int{from, to}}
		from = to
	}
	header, err := json.Marshal(members)
	if err != nil {
		return nil, err
	}
	header = append(header, bytes.Repeat([]byte{' '}, -len(header)&7)...)
	if len(header) > MaxHeader {
		return nil, refuse("the header takes %d bytes, over the format's limit of %d", len(header), MaxHeader)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), nil
}
