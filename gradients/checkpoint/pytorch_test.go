package checkpoint

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type coder struct {
	Conv, Up    *nn.ConvLayer
	fcIn, fcOut *nn.LinearLayer
	norm        *nn.BatchNormLayer
}

func (c *coder) Forward(x *tensor.Tensor) *tensor.Tensor {
	code := c.fcIn.Forward(c.Conv.Forward(x).Reshape(-1, 24))
	return c.Up.Forward(c.norm.Forward(c.fcOut.Forward(code)).Reshape(-1, 2, 3, 4))
}

type reader struct{ Embed, SelfAttn, Norm, LSTM, GRU nn.Layer }

func (r *reader) Forward(x *tensor.Tensor) *tensor.Tensor {
	return nn.Sequential(r.Embed, r.SelfAttn, r.Norm, r.LSTM, r.GRU, nn.Flatten()).Forward(x)
}

type tiedModel struct {
	Embed                 *nn.EmbeddingLayer
	First, Second, LMHead *nn.LinearLayer
}

func newTiedModel() *tiedModel {
	m := &tiedModel{Embed: nn.Embedding(9, 6), First: nn.Linear(6, 6), LMHead: nn.Linear(6, 9, nn.NoBias())}
	m.Second, m.LMHead.Weight = m.First, m.Embed.Weight
	return m
}

func (m *tiedModel) Forward(x *tensor.Tensor) *tensor.Tensor {
	if x = nn.Sequential(m.Embed, m.First, m.Second).Forward(x); m.LMHead == nil {
		return x.MatMul(m.Embed.Weight.Transpose(0, 1)).Transpose(1, 2)
	}
	return m.LMHead.Forward(x).Transpose(1, 2) // the script takes any output of three axes for an image
}

type block struct{ Up, Down nn.Layer }

func (b *block) Forward(x *tensor.Tensor) *tensor.Tensor {
	return b.Down.Forward(b.Up.Forward(x).Tanh().Div(100))
}

type classifier struct{ FC nn.Layer }

func (c *classifier) Forward(x *tensor.Tensor) *tensor.Tensor {
	return c.FC.Forward(x.Reshape(-1, 3072))
}

func TestPyTorchWeightsGivePyTorchsOutputs(t *testing.T) {
	if testing.Short() {
		t.Skip("PyTorch is slow to start")
	}
	folder := t.TempDir()
	out, err := exec.Command(peer.Python(t, "torch", "safetensors"), "testdata/pytorch_models.py", folder, "testdata/version1.safetensors").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "[[0.5, 1.5], [2.5, 3.5]]") {
		t.Fatalf("PyTorch did not save its models and read our checkpoint: %v\n%s", err, out)
	}
	uri := func(name string) string { return filepath.Join(folder, name+".safetensors") }
	distance := func(name string, model nn.Layer, options ...Option) float64 {
		t.Helper()
		must(t, LoadPyTorch(uri(name), model, options...))
		nn.SetTraining(model, false)
		var io map[string]*tensor.Tensor
		must(t, withFile(uri(strings.Split(name, "-")[0]+".io"), func(file *safetensors.File) (err error) {
			io, err = file.ReadAll()
			return err
		}))
		return model.Forward(io["x"]).Sub(io["y"]).Abs().Max().Item()
	}
	check := func(name string, model nn.Layer, options ...Option) {
		t.Helper()
		if d := distance(name, model, options...); !(d < 1e-4) {
			t.Errorf("%s is %v from PyTorch", name, d)
		}
	}
	refuse := func(name string, model nn.Layer, want string, options ...Option) {
		t.Helper()
		before := contents(State{"model": model})
		if needError(t, LoadPyTorch(uri(name), model, options...), want); contents(State{"model": model}) != before {
			t.Errorf("%s changed", name)
		}
	}

	check("sequence", nn.Sequential(
		nn.Sequential(nn.Conv2D(3, 3, 3), nn.BatchNorm(3), nn.ReLU(), nn.MaxPool2D(2)),
		nn.ConvTranspose2D(3, 6, 2, nn.Stride(2), nn.Padding(0), nn.Groups(3)),
		nn.Flatten(), nn.Dropout(0.5), nn.BatchNorm(144), nn.Linear(144, 48), nn.RMSNorm(48), nn.Linear(48, 2)))

	signal := func(flatten nn.Layer) nn.Layer {
		return nn.Sequential(nn.Conv1D(3, 3, 3, nn.Padding(0)), nn.ConvTranspose1D(3, 3, 3, nn.Padding(0)), flatten, nn.Linear(21, 2))
	}
	check("signal", signal(nn.Flatten()))
	hidden := signal(nn.Func(nn.Flatten().Forward))
	refuse("signal", hidden, `affects ["3"]`)
	check("signal", hidden, Flattened("3", 3))
	if distance("signal", hidden, SameOrder()) < 0.01 {
		t.Error("the order makes no difference, so this test shows nothing")
	}

	colours := nn.Sequential(nn.Flatten(), nn.Linear(12, 2))
	refuse("colours", colours, `affects ["1"]`)
	refuse("colours", colours, "12 features cannot be split into 5", Flattened("1", 5))
	refuse("colours", colours, "no Linear or norm", Flattened("0", 3))
	refuse("colours", nn.Sequential(nn.Flatten(), nn.Linear(12, 3)), "[2 12]")
	check("colours", colours, Flattened("1", 3))

	c := &coder{nn.Conv2D(1, 4, 3), nn.ConvTranspose2D(4, 2, 2, nn.Stride(2), nn.Padding(0)), nn.Linear(24, 5), nn.Linear(5, 24), nn.BatchNorm(24)}
	refuse("coder", c, `affects ["fcIn" "fcOut"]`)
	refuse("coder", c, `affects ["norm"]`, Flattened("fcIn", 4), Unflattened("fcOut", 4))
	check("coder", c, Flattened("fc_in", 4), Unflattened("fcOut", 4), Flattened("norm", 4))

	r := &reader{nn.Embedding(9, 48), nn.MultiHeadAttention(48, 4), nn.LayerNorm(48), nn.Sequential(nn.LSTM(48, 6), nn.Dropout(0.1), nn.LSTM(6, 6)), nn.GRU(6, 6)}
	refuse("text", r, `"module.embed.weight"`)
	refuse("text", r, `no variable for ["mask"]`, Rename("module.", ""))
	check("text", r, Rename("module.", ""), Skip("*mask"))

	for _, name := range []string{"tied", "tied-once", "tied-later"} {
		check(name, newTiedModel())
	}
	refuse("tied-apart", newTiedModel(), "different values")
	for _, name := range []string{"tied", "tied-once"} {
		headless, untied := newTiedModel(), newTiedModel()
		headless.LMHead, untied.LMHead, untied.Second = nil, nn.Linear(6, 9, nn.NoBias()), nn.Linear(6, 6)
		check(name, headless)
		check(name, untied)
		refuse("tied-apart", headless, `no variable for ["lm_head.weight"]`)
	}

	check("block", &block{nn.Linear(768, 3072), nn.Linear(3072, 768)})
	refuse("classifier", &classifier{nn.Linear(3072, 2)}, `affects ["FC"]`)
	check("classifier", &classifier{nn.Linear(3072, 2)}, Flattened("FC", 3))

	needError(t, Load(uri("text"), State{"model": r}), "LoadPyTorch")
	needError(t, LoadPyTorch("testdata/version1.safetensors", r), "checkpoint.Load")
	needError(t, LoadPyTorch("weights.pth", r), "save_file")
}
