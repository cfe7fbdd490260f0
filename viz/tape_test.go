package viz_test // outside the library, so that its lines are a user's

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func needAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// shownTape records f, differentiates it, and returns the tape's text after checking its picture.
func shownTape(t testing.TB, f func() *tensor.Tensor, sources []*tensor.Tensor, options ...gradients.Option) string {
	t.Helper()
	tape := gradients.NewTape(options...)
	defer tape.Close()
	tape.Watch(sources...)
	tape.Gradient(f(), sources...)
	bundle := display.Render(tape)
	svg := bundle[display.SVG]
	if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil || strings.Contains(svg, "<script") || len(svg) > 60_000 {
		t.Errorf("the picture, of %d bytes, is too large, has a script or is malformed: %v", len(svg), err)
	}
	return bundle[display.Text]
}

func TestSmallTape(t *testing.T) {
	w := tensor.Variable(tensor.Of([]float32{1, 2}))
	w.SetName("<script>")
	f := func() *tensor.Tensor { return w.Mul(tensor.Of([]float32{3, 4})).Sum().Mul(2) }
	text := strings.Join(strings.Fields(shownTape(t, f, []*tensor.Tensor{w}, gradients.KeepSizes())), " ")
	needAll(t, text, "Tape of 3 ops", "#1 <script> float32[2] grad 10 #2 constant float32[2] #3 Mul ← #1 #2 float32[2] grad 2.8 tape_test.go, line")
	needAll(t, shownTape(t, f, []*tensor.Tensor{w}, gradients.Persistent()), "grad 10")
	needAll(t, shownTape(t, f, []*tensor.Tensor{w}), "gradients.KeepSizes()")

	empty := gradients.NewTape()
	empty.Close()
	needAll(t, display.Render(empty)[display.Text], "empty")
}

func TestTapeShowsNaNWhileTheSearchIsOn(t *testing.T) {
	x := tensor.Variable(tensor.Zeros(2))
	tape := gradients.NewTape()
	x.Sqrt().Mul(0).Sum()
	tape.Close()
	gradients.FindNaN(true)
	defer gradients.FindNaN(false)
	needAll(t, display.Render(tape)[display.Text], "grad NaN")
}

func sigmoids(count int) (func() *tensor.Tensor, []*tensor.Tensor) {
	var layers []nn.Layer
	for range count {
		layers = append(layers, nn.Linear(4, 4), nn.Sigmoid())
	}
	model := nn.Sequential(layers...)
	return func() *tensor.Tensor { return model.Forward(tensor.Ones(2, 4)).Sum() }, nn.Params(model)
}

func TestLargeTapesFold(t *testing.T) {
	tensor.Seed(1)
	f, params := sigmoids(12)
	text := shownTape(t, f, params, gradients.KeepSizes())
	needAll(t, text, "49 ops, folded by layer", "MatMul, Add, Sigmoid", "#12", "← #11", "vanishing")

	if testing.Short() {
		return
	}
	f, params = sigmoids(500)
	needAll(t, shownTape(t, f, params, gradients.KeepSizes()), "2,001 ops, folded by layer", "#32")

	gru := nn.GRU(2, 2)
	f = func() *tensor.Tensor { return gru.Forward(tensor.Ones(1, 40, 2)).Sum() }
	needAll(t, shownTape(t, f, nn.Params(gru), gradients.KeepSizes()), "layer Input", "layer Hidden, part 10")

	x := tensor.Zeros(2)
	needAll(t, shownTape(t, func() *tensor.Tensor {
		y := x.Sqrt()
		for range 999 {
			y = y.Sin()
		}
		return y
	}, []*tensor.Tensor{x}, gradients.KeepSizes()), "folded evenly", "op 1 to op 32", "not finite within")

	needAll(t, shownTape(t, func() *tensor.Tensor {
		y := x
		for range 50 {
			y = y.Sin()
			y = y.Add(x)
		}
		return y
	}, []*tensor.Tensor{x}, gradients.KeepSizes()), "folded by line")
}

func BenchmarkTapePicture(b *testing.B) {
	f, params := sigmoids(2000)
	tape := gradients.NewTape(gradients.KeepSizes())
	tape.Gradient(f(), params...)
	for b.Loop() {
		b.ReportMetric(float64(len(display.Render(tape)[display.SVG])), "SVG-bytes")
	}
}
