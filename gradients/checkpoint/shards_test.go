package checkpoint_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/model/optstate"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/internal/testkit/torchtest"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestShardsLoadIntoPartOfAModel(t *testing.T) {
	folder, weight := t.TempDir(), tensor.Randn(3, 2)
	write := func(name string, data []byte) {
		if err := os.WriteFile(filepath.Join(folder, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, tensors := range map[string]map[string]*tensor.Tensor{
		"a.safetensors": {"body.weight": weight, "head.weight": tensor.Ones(1000, 3)},
		"b.safetensors": {"body.bias": tensor.Ones(3)},
	} {
		var file bytes.Buffer
		if err := safetensors.Write(&file, tensors, nil); err != nil {
			t.Fatal(err)
		}
		write(name, file.Bytes())
	}
	model := &struct{ Body, Head *nn.LinearLayer }{nn.Linear(2, 3), nn.Linear(3, 2)}
	head := model.Head.Weight.Add(0)
	refuses := func(want string, options ...checkpoint.Option) {
		t.Helper()
		if err := checkpoint.LoadPyTorch(folder, model, options...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	refuses("neither model.safetensors nor")
	write("model.safetensors.index.json", []byte(`{"weight_map": {"body.weight": "../a.safetensors"}}`))
	refuses("outside its folder")
	write("model.safetensors.index.json", []byte(`{"weight_map": {"body.weight": "a.safetensors", "head.weight": "a.safetensors", "body.bias": "b.safetensors"}}`))
	refuses("checkpoint.Except")
	refuses("fits none", checkpoint.Except("Hea"))
	if err := checkpoint.LoadPyTorch(folder, model, checkpoint.Except("Head")); err != nil {
		t.Fatal(err)
	}
	torchtest.Near(t, "the weight", model.Body.Weight, weight, 0)
	torchtest.Near(t, "the bias", model.Body.Bias, tensor.Ones(3), 0)
	torchtest.Near(t, "the head", model.Head.Weight, head, 0)
}

func TestAnOptimizerThatWasSavedWithoutMasterWeightsResumes(t *testing.T) {
	file, w := filepath.Join(t.TempDir(), "old.safetensors"), tensor.Variable(tensor.Ones(2).As(tensor.BFloat16))
	old, opt := optim.SGD([]*tensor.Tensor{w}, 0.25), optim.SGD([]*tensor.Tensor{w}, 0.25)
	slots := private.Of(old).Slots[0]
	private.Of(old).Slots[0] = &optstate.Slots{Names: slots.Names[1:], New: func() []*tensor.Tensor { return slots.Get()[1:] }}
	private.Of(old).Slots[0].Get()
	if err := checkpoint.Save(file, checkpoint.State{"w": w, "opt": old}); err != nil {
		t.Fatal(err)
	}
	w.Assign(7)
	if err := checkpoint.Load(file, checkpoint.State{"w": w, "opt": opt}); err != nil {
		t.Fatal(err)
	}
	opt.Minimize(func() *tensor.Tensor { return w.Sum() })
	torchtest.Near(t, "the weight", w.As(tensor.Float32), tensor.Full(0.75, 2), 0)
}
