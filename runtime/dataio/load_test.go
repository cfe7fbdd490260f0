package dataio_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// samples has a tensor of each dtype under the dtype's name, and some odd ones.
func samples() map[string]*tensor.Tensor {
	all := map[string]*tensor.Tensor{
		"string": tensor.Of([][]string{{"", "a", "né"}, {"日本語", "🙂", "a\x00b"}}), "bytes": tensor.Of([]string{"\xff", "ab"}),
		"scalar": tensor.Of(2.5), "empty": tensor.Zeros(0, 3), "large": tensor.Arange(5000),
		"view": tensor.Arange(6).Reshape(2, 3).T(), "a/variable é": tensor.Variable(tensor.Ones(2)),
	}
	for dtype := tensor.Bool; dtype < tensor.String; dtype++ {
		all[dtype.String()] = tensor.Arange(24).Reshape(2, 3, 4).As(dtype)
	}
	return all
}

func saveAndLoad(t testing.TB, name string, x *tensor.Tensor, options ...dataio.Option) *tensor.Tensor {
	t.Helper()
	uri := vfs.Join(folder(t), name)
	check(t, dataio.Save(uri, x))
	y, err := dataio.Load(uri, options...)
	check(t, err)
	return y
}

func saved(t testing.TB, name string, x *tensor.Tensor) string {
	t.Helper()
	uri := vfs.Join(folder(t), name)
	if strings.Contains(name, ".npz") || strings.Contains(name, ".safetensors") {
		check(t, dataio.SaveAll(uri, map[string]*tensor.Tensor{"x": x}))
	} else {
		check(t, dataio.Save(uri, x))
	}
	return contentOf(t, uri)
}

func loadEither(uri string) (err error) {
	if strings.Contains(uri, ".npz") || strings.Contains(uri, ".safetensors") {
		_, err = dataio.LoadAll(uri)
	} else {
		_, err = dataio.Load(uri)
	}
	return err
}

func TestRoundTrips(t *testing.T) {
	all := samples()
	for name, x := range all {
		wantSame(t, name, saveAndLoad(t, "x.npy", x), x)
		wantSame(t, name, saveAndLoad(t, "X.NPY.GZ", x), x)
	}
	for _, name := range []string{"uint8", "int8", "int16", "int32", "float32", "float64", "scalar", "empty"} {
		wantSame(t, name, saveAndLoad(t, "x.idx", all[name]), all[name])
		wantSame(t, name, saveAndLoad(t, "x-idx3-ubyte.gz", all[name]), all[name])
	}
	for _, name := range []string{"x.npz", "x.npz.gz", "x.safetensors", "x.safetensors.gz"} {
		if strings.Contains(name, "safetensors") {
			delete(all, "string")
			delete(all, "bytes")
			delete(all, "complex128")
		}
		uri := vfs.Join(folder(t), name)
		check(t, dataio.SaveAll(uri, all))
		got, err := dataio.LoadAll(file(t, "no extension", contentOf(t, uri)))
		check(t, err)
		for key, x := range all {
			wantSame(t, name+" "+key, got[key], x)
		}
	}
	for _, channels := range []int{1, 3, 4} {
		for _, dtype := range []tensor.DType{tensor.Uint8, tensor.Uint16} {
			x := tensor.RandInt(1<<(8*dtype.Size()), 5, 7, channels).As(dtype)
			wantSame(t, "png", saveAndLoad(t, "x.png", x), x)
		}
	}
	wantSame(t, "floats", saveAndLoad(t, "x.png", tensor.Of([][]float32{{0, 0.5, 1}})), tensor.Of([][][]uint8{{{0}, {128}, {255}}}))
	wantSame(t, "opaque", saveAndLoad(t, "x.png", tensor.Ones(1, 1, 4)), tensor.Of([][][]uint8{{{255, 255, 255, 255}}}))
}

func TestNumbersSurviveText(t *testing.T) {
	tensor.Seed(1)
	odd := []float32{1.234, 0, 1, 7.038531e-26, 16777218, 1e-45, math.MaxFloat32, float32(math.NaN()), float32(math.Inf(-1))}
	for _, name := range []string{"x.csv", "x.tsv.gz"} {
		for _, x := range []*tensor.Tensor{
			tensor.Randn(50, 7).Mul(tensor.Randn(50, 7).Mul(9).Exp()), tensor.Of(odd).Unsqueeze(1), tensor.Of(odd).Unsqueeze(0),
			tensor.Of([][]float32{{1.234, 5.678}}), tensor.Of([][]float32{{0, 1, 2}, {0.5, 7.5, 2.5}}),
		} {
			wantSame(t, name, saveAndLoad(t, name, x), x)
		}
		for _, x := range []*tensor.Tensor{
			tensor.Randn(9, 3).As(tensor.Float64).Exp(), tensor.Of([][]int{{math.MinInt64, math.MaxInt64}, {1<<53 + 1, 0}}), tensor.Of([][]bool{{true, false}}),
			tensor.Randn(4, 2).As(tensor.Float16), tensor.Of([][]string{{"=1+1", "007"}, {"", ""}, {"a,b", "NA"}}),
		} {
			wantSame(t, name, saveAndLoad(t, name, x, dataio.As(x.DType())), x)
		}
	}
}

func TestIDXIsBigEndian(t *testing.T) {
	for content, want := range map[string]any{
		"\x00\x00\x08\x02\x00\x00\x00\x01\x00\x00\x00\x02\x01\xff": [][]uint8{{1, 255}},
		"\x00\x00\x0b\x01\x00\x00\x00\x02\x01\x00\xff\xfe":         []int16{256, -2},
		"\x00\x00\x0d\x00\x3f\xc0\x00\x00":                         float32(1.5),
	} {
		x, err := dataio.Load(file(t, "data", content))
		check(t, err)
		if wantSame(t, "IDX", x, tensor.Of(want)); saved(t, "x.idx", x) != content {
			t.Errorf("%v is not saved as %q", x, content)
		}
	}
}

func npyWith(header, data string) string {
	return "\x93NUMPY\x01\x00" + string(binary.LittleEndian.AppendUint16(nil, uint16(len(header)))) + header + data
}

func npyOf(descr, shape, data string) string {
	return npyWith("{'descr': "+descr+", 'fortran_order': False, 'shape': "+shape+", }\n", data)
}

// zipOf returns an archive of one file that claims to expand to size bytes.
func zipOf(name, content string, size uint64) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	w, _ := archive.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, CompressedSize64: uint64(len(content)), UncompressedSize64: size})
	_, _ = w.Write([]byte(content))
	archive.Close()
	return out.String()
}

func pngClaiming(width, height uint32, padding int) string {
	chunk := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte("IHDR"), width), height), 8, 6, 0, 0, 0)
	return "\x89PNG\r\n\x1a\n\x00\x00\x00\x0d" + string(binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk))) +
		"\x00\x00\x00\x10IDAT" + strings.Repeat("\x00", padding)
}

func TestBadFilesAreRefusedCheaply(t *testing.T) {
	good := compress(npyOf("'|u1'", "(2,)", "ab"))
	jpeg := saved(t, "x.jpg", tensor.Zeros(8, 8))
	for _, c := range []struct{ name, content, want string }{
		{"x", "<html>", "the format is unknown"},
		{"x.idx", "<html>", "not an IDX file"},
		{"x.idx", "\x00\x00\x08\x01\x00\x00\x00\x02abc", "more data than"},
		{"x.idx", "\x00\x00\x0e\x40" + strings.Repeat("\xff", 4*0x40), "no tensor can be"},
		{"x.idx", compress("\x00\x00\x0e\x01\x10\x00\x00\x00"), "more than it can hold"},
		{"x.npy", "<html>", "not an npy file"},
		{"x.npy", "\x93NUMPY\x02\x00\xff\xff\xff\x7f", "over the limit of 65535"},
		{"x.npy", "\x93NUMPY\x09\x00", "version 9"},
		{"x.npy", npyWith("{'descr': '<f4', 'descr': '<f4', 'shape': ()}", "abcd"), "bad npy header"},
		{"x.npy", npyOf("'<f4'", "(-1,)", ""), "bad npy header"},
		{"x.npy", npyOf("'<f4'", "(1000000000,)", "abcd"), "more than it can hold"},
		{"x.npy", npyOf("'<U100000000'", "(1,)", "abcd"), "more than it can hold"},
		{"x.npy", npyOf("'<U0'", "(1000000000,)", ""), "not a type of strings"},
		{"x.npy", npyOf("'<U1'", "(1,)", "abcd"), "not a character"},
		{"x.npy", npyOf("'|O'", "(1,)", ""), "astype(str)"},
		{"x.npy", npyOf("'<V2'", "(1,)", "ab"), "dataio.As(tensor.BFloat16)"},
		{"x.npy", npyOf("[('a', '<f4')]", "(1,)", "abcd"), "structured"},
		{"x.npy", good[:len(good)-8] + "\x00\x00\x00\x00" + good[len(good)-4:], "invalid checksum"},
		{"x.npz", zipOf("x.npy", "abc", 1<<40), "claims more bytes"},
		{"x.npz", zipOf("archive/data.pkl", "abc", 3), "safetensors.torch.save_file"},
		{"x.npz", strings.Replace(saved(t, "x.npz", tensor.Of([]uint8("abc"))), "abc", "abd", 1), "checksum"},
		{"x.png", "<html>", "not a PNG, JPEG"},
		{"x.jpg", "\x00\x00\x00\x18ftypheic", "the HEIC format"},
		{"x.parquet", "PAR1\xff\xff\xff\x7fPAR1", "cut short"},
		{"x.png", pngClaiming(10000, 10000, 100), "more than the file can hold"},
		{"x.png", pngClaiming(20000, 20000, 1<<16), "over the limit of 268435456 pixels"},
		{"x.jpg", strings.Replace(jpeg, "\x08\x00\x08\x00\x08", "\x08\x30\x00\x30\x00", 1), "more than the file can hold"},
	} {
		uri := file(t, c.name, c.content)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		wantError(t, loadEither(uri), uri+": ", c.want)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<22 {
			t.Errorf("%s: %d bytes were allocated", c.want, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	x := tensor.Arange(6).Reshape(2, 3).As(tensor.Uint8)
	for _, name := range []string{"x.npy", "x.npy.gz", "x.idx", "x.npz", "x.safetensors", "x.png", "x.jpg", "x.csv.gz"} {
		whole := saved(t, name, x)
		// An image needs no end marker.
		for n := range len(whole) - map[string]int{"x.png": 12, "x.jpg": 2}[name] {
			if err := loadEither(file(t, name, whole[:n])); status.CodeOf(err) != status.DataLoss && (name != "x.csv.gz" || err == nil) {
				t.Errorf("%s, cut to %d of %d bytes, gave %v", name, n, len(whole), err)
			}
		}
	}
}

func TestMaxBytes(t *testing.T) {
	for _, name := range []string{"x.npy", "x.idx.gz", "x.csv.gz", "x.png"} {
		_, err := dataio.Load(file(t, name, saved(t, name, tensor.Zeros(100, 100))), dataio.MaxBytes(1000))
		if wantError(t, err, "limit of 1000 bytes", "dataio.MaxBytes"); status.CodeOf(err) != status.ResourceExhausted {
			t.Errorf("%s: the code is %v", name, status.CodeOf(err))
		}
	}
	_, err := dataio.LoadAll(file(t, "x.npz", zipOf("x.npy", strings.Repeat("x", 9<<20), 8<<30+1)))
	wantError(t, err, "limit of 8589934592 bytes")
}

func TestUntypedBFloat16(t *testing.T) {
	x, err := dataio.Load(file(t, "x.npy", npyOf("'<V2'", "(1L,)", "\xc0\x3f")), dataio.As(tensor.BFloat16))
	check(t, err)
	wantSame(t, "JAX's file", x, tensor.Of([]float32{1.5}).As(tensor.BFloat16))
}

func TestMissingFileIsNamedOnce(t *testing.T) {
	_, err := dataio.Load("absent.idx")
	if status.CodeOf(err) != status.NotFound || !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "Load: absent.idx: ") || strings.Count(err.Error(), "absent") != 1 {
		t.Errorf("got %v", err)
	}
}

func TestARefusedSaveLeavesTheFile(t *testing.T) {
	for name, x := range map[string]*tensor.Tensor{
		"x.idx": tensor.Arange(2), "x.png": tensor.Full(2.0, 2, 2), "x.jpg": tensor.Zeros(2, 2, 4), "x.csv": tensor.Zeros(2, 2, 2),
		"x.tsv": tensor.Of([]complex64{1}), "x.npy": tensor.Of("a\x00"), "x.bin": tensor.Of(1), "x.safetensors": tensor.Of("a"),
	} {
		path := filepath.Join(t.TempDir(), name)
		check(t, os.WriteFile(path, []byte("old"), 0o600))
		for _, err := range []error{dataio.Save(path, x), dataio.SaveAll(path, map[string]*tensor.Tensor{"x": x})} {
			if status.CodeOf(err) != status.InvalidArgument {
				t.Errorf("%s gave %v", name, err)
			}
		}
		if left, _ := os.ReadDir(filepath.Dir(path)); contentOf(t, path) != "old" || len(left) != 1 {
			t.Errorf("%s holds %q, among %v", name, contentOf(t, path), left)
		}
	}
}

func TestFilesFollowTheDeviceAndPassTapes(t *testing.T) {
	w := tensor.Variable(tensor.Ones(100, 100).As(tensor.BFloat16))
	tensor.OnDevice("CPU:1", func() {
		tape := gradients.NewTape()
		x := saveAndLoad(t, "x.npy", w)
		if grads := tape.Gradient(x.Sum(), w); x.Device() != "CPU:1" || grads[0] != nil {
			t.Errorf("the tensor is on %s, with the gradient %v", x.Device(), grads[0])
		}
		wantSame(t, "from the device", saveAndLoad(t, "x.npy", x), w)
	})
}
