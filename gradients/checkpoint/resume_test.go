package checkpoint

import (
	"bufio"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const childVariable = "GONABLA_CHECKPOINT_CHILD"

// children are what the test binary does as a process of its own, with a folder.
var children = map[string]func(folder string) error{
	"eager":    func(folder string) error { return resumeAndPrint(folder, false) },
	"compiled": func(folder string) error { return resumeAndPrint(folder, true) },
	"save":     saveForEver,
}

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	if name := os.Getenv(childVariable); name == "" {
		m.Run()
	} else if err := children[name](os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func child(t *testing.T, name, folder string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], folder)
	cmd.Env = append(os.Environ(), childVariable+"="+name)
	return cmd
}

const lastEpoch = 4

// trainer returns a state, and the function that trains it up to an epoch.
func trainer(compiled bool) (State, func(until int)) {
	x := tensor.Linspace(0, 300, 200).Sin().Reshape(50, 4)
	labels := x.ArgMax(1)
	model := nn.Sequential(nn.Linear(4, 16), nn.BatchNorm(16), nn.ReLU(), nn.Dropout(0.3), nn.Linear(16, 4))
	opt := optim.Adam(nn.Params(model), 0.02, optim.Scheduled(optim.Warmup(3, optim.Cosine(20, 0.1))))
	step := func(x, y *tensor.Tensor) *tensor.Tensor {
		return opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), y) })
	}
	if compiled {
		step = graph.Compile(step)
	}
	epoch := 0
	return State{"model": model, "opt": opt, "epoch": &epoch}, func(until int) {
		for ; epoch < until; epoch++ {
			for batch := range dataio.Batches(16, x, labels) {
				step(batch[0], batch[1])
			}
		}
	}
}

func outcome(state State) string {
	return fmt.Sprint(contents(state), state["opt"].(*optim.Optimizer).Rate())
}

func resumeAndPrint(folder string, compiled bool) error {
	state, train := trainer(compiled)
	_, err := Resume(folder, state)
	train(lastEpoch)
	fmt.Print(outcome(state))
	return err
}

func TestResumedTrainingMatchesBitForBit(t *testing.T) {
	for _, mode := range []string{"eager", "compiled"} {
		folder := t.TempDir()
		tensor.Seed(1)
		state, train := trainer(mode == "compiled")
		train(lastEpoch)
		want := outcome(state)

		tensor.Seed(1)
		state, train = trainer(mode == "compiled")
		train(2)
		must(t, Save(folder, state))
		if train(lastEpoch); outcome(state) != want {
			t.Errorf("%s: saving changed the training", mode)
		}
		if must(t, Load(folder, state)); outcome(state) == want {
			t.Errorf("%s: loading changed nothing", mode)
		}
		if train(lastEpoch); outcome(state) != want {
			t.Errorf("%s: the same step, after a load, trained differently", mode)
		}
		if got, err := child(t, mode, folder).CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("%s: a fresh process trained differently: %v\n%.300s", mode, err, got)
		}
		tensor.OnDevice("CPU:1", func() { // with its own random numbers
			state, train = trainer(mode == "compiled")
			must(t, Load(folder, state))
			if train(lastEpoch); outcome(state) != want {
				t.Errorf("%s: another device trained differently", mode)
			}
		})
	}
}

// counted returns a state whose weights all equal its count.
func counted() (state State, weights *tensor.Tensor, count *int) {
	weights, count = tensor.Variable(tensor.Zeros(1<<17)), new(int)
	return State{"weights": weights, "count": count}, weights, count
}

func saveForEver(folder string) error {
	state, weights, count := counted()
	_, err := Resume(folder, state)
	for err == nil {
		fmt.Println(*count) // which is saved
		*count++
		weights.Assign(*count)
		err = Save(folder, state, Keep(1))
	}
	return err
}

// needWhole checks every checkpoint in a folder, and that the newest has reached a count.
func needWhole(t *testing.T, folder string, least int) {
	t.Helper()
	state, weights, count := counted()
	uris, err := List(folder)
	must(t, err)
	for _, uri := range append(uris, folder) {
		must(t, Load(uri, state))
		if weights.Equal(*count).As(tensor.Float32).Min().Item() != 1 {
			t.Fatalf("%s mixes two saves", uri)
		}
	}
	if *count < least {
		t.Fatalf("loaded save %d, though %d had returned", *count, least)
	}
}

func TestKillsDuringSaves(t *testing.T) {
	kills, folder, random := 100, t.TempDir(), rand.New(rand.NewPCG(1, 2))
	if testing.Short() {
		kills = 5
	}
	for range kills {
		cmd := child(t, "save", folder)
		cmd.Stderr = os.Stderr
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		lines := bufio.NewScanner(out)
		lines.Scan()
		start := time.Now()
		if !lines.Scan() {
			t.Fatal("the process ended by itself:", cmd.Wait())
		}
		time.Sleep(time.Duration(random.Float64() * float64(time.Since(start))))
		must(t, cmd.Process.Kill())
		saved := 0
		for more := true; more; more = lines.Scan() {
			_, _ = fmt.Sscan(strings.TrimSpace(lines.Text()), &saved)
		}
		_ = cmd.Wait() // it was killed
		needWhole(t, folder, saved)
	}
	unfinished, _ := filepath.Glob(filepath.Join(folder, unfinishedPrefix+"*"))
	t.Logf("%d of %d kills left half a file", len(unfinished), kills)
}
