package checkpoint

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// stderrOf returns what f prints to standard error.
func stderrOf(t *testing.T, f func()) string {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	defer func(saved *os.File) { os.Stderr = saved }(os.Stderr)
	os.Stderr = w
	f()
	must(t, w.Close())
	text, err := io.ReadAll(r)
	must(t, err)
	return string(text)
}

// gain is a layer that is held by value.
type gain struct{ By *tensor.Tensor }

func (g gain) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Mul(g.By) }

type pair struct{ k, v *tensor.Tensor }

type everything struct {
	Body        nn.Layer
	projection  *tensor.Tensor
	Same, Lazy  *tensor.Tensor
	Words, Wave *tensor.Tensor
	cache       []pair
	Extras      map[string]any
	shadows     map[*tensor.Tensor]*tensor.Tensor
	Order       []int
	vocabulary  map[string]int
	config      *struct{ Temperature float64 }
	random      *rand.Rand
}

func newEverything(seed uint64) *everything {
	random, fixed := rand.New(rand.NewPCG(seed, 0)), nn.Linear(2, 2)
	fixed.Weight = tensor.Randn(2, 2)
	m := &everything{
		Body: nn.Sequential(gain{tensor.Randn(2)}, fixed), projection: tensor.Randn(2, 2),
		Words: tensor.Of([]string{fmt.Sprint(seed), "\xff"}), Wave: tensor.Of([][]complex128{{complex(random.Float64(), 1)}}),
		Extras:  map[string]any{"w": tensor.Variable(tensor.Randn(1)), "mask": tensor.Randn(2), "gain": gain{tensor.Randn(1)}},
		shadows: map[*tensor.Tensor]*tensor.Tensor{fixed.Bias: tensor.Randn(2)},
		Order:   random.Perm(30_000), vocabulary: map[string]int{fmt.Sprint(seed): 1},
		config: &struct{ Temperature float64 }{}, random: random,
	}
	m.Same = m.projection
	return m
}

func (m *everything) describe() string {
	shadow := m.shadows[nn.Params(m.Body)[0]]
	text := fmt.Sprint(m.Body.Forward(m.projection), m.Same == m.projection, m.Lazy, m.Words.Strings(), m.Wave.Complex128s(), m.Extras["mask"],
		m.Extras["gain"].(gain).By, shadow, m.Order[:20], m.vocabulary, m.config.Temperature, m.random.Uint64())
	for _, p := range m.cache {
		text += fmt.Sprint(p.k, p.v)
	}
	return text
}

func TestAllThatAModelHoldsComesBack(t *testing.T) {
	const uri = "mem://everything.safetensors"
	saved, loaded := newEverything(1), newEverything(2)
	saved.Lazy, saved.cache, saved.config.Temperature = tensor.Randn(3), []pair{{tensor.Randn(1), nil}, {nil, tensor.Arange(2)}}, 0.5
	config := loaded.config
	must(t, Save(uri, State{"model": saved}))
	if notes := stderrOf(t, func() { must(t, Load(uri, State{"model": loaded})) }); notes != "" {
		t.Errorf("the load printed %s", notes)
	}
	if got, want := loaded.describe(), saved.describe(); got != want || loaded.config != config || !slices.Equal(loaded.Order, saved.Order) {
		t.Errorf("loaded %s\nwant   %s", got, want)
	}
}

func TestWhatBelongsToTheProgramIsLeftAlone(t *testing.T) {
	type trainer struct {
		Model nn.Layer
		nn.Mode
		device tensor.Device
		Epochs int
		Rank   int            `checkpoint:"-"`
		Data   *tensor.Tensor `checkpoint:"-"`
		mu     sync.Mutex
	}
	const uri = "mem://trainer.safetensors"
	saved := &trainer{Model: nn.Linear(1, 1), device: "GPU:0", Epochs: 10, Data: tensor.Ones(2)}
	saved.mu.Lock()
	must(t, Save(uri, State{"t": saved}))
	saved.mu.Unlock()
	loaded := &trainer{Model: nn.Linear(1, 1), device: "CPU:0", Epochs: 20, Rank: 3}
	nn.SetTraining(loaded, false)
	notes := stderrOf(t, func() { must(t, Load(uri, State{"t": loaded})) })
	if loaded.Training() || loaded.device != "CPU:0" || loaded.Epochs != 10 || loaded.Rank != 3 || loaded.Data != nil || !loaded.mu.TryLock() {
		t.Errorf("loaded %+v", loaded)
	}
	needError(t, fmt.Errorf("%s", notes), `"t/Epochs" is restored from 20 to 10`, `checkpoint:"-"`)
}

func TestABoolOrAStringIsRestoredOrRefused(t *testing.T) {
	type layer struct {
		W     *tensor.Tensor
		ready bool
		Phase string
	}
	const uri = "mem://flags.safetensors"
	w := tensor.Variable(tensor.Ones())
	must(t, Save(uri, State{"m": &layer{w, true, "main"}}))
	fresh := &layer{W: w}
	if notes := stderrOf(t, func() { must(t, Load(uri, State{"m": fresh})) }); *fresh != (layer{w, true, "main"}) {
		t.Errorf("loaded %+v", fresh)
	} else {
		needError(t, fmt.Errorf("%s", notes), `"m/ready" is restored from false to true`)
	}
	needError(t, Load(uri, State{"m": &layer{w, true, "warmup"}}), `"m/Phase" is "warmup", but was saved as "main"`, `checkpoint:"-"`)
}

func TestFieldsThatDoNotFit(t *testing.T) {
	const uri = "mem://misfit.safetensors"
	type holder struct {
		W     *tensor.Tensor
		Fixed *tensor.Tensor
		Inner *gain
	}
	w := func() *tensor.Tensor { return tensor.Variable(tensor.Randn(1)) }
	must(t, Save(uri, State{"m": &holder{w(), tensor.Ones(1), &gain{tensor.Ones(1)}}}))

	hollow := &holder{W: w(), Fixed: tensor.Zeros(1)}
	if needError(t, Load(uri, State{"m": hollow}), `"m/Inner.By" has no place`); hollow.Fixed.Item() != 0 {
		t.Error("a load that failed changed a field")
	}
	needError(t, Load(uri, State{"m": &struct{ W, Renamed *tensor.Tensor }{w(), tensor.Zeros(1)}}), `"m/Renamed" is missing`, `checkpoint:"-"`)
	needError(t, Load(uri, State{"m": holder{w(), tensor.Zeros(1), &gain{}}}), `"m/Fixed" differs`, "pointer")
	must(t, Load(uri, State{"m": holder{w(), tensor.Ones(1), &gain{}}}))

	thawed := &struct{ W, Fixed *tensor.Tensor }{w(), w()}
	if must(t, Load(uri, State{"m": thawed})); thawed.Fixed.Item() != 1 || !thawed.Fixed.IsVariable() {
		t.Errorf("a field that has become a variable is %v", thawed.Fixed)
	}
}

func TestWhatAFuncHoldsIsRestoredOrRefused(t *testing.T) {
	const uri = "mem://func.safetensors"
	layer := func(byPointer bool) nn.Layer {
		by, inner := tensor.Randn(1), nn.Linear(1, 1)
		f := nn.Func(func(x *tensor.Tensor) *tensor.Tensor { return inner.Forward(x).Mul(by) })
		if byPointer {
			return f.Holding(inner, &by)
		}
		return f.Holding(inner, by)
	}
	saved, loaded, x := layer(true), layer(true), tensor.Ones(1, 1)
	must(t, Save(uri, State{"f": saved}))
	if must(t, Load(uri, State{"f": loaded})); loaded.Forward(x).Item() != saved.Forward(x).Item() {
		t.Error("the outputs differ")
	}
	needError(t, Load(uri, State{"f": layer(false)}), `"f/1" differs`, "pointer")
}

func TestAValueMayHoldTensors(t *testing.T) {
	const uri = "mem://held.safetensors"
	x := tensor.Randn(2)
	saved, other := []*tensor.Tensor{x, nil, x}, []*tensor.Tensor{x}
	must(t, Save(uri, State{"xs": &saved, "other": &other}))
	var loaded []*tensor.Tensor
	if must(t, Load(uri, State{"xs": &loaded})); fmt.Sprint(loaded) != fmt.Sprint(saved) || loaded[0] != loaded[2] {
		t.Errorf("loaded %v, want %v", loaded, saved)
	}
}

func TestAKeptActivationDoesNotStopASave(t *testing.T) {
	const uri = "mem://activation.safetensors"
	model := &struct{ W, Last *tensor.Tensor }{W: tensor.Variable(tensor.Ones(2))}
	forward := func(x *tensor.Tensor) *tensor.Tensor {
		model.Last = x.Mul(model.W)
		return model.Last.Sum()
	}
	graph.Compile(forward)(tensor.Ones(2))
	must(t, Save(uri, State{"model": model}))
	_, err := graph.Trace(forward, tensor.Ones(2))
	must(t, err)
	must(t, Save(uri, State{"model": model}))
	model.Last = tensor.Ones(1)
	notes := stderrOf(t, func() { must(t, Load(uri, State{"model": model})) })
	needError(t, fmt.Errorf("%s", notes), `"model/Last" had no one value`)
}

func TestAValueThatCannotBeReadStopsASave(t *testing.T) {
	var kept []*tensor.Tensor
	_, err := graph.Trace(func(x *tensor.Tensor) *tensor.Tensor { kept = append(kept, x.Neg()); return x }, tensor.Ones(2))
	must(t, err)
	needError(t, Save("mem://unreadable", State{"kept": &kept}), `"kept/0" cannot be read`, "traced function")
}

func TestALoadTellsOfTheEditsThatItUndoes(t *testing.T) {
	type forecaster struct {
		Head          *nn.LinearLayer
		Lags, History []int
	}
	stateOf := func(rate float64, lags, history []int) State {
		model := &forecaster{nn.Linear(2, 1), lags, history}
		return State{"model": model, "opt": optim.SGD(nn.Params(model), rate)}
	}
	const uri = "mem://edited.safetensors"
	must(t, Save(uri, stateOf(0.01, []int{1, 2}, []int{5})))
	notes := stderrOf(t, func() { must(t, Load(uri, stateOf(0.5, []int{1, 7}, nil))) })
	needError(t, fmt.Errorf("%s", notes), `the rate of "opt" is restored from 0.5 to 0.01`, `"model/Lags" is restored from [1 7] to [1,2]`)
	if notes := stderrOf(t, func() { must(t, Load(uri, stateOf(0.01, []int{1, 2}, nil))) }); notes != "" {
		t.Errorf("with no edit, the load says %s", notes)
	}
}
