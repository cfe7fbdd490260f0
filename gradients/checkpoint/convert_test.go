package checkpoint_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A metered is a remote file whose connection is lost after so many bytes.
type metered struct {
	*bytes.Reader
	left int
}

func (m *metered) ReadAt(p []byte, offset int64) (int, error) {
	if m.left -= len(p); m.left < 0 {
		return 0, errors.New("the connection is lost")
	}
	return m.Reader.ReadAt(p, offset)
}

func (m *metered) Open(string) (vfs.Source, error) { return m, nil }
func (m *metered) Stat(string) (vfs.Info, error)   { return vfs.Info{Size: m.Size()}, nil }
func (m *metered) List(string) ([]vfs.Info, error) { return nil, io.EOF }

var (
	remote         = new(metered)
	registerRemote = sync.OnceValue(func() error { return vfs.Register("metered", remote) })
)

func TestLargeWeightsLoadInPiecesOrNotAtAll(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	filter, matrix := tensor.Randn(80, 100, 3, 3), tensor.Randn(300, 400).As(tensor.BFloat16)
	var file bytes.Buffer
	if err := errors.Join(registerRemote(), safetensors.Write(&file, map[string]*tensor.Tensor{"conv.weight": filter, "fc.weight": matrix}, nil)); err != nil {
		t.Fatal(err)
	}
	model := &struct{ Conv, FC nn.Layer }{nn.Conv2D(100, 80, 3, nn.NoBias()), nn.Linear(400, 300, nn.NoBias())}
	load := func(allowed int) error {
		*remote = metered{bytes.NewReader(file.Bytes()), allowed}
		return checkpoint.LoadPyTorch("metered://weights.safetensors", model, checkpoint.Flattened("FC", 80), checkpoint.Unflattened("FC", 3))
	}

	before := nn.State(model)
	if err := load(file.Len() - 1); err == nil || !strings.Contains(err.Error(), "connection is lost") {
		t.Errorf("got %v", err)
	}
	for path, now := range nn.State(model) {
		torchtest.Near(t, path+" after a failure", now, before[path], 0)
	}

	if err := load(file.Len()); err != nil {
		t.Fatal(err)
	}
	after := nn.State(model)
	torchtest.Near(t, "the filter", after["Conv.Weight"], filter.Permute(0, 2, 3, 1), 0)
	torchtest.Near(t, "the matrix", after["FC.Weight"], matrix.As(tensor.Float32).Reshape(3, 100, 80, 5).Permute(1, 0, 3, 2).Reshape(300, 400), 0)
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}
