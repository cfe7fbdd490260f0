package dataio_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func TestImagesWithPillow(t *testing.T) {
	python, dir := peer.Python(t, "numpy", "PIL"), t.TempDir()
	if out, err := exec.Command(python, filepath.Join("testdata", "images.py"), dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	load := func(name string, options ...dataio.Option) *tensor.Tensor {
		x, err := dataio.Load(filepath.Join(dir, name), options...)
		check(t, err)
		return x
	}
	wanted, _ := filepath.Glob(filepath.Join(dir, "*.*.npy"))
	if len(wanted) != 28 {
		t.Errorf("Pillow wrote %q", wanted)
	}
	for _, path := range wanted {
		name, tolerance := strings.TrimSuffix(filepath.Base(path), ".npy"), 0.0
		if strings.HasPrefix(name, "lossy") || name == "turned.jpg" || name == "unended.jfif" { // each decoder rounds in its own way
			tolerance = 3
		}
		got, want := load(name), load(name+".npy")
		if !got.Shape().Equal(want.Shape()) {
			t.Errorf("%s has shape %v, want %v", name, got.Shape(), want.Shape())
		} else if worst := got.As(tensor.Float64).Sub(want).Abs().Max().Item(); worst > tolerance {
			t.Errorf("%s differs from Pillow's by %v", name, worst)
		}
		unnamed, err := dataio.Load(file(t, "download", contentOf(t, filepath.Join(dir, name))))
		check(t, err)
		wantSame(t, name+" by its content", unnamed, got)
	}
	for _, kind := range []string{"01", "02", "11", "12"} {
		wantSame(t, "restarts"+kind, load("restarts"+kind+".jpeg"), load("plain"+kind+".jpeg"))
	}
	wantSame(t, "indices", load("mask.png", dataio.PaletteIndices()), load("indices.npy"))
	wantSame(t, "resized indices", load("mask.png", dataio.PaletteIndices(), dataio.Resize(74, 106)), load("indices.npy").Repeat(0, 2).Repeat(1, 2))
	_, err := dataio.Load(filepath.Join(dir, "rgb.bmp"), dataio.PaletteIndices())
	wantError(t, err, "no palette")
}

func TestAProgressiveJPEGNeedsEveryScanButNoEndMarker(t *testing.T) {
	whole := contentOf(t, "testdata/restarts.jpg")
	want, err := dataio.Load(file(t, "x.jpg", whole))
	check(t, err)
	for n := range len(whole) {
		got, err := dataio.Load(file(t, "x.jpg", whole[:n]))
		if n >= len(whole)-2 {
			wantSame(t, "with no end marker", got, want)
		} else if status.CodeOf(err) != status.DataLoss {
			t.Errorf("cut to %d of %d bytes, it gave %v", n, len(whole), err)
		}
	}
}

func TestImageFolderLeavesNothingOutInSilence(t *testing.T) {
	root, jpeg := folder(t), saved(t, "x.jpg", tensor.Zeros(8, 8))
	check(t, vfs.MkdirAll(vfs.Join(root, "cat")))
	write := func(name, content string) { check(t, vfs.WriteFile(vfs.Join(root, "cat", name), []byte(content))) }
	for _, name := range []string{"a.jpg", "b.JFIF", "c.jpe", "d", "e.jpg_large", "f.avif"} {
		write(name, jpeg)
	}
	write("notes.txt", "P5 is a cat")
	write("g.jpg", jpeg[:200])
	data, err := dataio.ImageFolder(root)
	check(t, err)
	_, err = failureOf(data)
	if wantError(t, err, "g.jpg: the file is cut short", "SkipBad"); data.Len() != 7 {
		t.Errorf("got %v", data)
	}
	write("h.heic", "\x00\x00\x00\x18ftypheic")
	_, err = dataio.ImageFolder(root)
	wantError(t, err, "h.heic", "HEIC format", "SkipBad")

	data, err = dataio.ImageFolder(root, dataio.SkipBad())
	check(t, err)
	rows, err := failureOf(data)
	if skipped := fmt.Sprint(data.Skipped()); rows != 6 || err != nil || !strings.Contains(skipped, "g.jpg") || !strings.Contains(skipped, "h.heic") || !strings.Contains(data.String(), "2 bad files skipped") {
		t.Errorf("%v gave %d rows and %v, and skipped %s", data, rows, err, skipped)
	}
}
