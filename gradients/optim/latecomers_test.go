package optim_test

import (
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type applied func(*tensor.Tensor) *tensor.Tensor

func (f applied) Forward(x *tensor.Tensor) *tensor.Tensor { return f(x) }

var globalModel struct{ Body, Head nn.Layer }

func TestAParameterThatWouldNeverTrainIsAnError(t *testing.T) {
	type model struct {
		Body *nn.SequentialLayer
		Head nn.Layer
		// Unused is in the optimiser, and gets no gradient.
		Unused nn.Layer
	}
	const gained, newer = "the model has gained the parameter ", "passes through a layer that is newer"
	early := nn.Linear(1, 1)
	// Each change returns the model to go on with, and a layer outside it that the loss uses too.
	changes := map[string]struct {
		change func(m *model) (*model, nn.Layer)
		want   string
	}{
		"a new head":          {func(m *model) (*model, nn.Layer) { m.Head = nn.Linear(1, 1); return m, nil }, gained + `"Head.Weight"`},
		"a head made earlier": {func(m *model) (*model, nn.Layer) { m.Body.Layers = append(m.Body.Layers, early); return m, nil }, gained + `"Body.1.Weight"`},
		"a new model":         {func(m *model) (*model, nn.Layer) { return &model{m.Body, nn.Linear(1, 1), nil}, nil }, newer},
		"another dtype":       {func(m *model) (*model, nn.Layer) { nn.As(m.Head, tensor.Float64); return m, nil }, gained + `"Head.Weight"`},
		"adapters": {func(m *model) (*model, nn.Layer) {
			nn.AddLoRA(m.Body, 1, 1)
			return m, nil
		}, gained + `"Body.0.Adapter.A"`},
		"a frozen head": {func(m *model) (*model, nn.Layer) {
			m.Head = nn.Linear(1, 1)
			nn.Freeze(m.Head)
			return m, nil
		}, ""},
		"a head with an optimiser": {func(m *model) (*model, nn.Layer) {
			m.Head = nn.Linear(1, 1)
			optim.SGD(nn.Params(m.Head), 0.1)
			return m, nil
		}, ""},
		"a head on top": {func(m *model) (*model, nn.Layer) { return m, nn.Linear(1, 1) }, newer},
		"a later optimiser of it all": {func(m *model) (*model, nn.Layer) {
			m.Head, m.Unused = nn.Linear(1, 1), nil
			optim.SGD(nn.Params(m), 0.1)
			return m, nil
		}, gained + `"Head.Weight"`},
		"a loaded critic": {func(m *model) (*model, nn.Layer) {
			critic := nn.Linear(1, 1)
			_ = nn.SetState(critic, nn.State(early))
			return m, critic
		}, ""},
		"a teacher and a weight": {func(m *model) (*model, nn.Layer) {
			teacher, weight := nn.Linear(2, 1), tensor.Variable(tensor.Ones())
			return m, applied(func(y *tensor.Tensor) *tensor.Tensor { return y.Sub(teacher.Forward(tensor.Ones(1, 2))).Mul(weight) })
		}, ""},
	}
	steps := map[string]func(opt *optim.Optimizer, loss func() *tensor.Tensor){
		"Minimize": func(opt *optim.Optimizer, loss func() *tensor.Tensor) { opt.Minimize(loss) },
		"Apply": func(opt *optim.Optimizer, loss func() *tensor.Tensor) {
			tape := gradients.NewTape()
			opt.Apply(tape.Gradient(loss(), opt.Params()...))
		},
		"Compile": func(opt *optim.Optimizer, loss func() *tensor.Tensor) {
			graph.Compile(func() *tensor.Tensor { return opt.Minimize(loss) })()
		},
	}
	for name, c := range changes {
		for way, step := range steps {
			t.Run(name+"/"+way, func(t *testing.T) {
				m, outside := &model{nn.Sequential(nn.Linear(2, 1)), nn.Linear(1, 1), nn.Linear(1, 1)}, nn.Layer(nil)
				opt := optim.SGD(nn.Params(m), 0.1, optim.Group(nn.Params(m.Body), optim.Rate(0.01)))
				loss := func() *tensor.Tensor {
					y := m.Head.Forward(m.Body.Forward(tensor.Ones(1, 2)))
					if outside != nil {
						y = outside.Forward(y)
					}
					return y.Sum()
				}
				step(opt, loss)
				m, outside = c.change(m)
				for range 2 {
					err := func() (err error) { defer status.Catch(&err); step(opt, loss); return nil }()
					if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
						t.Errorf("the step gives %v, want %q", err, c.want)
					}
				}
			})
		}
	}
}

func TestAPartThatWasLeftOutIsNoError(t *testing.T) {
	m := &globalModel
	m.Body, m.Head = nn.Linear(2, 1), nn.Linear(1, 1)
	opt := optim.SGD(nn.ParamsAt(m, "Head"), 0.5)
	loss := func() *tensor.Tensor { return m.Head.Forward(m.Body.Forward(tensor.Ones(1, 2))).Sum() }
	if before, after := opt.Minimize(loss).Item(), loss().Item(); after >= before {
		t.Errorf("the loss went from %v to %v", before, after)
	}
}

func TestAnOptimiserKeepsNoModelAlive(t *testing.T) {
	model := nn.Sequential(nn.Linear(2, 1))
	opt, alive := optim.SGD(nn.Params(model), 0.1), weak.Make(model)
	if runtime.GC(); alive.Value() != nil {
		t.Error("the model outlived its last reference")
	}
	opt.Minimize(func() *tensor.Tensor {
		return opt.Params()[0].Mul(tensor.Variable(tensor.Ones())).Sum().Add(opt.Params()[1].Sum())
	})
}
