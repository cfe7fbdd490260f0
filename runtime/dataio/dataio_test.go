package dataio_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func compress(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	fmt.Fprint(w, content)
	w.Close()
	return out.String()
}

func load(t *testing.T, content string, options ...dataio.Option) string {
	path := filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	x, err := dataio.Load(path, options...)
	if err != nil {
		return strings.TrimPrefix(err.Error(), "Load: "+path+": ")
	}
	return fmt.Sprintf("%+v", x)
}

func TestLoadIDX(t *testing.T) {
	const two = "\x00\x00\x00\x02"
	for content, want := range map[string]string{
		"\x00\x00\x08\x02" + two + two + "\x01\x02\x03\xff": "uint8[2 2]\n[[  1   2]\n [  3 255]]",
		"\x00\x00\x0b\x01" + two + "\x01\x00\xff\xfe":       "int16[2] [256 -2]",
		"\x00\x00\x0d\x00\x3f\xc0\x00\x00":                  "float32[] 1.5",
		"\x00\x00\x0e\x01\x00\x00\x00\x00":                  "float64[0] []",
		"":                                                  "no IDX header",
		"<html>":                                            "not an IDX file",
		"\x00\x00\x08\x02" + two:                            "the IDX header is cut short",
		"\x00\x00\x08\x01" + two + "a":                      "the file is cut short, after 1 of the 2 bytes",
		"\x00\x00\x08\x01" + two + "abc":                    "there is more data than",
		"\x00\x00\x0e\x40" + strings.Repeat("\xff", 4*0x40): "the header declares",
	} {
		for _, stored := range []string{content, compress(content)} {
			if got := load(t, stored); !strings.HasPrefix(got, want) {
				t.Errorf("%q gave %q, want %q", stored, got, want)
			}
		}
	}
	good := compress("\x00\x00\x08\x01" + two + "ab")
	damaged := good[:len(good)-8] + "\x00\x00\x00\x00" + good[len(good)-4:]
	for got, want := range map[string]string{
		load(t, damaged): "gzip: invalid checksum", load(t, good[:len(good)-3]): "cut short", load(t, good, dataio.MaxBytes(1)): "over the limit",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMissingFileIsNamed(t *testing.T) {
	_, err := dataio.Load("absent.idx")
	if status.CodeOf(err) != status.NotFound || !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "Load: absent.idx: ") {
		t.Errorf("got %v", err)
	}
}

func TestBatchesShuffleRowsTogether(t *testing.T) {
	tensor.Seed(1)
	rows := tensor.Arange(50)
	batches := dataio.Batches(8, rows, rows.Mul(2).Unsqueeze(1))
	var passes [2][]int
	for i := range passes {
		for batch := range batches {
			if passes[i] = append(passes[i], batch[0].Ints()...); !slices.Equal(batch[0].Mul(2).Ints(), batch[1].Ints()) {
				t.Errorf("the columns are out of step: %v", batch)
			}
		}
	}
	if slices.Equal(passes[0], passes[1]) || !slices.Equal(slices.Sorted(slices.Values(passes[0])), rows.Ints()) {
		t.Errorf("the passes were %v", passes)
	}
	if err := tensor.Try(func() { dataio.Batches(8, rows, tensor.Arange(49)) }); status.CodeOf(err) != status.InvalidArgument {
		t.Errorf("columns of unequal length gave %v", err)
	}
}

func ExampleChunks() {
	for batch := range dataio.Chunks(2, tensor.Arange(3), tensor.Of([]string{"a", "b", "c"})) {
		fmt.Println(batch[0], batch[1])
	}
	// Output:
	// [0 1] ["a" "b"]
	// [2] ["c"]
}
