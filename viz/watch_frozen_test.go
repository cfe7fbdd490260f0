package viz

import (
	"testing"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestAFrozenLayerIsPlottedOnceItTrains(t *testing.T) {
	model := nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
	nn.Freeze(model, "0")
	opt := optim.SGD(nn.Params(model), 0.01)
	run, browser := Watch(opt, Every(1)), new(runReader)
	defer run.Close()
	loss := func() *tensor.Tensor { return model.Forward(tensor.Ones(1, 2)).Sum() }
	for steps, layers := range []int{1, 2} {
		opt.Minimize(loss)
		if sizes, _ := layerCharts(run.record()); len(sizes.Layers) != layers || sizes.Note != "" {
			t.Errorf("%d layers are plotted, with the note %q; want %d", len(sizes.Layers), sizes.Note, layers)
		}
		sent := browser.addedSamples(run.history.Snapshot(), new(board.Run))[0].Samples
		if sent.From != 0 || len(sent.Added) != steps+1 || len(sent.Added[0].Sizes) != layers {
			t.Errorf("with %d layers, the dashboard is sent %+v", layers, sent)
		}
		params := nn.Params(model)
		_, grads := gradients.ValueAndGrad(loss, params...)
		if names := GradientFlow(params, grads).sheet.Charts[0].Y.Names; len(names) != 2*layers {
			t.Errorf("with %d layers, the gradient flow has %q", layers, names)
		}
		nn.Unfreeze(model)
	}
}
