package checkpoint

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestResumeKeepsWhatWasFrozenAndThawed(t *testing.T) {
	const epochs = 7
	for _, withModel := range []bool{true, false} {
		run := func(folder string, stop int) string {
			tensor.Seed(1)
			x, model := tensor.Randn(4, 2), nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.Linear(2, 1))
			nn.Freeze(model, "0")
			opt, epoch := optim.Adam(nn.Params(model), 0.05), 0
			state := State{"opt": opt, "epoch": &epoch}
			if withModel {
				state["model"] = model
			}
			stderrOf(t, func() {
				_, err := Resume(folder, state)
				must(t, err)
			})
			for epoch < stop {
				if epoch == 4 {
					nn.Freeze(model, "1")
				}
				opt.Minimize(func() *tensor.Tensor { return model.Forward(x).Square().Sum() })
				if epoch++; epoch == 2 { // a save comes between this and the next step
					nn.Unfreeze(model, "0")
				}
				if epoch == stop {
					must(t, Save(folder, state))
				}
			}
			return contents(State{"model": model})
		}
		want := run(t.TempDir(), epochs)
		for _, stop := range []int{1, 2, 3, 5} {
			folder := t.TempDir()
			if run(folder, stop); run(folder, epochs) != want {
				t.Errorf("with the model in the state: %v; a run that stopped at epoch %d ends otherwise", withModel, stop)
			}
		}
	}
}

func TestOnlyALoadForTrainingFreezes(t *testing.T) {
	build := func(frozen string) (*nn.SequentialLayer, State) {
		model := nn.Sequential(nn.Linear(1, 1, nn.NoBias()), nn.Linear(1, 1, nn.NoBias()))
		nn.Freeze(model, frozen)
		return model, State{"m": model, "opt": optim.Adam(nn.Params(model), 0.1)}
	}
	folder := t.TempDir()
	_, saved := build("0")
	must(t, Save(folder, saved))
	model, state := build("1")
	params := nn.Params(model)
	if said := stderrOf(t, func() { must(t, Load(folder, State{"m": model})) }); said != "" || !params[0].Trainable() || params[1].Trainable() {
		t.Errorf("a load of the model alone has changed what is frozen, or said %q", said)
	}
	needError(t, Load(folder, State{"m": nn.Sequential(model.Layers[0]), "opt": state["opt"]}), "m/1.Weight")
	if !params[0].Trainable() {
		t.Error("a load that failed has frozen a variable")
	}
	said := stderrOf(t, func() { must(t, Load(folder, state)) })
	if params[0].Trainable() || !params[1].Trainable() || !strings.Contains(said, ` freezes ["m/0.Weight"]`) || !strings.Contains(said, `unfreezes ["m/1.Weight"]`) {
		t.Errorf("the first layer trains: %v; the second: %v; the load said %q", params[0].Trainable(), params[1].Trainable(), said)
	}
	nn.Unfreeze(model)
	before := params[0].Item()
	if descend(state["opt"].(*optim.Optimizer)); params[0].Item() == before {
		t.Error("what is thawed after the load does not train")
	}
}

func TestListsLoadOnlyIntoVariablesOfTheSameNames(t *testing.T) {
	type attention struct{ Query, Key, Value *nn.LinearLayer }
	build := func(paths ...string) *attention {
		a := &attention{nn.Linear(2, 2), nn.Linear(2, 2), nn.Linear(2, 2)}
		nn.AddLoRA(a, 1, 1, paths...)
		return a
	}
	adapters := func(model any) []*tensor.Tensor { return nn.ParamsAt(model, "**.Adapter") }
	for kind, partOf := range map[string]func(model any) any{
		"a list":       func(model any) any { return adapters(model) },
		"a field":      func(model any) any { return &struct{ Tuned []*tensor.Tensor }{adapters(model)} },
		"an optimiser": func(model any) any { return optim.SGD(adapters(model), 1) },
		"layers": func(model any) any {
			all := adapters(model)
			return []*nn.Adapter{{A: all[0], B: all[1]}, {A: all[2], B: all[3]}}
		},
	} {
		t.Run(kind, func(t *testing.T) {
			folder, saved := t.TempDir(), build("Query", "Value")
			must(t, Save(folder, State{"a": partOf(saved)}))
			needError(t, Load(folder, State{"a": partOf(build("Query", "Key"))}), `"Value.Adapter.A", but would go into "Key.Adapter.A"`)
			wrapped := map[string]any{"Body": build("Query", "Value")} // whose names are longer
			must(t, Load(folder, State{"a": partOf(wrapped)}))
			if contents(State{"a": adapters(wrapped)}) != contents(State{"a": adapters(saved)}) {
				t.Error("the same adapters did not load")
			}
		})
	}
}

func TestAModelsOwnListsLoadUnderAnyName(t *testing.T) {
	type net struct {
		Weights []*tensor.Tensor
		Blocks  []*nn.LinearLayer
	}
	build := func() *net {
		return &net{[]*tensor.Tensor{tensor.Variable(tensor.Randn(1))}, []*nn.LinearLayer{nn.Linear(1, 1)}}
	}
	both, folder := struct{ Student, Teacher *net }{build(), build()}, t.TempDir()
	nn.Params(both)
	must(t, Save(folder, State{"net": both.Student, "blocks": both.Student.Blocks}))
	must(t, Load(folder, State{"net": both.Teacher, "blocks": both.Teacher.Blocks}))
	if contents(State{"net": both.Teacher}) != contents(State{"net": both.Student}) {
		t.Error("the teacher differs")
	}
}

func TestAdaptersLoadOnlyWithTheirAlpha(t *testing.T) {
	adapted := func(alpha float64) State {
		model := nn.Linear(2, 2)
		nn.AddLoRA(model, 1, alpha)
		return State{"model": model}
	}
	uri := filepath.Join(t.TempDir(), "x.safetensors")
	if err := errors.Join(Save(uri, adapted(4)), Load(uri, adapted(4))); err != nil {
		t.Fatal(err)
	}
	if err := Load(uri, adapted(32)); err == nil || !strings.Contains(err.Error(), `saved for ["alpha 4"], but the model has ["alpha 32"]`) {
		t.Errorf("with another alpha, the load gives %v", err)
	}
}
