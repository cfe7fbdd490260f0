package dataio_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestExchangeWithPython(t *testing.T) {
	python, dir := peer.Python(t, "numpy", "torch", "safetensors", "PIL"), t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	load := func(name string, options ...dataio.Option) *tensor.Tensor {
		x, err := dataio.Load(path(name), options...)
		check(t, err)
		return x
	}
	tensor.Seed(1)
	all, random := samples(), tensor.Randn(20, 3)
	ramp := tensor.Arange(20).Reshape(20, 1, 1).Mul(tensor.Of([]int{3, 1, 2, 5})).Add(tensor.Arange(30).Reshape(30, 1).Mul(tensor.Of([]int{1, 4, 2, 5})))
	rgba := ramp.As(tensor.Uint8)
	ours := map[string]*tensor.Tensor{
		"npy.gz": all["int64"], "idx": all["int16"], "random.npy": random, "csv": random, "tsv": random,
		"rgb.jpg": rgba.Slice(2, 0, 3), "noise.png": tensor.RandInt(256, 20, 30, 3).As(tensor.Uint8),
	}
	for name, x := range map[string]*tensor.Tensor{
		"grey": rgba.Slice(2, 0, 1), "rgb": rgba.Slice(2, 0, 3), "rgba": rgba, "deep": ramp.Slice(2, 0, 1).Mul(500).As(tensor.Uint16),
	} {
		ours[name+".png"], ours[name+".npy"] = x, x
	}
	for name, x := range all {
		ours[filepath.Base(name)+".npy"] = x
	}
	for name, x := range ours {
		check(t, dataio.Save(path("ours."+name), x))
	}
	check(t, dataio.SaveAll(path("ours.npz"), all))
	check(t, dataio.SaveAll(path("ours.safetensors"), map[string]*tensor.Tensor{"w": all["bfloat16"]}))
	if out, err := exec.Command(python, filepath.Join("testdata", "exchange.py"), dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	for archive, count := range map[string]int{"theirs.npz": 15, "compressed.npz": 15, "theirs.safetensors": 1} {
		got, err := dataio.LoadAll(path(archive))
		if err != nil || len(got) != count {
			t.Fatalf("%s gave %d tensors, %v", archive, len(got), err)
		}
		for name, x := range got {
			wantSame(t, archive+" "+name, x, all[name])
		}
	}
	for dtype := tensor.Bool; dtype <= tensor.String; dtype++ {
		for _, form := range []string{"little", "big", "fortran", "version3"} {
			if name := form + "." + dtype.String() + ".npy"; dtype != tensor.BFloat16 {
				wantSame(t, name, load(name), all[dtype.String()])
			}
		}
	}
	wantSame(t, "savetxt", load("theirs.csv"), random)

	near := func(name string, got *tensor.Tensor, tolerance float64) {
		want := load("want." + name + ".npy")
		if got.DType() != want.DType() || !got.Shape().Equal(want.Shape()) {
			t.Errorf("%s is %v%v, want %v%v", name, got.DType(), got.Shape(), want.DType(), want.Shape())
		} else if worst := got.As(tensor.Float64).Sub(want).Abs().Max().Item(); worst > tolerance {
			t.Errorf("%s differs from Pillow's by %v", name, worst)
		}
	}
	for name := range strings.FieldsSeq("grey bilevel rgb rgba greyalpha palette clearpalette deep") {
		near(name+".png", load("theirs."+name+".png"), 0)
	}
	for name := range strings.FieldsSeq("grey rgb cmyk 422 420") { // JPEG leaves the rounding to each decoder
		near(name+".jpg", load("theirs."+name+".jpg"), 3)
	}
	near("small", load("ours.noise.png", dataio.Resize(9, 7)), 1)
	near("large", load("ours.noise.png", dataio.Resize(45, 50)), 1)
	near("luma", load("ours.noise.png", dataio.Channels(1)), 0)
}
