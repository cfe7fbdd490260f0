package checkpoint

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func needNumbers(t *testing.T, folder string, want ...int) {
	t.Helper()
	uris, err := List(folder)
	must(t, err)
	var got []int
	for _, uri := range uris {
		got = append(got, numberOf(vfs.Base(uri)))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the folder has %v, want %v", got, want)
	}
}

func saveTimes(t *testing.T, times int, folder string, state State, options ...Option) {
	t.Helper()
	for range times {
		must(t, Save(folder, state, options...))
	}
}

func newRun() State { return State{"model": nn.Linear(2, 2)} }

func resumed(t *testing.T, uri string) State {
	t.Helper()
	state := newRun()
	if found, err := Resume(uri, state); !found || err != nil {
		t.Fatal(found, err)
	}
	return state
}

func TestASaveRemovesOnlyItsOwnRunsFiles(t *testing.T) {
	folder, first, second := t.TempDir(), newRun(), newRun()
	saveTimes(t, 2, folder, first)
	saveTimes(t, 5, folder, second)
	needNumbers(t, folder, 1, 2, 5, 6, 7)
	saveTimes(t, 2, folder, resumed(t, folder))
	needNumbers(t, folder, 1, 2, 7, 8, 9)
	saveTimes(t, 1, folder, first, Keep(1))
	needNumbers(t, folder, 7, 8, 9, 10)

	tuned := newRun() // which takes only the weights
	must(t, Load(folder, tuned))
	saveTimes(t, 2, folder, tuned, Keep(1))
	needNumbers(t, folder, 7, 8, 9, 10, 12)
}

func TestAFileThatTookAnOwnOnesNameStays(t *testing.T) {
	folder, first := t.TempDir(), newRun()
	saveTimes(t, 2, folder, first)
	must(t, os.RemoveAll(folder))
	saveTimes(t, 2, folder, newRun())
	saveTimes(t, 1, folder, first, Keep(1))
	needNumbers(t, folder, 1, 2, 3)
}

func TestASaveWithoutKeepSparesWhatWasKept(t *testing.T) {
	folder, state := t.TempDir(), newRun()
	saveTimes(t, 6, folder, state, Keep(5))
	saveTimes(t, 1, folder, state)
	needNumbers(t, folder, 2, 3, 4, 5, 6, 7)
	state = resumed(t, folder)
	saveTimes(t, 4, folder, state)
	needNumbers(t, folder, 2, 3, 4, 5, 6, 9, 10, 11)
	saveTimes(t, 1, folder, state, Keep(2))
	needNumbers(t, folder, 11, 12)
}

func TestARunThatGoesBackStillOwnsItsLaterFiles(t *testing.T) {
	folder, state := t.TempDir(), newRun()
	saveTimes(t, 3, folder, state)
	_, err := Resume(filepath.Join(folder, nameOf(1)), state)
	must(t, err)
	saveTimes(t, 3, folder, state)
	needNumbers(t, folder, 4, 5, 6)
}

const savesOfEach = 15

func init() {
	children["share"] = func(folder string) (err error) {
		for state, i := newRun(), 0; i < savesOfEach && err == nil; i++ {
			err = Save(folder, state, Keep(savesOfEach))
		}
		return err
	}
}

func TestProcessesInOneFolderOverwriteNothing(t *testing.T) {
	const processes = 3
	folder, failures := t.TempDir(), make(chan error)
	for range processes {
		go func() {
			out, err := child(t, "share", folder).CombinedOutput()
			if err != nil {
				err = fmt.Errorf("%w: %s", err, out)
			}
			failures <- err
		}()
	}
	for range processes {
		if err := <-failures; err != nil {
			t.Error(err)
		}
	}
	if left, _ := os.ReadDir(folder); len(left) != processes*savesOfEach {
		t.Errorf("%d files are left of %d", len(left), processes*savesOfEach)
	}
}

// lagging is the files of mem://, with listings that have yet to show any of them.
type lagging struct{}

func (lagging) List(string) ([]vfs.Info, error)            { return nil, nil }
func (lagging) Open(path string) (vfs.Source, error)       { return vfs.Open("mem://" + path) }
func (lagging) Stat(path string) (vfs.Info, error)         { return vfs.Stat("mem://" + path) }
func (lagging) Create(path string) (io.WriteCloser, error) { return vfs.Create("mem://" + path) }
func (lagging) MkdirAll(path string) error                 { return vfs.MkdirAll("mem://" + path) }
func (lagging) Remove(path string) error                   { return vfs.Remove("mem://" + path) }
func (lagging) Replace(path string, write func(io.Writer) error) error {
	return vfs.Replace("mem://"+path, write)
}

var registerLagging = sync.OnceValue(func() error { return vfs.Register("lagging", lagging{}) })

func TestACheckpointThatAListingMissesIsNotOverwritten(t *testing.T) {
	must(t, registerLagging())
	defer func() { must(t, vfs.RemoveAll("mem://lagging")) }()
	saveTimes(t, 3, "lagging://lagging", newRun())
	needNumbers(t, "mem://lagging", 1, 2, 3)
}

func TestADivergedRunKeepsItsGoodCheckpoints(t *testing.T) {
	folder, model := t.TempDir(), nn.Linear(2, 2)
	model.Bias.Assign(math.Inf(-1)) // as for a transition that is forbidden
	state := State{"model": model}
	saveTimes(t, 4, folder, state)
	model.Weight.Assign(math.NaN())
	needError(t, Save(folder, state), `"model/Weight" holds NaN`, "Resume")
	needNumbers(t, folder, 2, 3, 4)
	must(t, Save(filepath.Join(t.TempDir(), "diverged.safetensors"), state))
}
