package viz

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/progress"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

func TestSummary(t *testing.T) {
	for want, x := range map[string]*tensor.Tensor{
		"int64[10]  CPU:0  [0, 9] μ=4.5 σ=2.872  ██████████":          tensor.Arange(10),
		"float64[4]  CPU:0  [1 NaN +Inf -Inf]  1 NaN, 1 +Inf, 1 -Inf": vector(1, nan, inf, -inf),
		"float32[3 4]  CPU:0 variable  all zeros":                     tensor.Variable(tensor.Zeros(3, 4)),
		"float32[0 2]  CPU:0  empty":                                  tensor.Zeros(0, 2),
		"bool[3 3]  CPU:0  3 of 9 true":                               tensor.Eye(3).Greater(0),
		"complex64[8]  CPU:0  |x| [5, 5] μ=5 σ=0":                     tensor.Complex(tensor.Full(3.0, 8), 4),
		"<nil>": nil,
	} {
		if got := Summary(x); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestEveryTensorDisplaysBrieflyWithoutScripts(t *testing.T) {
	shapes := [][]int{{}, {1}, {0, 3}, {7, 7}, {5000}, {5000, 1}, {600, 700}, {40, 60, 70}, {3, 2, 2, 2, 9, 9}}
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16, tensor.Int8, tensor.Bool, tensor.Complex64} {
		for _, shape := range shapes {
			bundle := display.Render(tensor.Rand(shape...).Mul(9).As(dtype))
			page := bundle[display.HTML]
			if sizeOf(bundle) > 200_000 || strings.Count(bundle[display.Text], "\n") > 25 || strings.Contains(page, "<script") || strings.Contains(page, "<style") {
				t.Errorf("%v%v takes %d bytes:\n%s", dtype, shape, sizeOf(bundle), bundle[display.Text])
			}
			needAll(t, page, dtype.String())
		}
	}
}

func TestFacets(t *testing.T) {
	page := display.Render(tensor.Rand(9, 3, 8, 8))[display.HTML]
	needAll(t, page, "[0, 0, :, :]", "[4, 2, :, :]", "showing 15 of 27 slices")
}

type tied struct {
	Encoder, decoder *nn.LinearLayer
	Heads            int
	self             *tied
}

func TestTrees(t *testing.T) {
	layer := nn.Linear(3, 2)
	model := &tied{Encoder: layer, decoder: layer, Heads: 4}
	model.self = model
	needAll(t, display.Render(model)[display.Text], "tied  8 parameters", "├─ Encoder: Linear  8 parameters", "decoder: Linear\n", "└─ Heads: 4")
	if layer.Weight.Name() != "" {
		t.Error("a display named a variable")
	}
	bundle := display.Render(nn.Sequential(nn.Linear(100, 10), nn.ReLU()))
	needAll(t, bundle[display.Text], "Sequential  1,010 parameters", "Weight: float32[10 100]", "1: ReLU")
	needAll(t, bundle[display.HTML], "<details open><summary>")
	needAll(t, display.Render(optim.SGD(nn.Params(layer), 0.1))[display.Text], "Optimizer  8 parameters in 2 tensors  rate 0.1")
	many := make([]*tensor.Tensor, 80)
	many[1] = vector(5)
	needAll(t, display.Render(many)[display.Text], "slice of 80", "0: nil", "1: float64[1]  CPU:0  [5]", "30 more")
}

func TestOtherValuesAreLeftToFmt(t *testing.T) {
	for _, value := range []any{nil, 3, "a", []int{1}, []any{1}, map[string]int{"a": 1}, time.Second, errors.New("e"), (*tensor.Tensor)(nil)} {
		if bundle := display.Render(value); len(bundle) != 1 || bundle[display.Text] != fmt.Sprint(value) {
			t.Errorf("%#v displays as %q", value, bundle)
		}
	}
}

func TestProgress(t *testing.T) {
	p := newPage(t)
	sum := 0
	for i := range Progress(8, Title("work")) {
		if sum += i; i == 4 {
			break
		}
	}
	display.EndCell()
	if texts := p.texts(); sum != 10 || len(texts) != 1 || !strings.HasPrefix(texts[0], "work ████████████░░░░░░░░░░░░ 4/8") {
		t.Errorf("the sum is %d, and the page has %q", sum, texts)
	}
	for want, state := range map[string]progress.State{
		"1,000/4,000 · 50.0/s · 20s · 1m0s left · loss 2": {Done: 1000, Total: 4000, Elapsed: 20 * time.Second, Status: "loss 2"},
		"2 · 4.0s each · 8.0s":                            {Done: 2, Elapsed: 8 * time.Second},
		"30/50 · 5.0/s · 2.0s · 4.0s left":                {Done: 30, Resumed: 20, Total: 50, Elapsed: 2 * time.Second},
	} {
		state.Amount = summary.Commas
		if got := state.Figures(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestLayersBearTheirConstructorsNames(t *testing.T) {
	model := nn.Sequential(nn.ConvTranspose2D(1, 1, 1), nn.RMSNorm(1), nn.AvgPool1D(2), nn.LeakyReLU(0.1), nn.Func((*tensor.Tensor).Sin))
	needAll(t, display.Render(model)[display.Text], "0: ConvTranspose2D", "1: RMSNorm", "2: AvgPool1D", "3: LeakyReLU", "4: Sin")
}

func TestColumnsOfATallMatrixCanBeSeen(t *testing.T) {
	needAll(t, display.Render(tensor.Ones(300, 4))[display.HTML], `width="96" height="300"`)
}
