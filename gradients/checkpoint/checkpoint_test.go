package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/format/safetensors"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

// contents returns every bit of a state's variables.
func contents(state State) string {
	values := map[string][]float64{}
	for key, variable := range partsOf(state, nil).toSave().variables {
		values[key] = variable.Float64s()
	}
	return fmt.Sprintf("%x", values)
}

func descend(opt *optim.Optimizer) {
	opt.Minimize(func() *tensor.Tensor {
		loss := tensor.Zeros()
		for _, param := range opt.Params() {
			loss = loss.Add(param.Sub(2).Square().Sum())
		}
		return loss
	})
}

func TestTwoModelsAndTheirOptimisersInOneStruct(t *testing.T) {
	type gan struct {
		maker, critic       *nn.LinearLayer
		makerOpt, criticOpt *optim.Optimizer
	}
	build := func() (*gan, State) {
		g := &gan{maker: nn.Linear(2, 3), critic: nn.Linear(3, 1)}
		g.makerOpt, g.criticOpt = optim.Adam(nn.Params(g.maker), 0.1), optim.SGD(nn.Params(g.critic), 0.1, optim.Momentum(0.9))
		loose := optim.RMSProp([]*tensor.Tensor{tensor.Variable(tensor.Randn(2))}, 0.1)
		return g, State{"gan": g, "loose": loose}
	}
	uri := filepath.Join(t.TempDir(), "new", "GAN.SafeTensors")
	g, saved := build()
	descend(g.makerOpt)
	descend(g.criticOpt)
	g.criticOpt.SetRate(0.03)
	must(t, Save(uri, saved))
	h, loaded := build()
	must(t, Load(uri, loaded))
	if contents(loaded) != contents(saved) || h.criticOpt.Rate() != 0.03 {
		t.Errorf("loaded %s\nwant %s", contents(loaded), contents(saved))
	}
	for _, key := range []string{"gan/makerOpt/gan/maker.Weight/mean", "loose/0", "loose/0/square"} {
		if partsOf(loaded, nil).toSave().variables[key] == nil {
			t.Errorf("%s is not saved", key)
		}
	}
}

func TestSlotsFollowTheirParameters(t *testing.T) {
	uri := "mem://slots.safetensors"
	build := func(reversed bool) State {
		model := []*tensor.Tensor{tensor.Variable(tensor.Randn(3)), tensor.Variable(tensor.Randn(3))}
		params := slices.Clone(model)
		if reversed {
			slices.Reverse(params)
		}
		return State{"model": model, "opt": optim.Adam(params, 0.1)}
	}
	saved, loaded := build(false), build(true)
	descend(saved["opt"].(*optim.Optimizer))
	must(t, Save(uri, saved))
	must(t, Load(uri, loaded))
	descend(saved["opt"].(*optim.Optimizer))
	descend(loaded["opt"].(*optim.Optimizer))
	if contents(saved) != contents(loaded) {
		t.Error("the next steps differ")
	}
}

func TestValuesComeBackExactly(t *testing.T) {
	type progress struct {
		epoch   int
		best    float64
		Losses  []float32
		words   map[string]uint64
		merges  map[[2]rune]bool
		started time.Time
		source  *rand.PCG
		next    *progress
		none    []string
	}
	saved := progress{
		-3, math.Inf(1), []float32{0.1, math.MaxFloat32}, map[string]uint64{"\xe2\x82": math.MaxUint64, "base64:x": 1, "<é>": 2},
		map[[2]rune]bool{{'a', 'b'}: true}, time.Unix(1e9, 5).UTC(), rand.NewPCG(1, 2), &progress{none: []string{}}, nil,
	}
	nan, order := math.NaN(), tensor.Arange(20000)
	must(t, Save("mem://values.safetensors", State{"progress": &saved, "nan": &nan, "order": &order}))
	loaded := progress{words: map[string]uint64{"stale": 1}, none: []string{"stale"}}
	nan, order = 0, nil
	must(t, Load("mem://values.safetensors", State{"progress": &loaded, "nan": &nan, "order": &order}))
	if !reflect.DeepEqual(saved, loaded) || !math.IsNaN(nan) || !slices.Equal(order.Ints(), tensor.Arange(20000).Ints()) {
		t.Errorf("loaded %+v, %v and %v", loaded, nan, order)
	}
}

func TestALoadIsAllOrNothing(t *testing.T) {
	folder, epoch, name := t.TempDir(), 300, "a"
	must(t, Save(folder, State{"model": nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 4), nn.LayerNorm(4)), "epoch": &epoch, "name": &name}))
	var small int8
	name = "b"
	state := State{"model": nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 5), nn.ReLU(), nn.Linear(5, 1)), "epoch": &small, "name": &name}
	before := contents(state)
	resumed, err := Resume(folder, state)
	needError(t, err, "checkpoint-000001", `"model/3.Weight" is missing`, `"model/1.Weight" is`, "[4 3]", "[5 3]", `"model/2.Bias" names no variable`, `"epoch" is 300`)
	if resumed || contents(state) != before || name != "b" {
		t.Error("the state changed")
	}
	needError(t, Load(folder, State{"net": nn.Linear(2, 3)}), `lacks the parts ["net"]`, `["epoch" "model" "name"]`)
}

func TestMisuseIsRefused(t *testing.T) {
	folder, model := t.TempDir(), nn.Linear(1, 1)
	type cycle struct{ next *cycle }
	loop := &cycle{}
	loop.next = loop
	for want, state := range map[string]State{
		"empty": {}, "&epoch": {"epoch": 3}, "&x": {"x": tensor.Ones(2)}, "is nil": {"model": nil}, "no slash": {"a/b": model},
		"cannot be saved": {"f": new(func())}, "use a *tensor.Tensor": {"xs": new([]tensor.Tensor)}, "refers to itself": {"loop": loop},
		"cannot hold": {"z": tensor.Variable(tensor.Of(1i))},
	} {
		needError(t, Save(folder, state), want)
	}
	state := State{"model": model}
	needError(t, Save(folder, state, Keep(0)), "Keep(0)")
	needError(t, Save(folder, state, SameOrder()), "does not apply")
	needError(t, Save("", state), "empty")
	_, err := graph.Trace(func(x *tensor.Tensor) *tensor.Tensor {
		needError(t, Save(folder, state), "between steps")
		return x
	}, tensor.Ones(1))
	must(t, err)
	for _, uri := range []string{folder, filepath.Join(folder, "none"), filepath.Join(folder, "none.safetensors")} {
		if resumed, err := Resume(uri, state); resumed || err != nil || !errors.Is(Load(uri, state), fs.ErrNotExist) {
			t.Errorf("%s: resumed %v, %v; loaded with %v", uri, resumed, err, Load(uri, state))
		}
	}
}

func TestAFolderKeepsTheLastFewAndOtherFiles(t *testing.T) {
	folder, epoch := t.TempDir(), 0
	for _, name := range []string{".gonabla-dead", ".gonabla-live", "checkpoint-best.safetensors"} {
		must(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
	}
	must(t, os.Chtimes(filepath.Join(folder, ".gonabla-dead"), time.Time{}, time.Now().Add(-time.Hour)))
	state := State{"epoch": &epoch}
	must(t, Save(filepath.Join(folder, nameOf(999_997)), state)) // as one file, which is no run's
	for epoch = 1; epoch <= 4; epoch++ {
		must(t, Save(folder, state))
	}
	left, _ := fs.Glob(os.DirFS(folder), "*")
	if want := []string{".gonabla-live", nameOf(1e6), nameOf(1e6 + 1), nameOf(999_997), nameOf(999_999), "checkpoint-best.safetensors"}; !slices.Equal(left, want) {
		t.Errorf("the folder has %v", left)
	}
	must(t, os.Truncate(filepath.Join(folder, nameOf(1e6+1)), 30))
	if must(t, Load(folder, state)); epoch != 3 {
		t.Errorf("with the newest cut short, loaded epoch %d", epoch)
	}
	for _, number := range []int{999_997, 999_999, 1e6} {
		must(t, os.Truncate(filepath.Join(folder, nameOf(number)), 0))
	}
	_, err := Resume(folder, state)
	needError(t, err, nameOf(1e6+1), "cut short")
}

func TestEveryFlippedBitAndCutIsNoticed(t *testing.T) {
	const uri = "mem://flipped.safetensors"
	epoch := 7
	state := State{"model": nn.Linear(2, 2), "epoch": &epoch}
	must(t, Save(uri, state))
	good, err := vfs.ReadFile(uri)
	must(t, err)
	before := contents(state)
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 1 << (i % 8)
		for _, bad := range [][]byte{flipped, good[:i]} {
			must(t, vfs.WriteFile(uri, bad))
			if err := Load(uri, state); status.CodeOf(err) != status.DataLoss || contents(state) != before || epoch != 7 {
				t.Fatalf("damage at byte %d gave %v", i, err)
			}
		}
	}
}

func withManifest(t testing.TB, text string) []byte {
	var file bytes.Buffer
	must(t, safetensors.Write(&file, nil, map[string]string{manifestKey: text, checksumKey: textChecksum(text)}))
	return file.Bytes()
}

func TestANewerVersionIsRefusedAndNotPassedOver(t *testing.T) {
	folder, state := t.TempDir(), State{"epoch": new(int)}
	must(t, Save(folder, state))
	must(t, os.WriteFile(filepath.Join(folder, nameOf(2)), withManifest(t, `{"checksums": [], "version": 3}`), 0o600))
	_, err := Resume(folder, state)
	needError(t, err, "version 3", "newer")
}

func FuzzManifest(f *testing.F) {
	f.Add(`{"version":1,"values":{"v":{"A":[1.5,"NaN"],"b":{"[1,2]":"base64:4oI="}}},"random":{"default":"CPU:0","streams":{"CPU:0":[1,2]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		must(t, vfs.WriteFile("mem://fuzz.safetensors", withManifest(t, strings.ToValidUTF8(text, ""))))
		var v struct {
			A []float32
			b map[[2]int8]*string
		}
		if _, err := Resume("mem://fuzz.safetensors", State{"v": &v}); err != nil && (v.A != nil || v.b != nil) {
			t.Errorf("%v, yet the value changed", err)
		}
	})
}

// interrupter cancels its cell when it is saved.
type interrupter struct{ task *scope.Task }

func (i *interrupter) MarshalBinary() ([]byte, error) { i.task.Cancel(); return nil, nil }
func (i *interrupter) UnmarshalBinary([]byte) error   { return nil }

func TestAnInterruptedSaveLeavesTheFolderAsItWas(t *testing.T) {
	folder, model, task, ended := t.TempDir(), nn.Linear(2, 2), scope.NewTask(), make(chan struct{})
	must(t, Save(folder, State{"model": model}))
	go func() {
		defer close(ended)
		scope.Set(scope.State{Task: task})
		t.Errorf("the save went on, and gave %v", Save(folder, State{"model": model, "stop": &interrupter{task}}, Keep(1)))
	}()
	<-ended
	if left, _ := fs.Glob(os.DirFS(folder), "*"); !slices.Equal(left, []string{nameOf(1)}) {
		t.Errorf("the folder has %v", left)
	}
	must(t, Save(folder, State{"model": model}))
}

func TestLoadingOnlyAModelLeavesTheRandomNumbers(t *testing.T) {
	state := State{"model": nn.Linear(1, 1)}
	must(t, Save("mem://model.safetensors", state))
	first := tensor.Rand(4).Float32s()
	if must(t, Load("mem://model.safetensors", state)); slices.Equal(tensor.Rand(4).Float32s(), first) {
		t.Error("the draws repeat")
	}
}

// Every later version must open this file, which a cell wrote: see testdata/version1.cell.
func TestVersion1(t *testing.T) {
	type net struct {
		hidden *nn.LinearLayer
		Norm   *nn.BatchNormLayer
	}
	model := &net{nn.Linear(2, 2), nn.BatchNorm(2)}
	opt := optim.Adam(nn.Params(model), 1)
	var progress struct {
		epoch int
		Best  float64
		words map[string]int
	}
	must(t, Load("testdata/version1.safetensors", State{"model": model, "opt": opt, "progress": &progress}))
	drawn := tensor.RandInt(1000, 3).Ints()
	tensor.Seed(7)
	got := fmt.Sprint(model.hidden.Weight.Float32s(), model.Norm.RunningMean.Float32s(), opt.Rate(), progress, slices.Equal(drawn, tensor.RandInt(1000, 3).Ints()))
	if want := "[0.5 1.5 2.5 3.5] [5 5] 0.5 {3 +Inf map[é:1]} true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
