package safetensors

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	os.Exit(m.Run())
}

func samples() map[string]*tensor.Tensor {
	all := map[string]*tensor.Tensor{
		"scalar": tensor.Of(2.5), "empty": tensor.Zeros(0, 3), "large": tensor.Arange(20000),
		"view": tensor.Arange(6).Reshape(2, 3).T(), "variable é": tensor.Variable(tensor.Ones(2)), "part": tensor.Arange(6).Slice(0, 2, 4),
	}
	for dtype := tensor.Bool; dtype <= tensor.Complex64; dtype++ {
		all[dtype.String()] = tensor.Arange(6).Reshape(2, 3).As(dtype)
	}
	return all
}

func encode(t testing.TB, tensors map[string]*tensor.Tensor, metadata map[string]string) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := Write(&file, tensors, metadata); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func decode(file []byte) (map[string]*tensor.Tensor, map[string]string, error) {
	f, err := Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, nil, err
	}
	tensors, err := f.ReadAll()
	return tensors, f.Metadata, err
}

func checkSamples(t *testing.T, file []byte) {
	t.Helper()
	got, metadata, err := decode(file)
	if err != nil || !maps.Equal(metadata, map[string]string{"step": "7"}) || len(got) != len(samples()) {
		t.Fatalf("got %d tensors, metadata %v, %v", len(got), metadata, err)
	}
	for name, want := range samples() {
		x := got[name]
		if x.DType() != want.DType() || !x.Shape().Equal(want.Shape()) || x.Equal(want).Sum().Item() != float64(want.Shape().Size()) {
			t.Errorf("%s: got %v, want %v", name, x, want)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	checkSamples(t, encode(t, samples(), map[string]string{"step": "7"}))
}

const exchange = `
import sys, torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
ours, theirs, narrow = sys.argv[1:]
tensors = load_file(ours)
for name, x in tensors.items():
    if isinstance(getattr(torch, name, None), torch.dtype):
        want = torch.arange(6).reshape(2, 3).to(getattr(torch, name))
        assert x.dtype == want.dtype and x.tolist() == want.tolist(), name
assert tensors["view"].tolist() == [[0, 3], [1, 4], [2, 5]]
save_file(tensors, theirs, safe_open(ours, "pt").metadata())
small = {}
for name in "e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu":
    x = torch.arange(256).to(torch.uint8).view(getattr(torch, "float8_" + name))
    small[name], small[name + " as float32"] = x, x.float()
save_file(small, narrow)
`

func TestExchangeWithSafetensors(t *testing.T) {
	python, dir := peer.Python(t, "torch", "safetensors"), t.TempDir()
	ours, theirs, narrow := filepath.Join(dir, "ours"), filepath.Join(dir, "theirs"), filepath.Join(dir, "narrow")
	if err := os.WriteFile(ours, encode(t, samples(), map[string]string{"step": "7"}), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command(python, "-c", exchange, ours, theirs, narrow).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	file, _ := os.ReadFile(theirs)
	checkSamples(t, file)

	file, _ = os.ReadFile(narrow)
	got, _, err := decode(file)
	if err != nil || len(got) != 10 {
		t.Fatalf("got %d tensors, %v", len(got), err)
	}
	same := func(a, b float64) bool {
		return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
	}
	for name, x := range got {
		if want := got[name+" as float32"]; want != nil && !slices.EqualFunc(x.Float64s(), want.Float64s(), same) {
			t.Errorf("%s: got %v, want %v", name, x.Float64s(), want.Float64s())
		}
	}
}

func withHeader(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+data...)
}

func TestPackedValues(t *testing.T) {
	got, _, err := decode(withHeader(`{"a":{"dtype":"F4","shape":[4],"data_offsets":[0,2]},"b":{"dtype":"BOOL","shape":[2],"data_offsets":[2,4]}}`, "\x71\xb2\x00\x07"))
	if err != nil || !slices.Equal(got["a"].Float64s(), []float64{0.5, 6, 1, -1.5}) || got["b"].Sum().Item() != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

func one(fields string) string { return `{"a":{` + fields + `}}` }

var badFiles = map[string][]byte{
	"too few":               []byte("abc"),
	"not a safetensors":     []byte("PK\x03\x04abcdefgh"),
	"header of 2 bytes":     withHeader("{}", "")[:9],
	"not a JSON object":     withHeader("[]", ""),
	"not closed":            withHeader("{", ""),
	"more after":            withHeader("{}{}", ""),
	"not UTF-8":             withHeader("{\"\xff\":1}", ""),
	"not a string":          withHeader(`{"__metadata__":{"a":null}}`, ""),
	"comes twice":           withHeader(one(`"dtype":"U8","dtype":"I8"`), ""),
	"needs a dtype":         withHeader(one(`"dtype":"U8","data_offsets":[0,1]`), "x"),
	"is unknown":            withHeader(one(`"dtype":"U7","shape":[],"data_offsets":[0,1]`), "x"),
	"-1 is not a count":     withHeader(one(`"dtype":"U8","shape":[-1],"data_offsets":[0,1]`), "x"),
	"null is not a count":   withHeader(one(`"dtype":"U8","shape":[null],"data_offsets":[0,0]`), ""),
	"4294967296":            withHeader(one(`"dtype":"U8","shape":[4294967296,4294967296],"data_offsets":[0,0]`), ""),
	"does not fill":         withHeader(one(`"dtype":"F32","shape":[2],"data_offsets":[0,4]`), "abcd"),
	"starts at byte 1":      withHeader(one(`"dtype":"U8","shape":[1],"data_offsets":[1,2]`), "ab"),
	"declares 100000000000": withHeader(one(`"dtype":"U8","shape":[100000000000],"data_offsets":[0,100000000000]`), "ab"),
	"more than the 1":       withHeader(one(`"dtype":"U8","shape":[1],"data_offsets":[0,1]`), "ab"),
}

func TestBadFilesAreRefusedWhenOpened(t *testing.T) {
	for want, file := range badFiles {
		_, err := Open(bytes.NewReader(file), int64(len(file)))
		if status.CodeOf(err) != status.DataLoss || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestWriteRefusesBeforeItWrites(t *testing.T) {
	for name, x := range map[string]*tensor.Tensor{"nil": nil, "text": tensor.Of("a"), "wide": tensor.Of(1i), metadataKey: tensor.Of(1), "\xff": tensor.Of(1)} {
		var file bytes.Buffer
		if err := Write(&file, map[string]*tensor.Tensor{name: x}, nil); status.CodeOf(err) != status.InvalidArgument || file.Len() > 0 {
			t.Errorf("%q: wrote %d bytes, %v", name, file.Len(), err)
		}
	}
}

// What can be read can be written, and then reads back as the same bytes.
func FuzzOpen(f *testing.F) {
	f.Add(encode(f, map[string]*tensor.Tensor{"a": tensor.Ones(2, 1), "b": tensor.Of(true)}, map[string]string{"k": "v"}))
	for _, file := range badFiles {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		tensors, metadata, err := decode(file)
		if err != nil {
			return
		}
		first := encode(t, tensors, metadata)
		if tensors, metadata, err = decode(first); err != nil || !bytes.Equal(first, encode(t, tensors, metadata)) {
			t.Errorf("a second trip differs: %v", err)
		}
	})
}

func TestAFileThatChangesBetweenItsTwoReadsIsAnError(t *testing.T) {
	var stored bytes.Buffer
	if err := Write(&stored, map[string]*tensor.Tensor{"w": tensor.Ones(3, pieceElements)}, nil); err != nil {
		t.Fatal(err)
	}
	data := stored.Bytes()
	file, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range []byte{0, 1} {
		err := Prefetch(map[string]Entry{"w": file.Entries[0]}, func(entries map[string]Entry) (err error) {
			data[len(data)/2] += change
			for _, piece := range entries["w"].Pieces() {
				if _, err = file.Read(piece); err != nil {
					break
				}
			}
			return err
		})
		if (err != nil) != (change != 0) {
			t.Errorf("with a byte changed by %d, the second read gives %v", change, err)
		}
	}
}
