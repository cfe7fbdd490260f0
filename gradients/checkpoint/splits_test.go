package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func rowsOf(t *testing.T, data *dataio.Dataset) (rows []int) {
	t.Helper()
	for batch, err := range data.Chunks(100) {
		must(t, err)
		rows = append(rows, batch[0].Ints()...)
	}
	return rows
}

func TestALoadRestoresBothSidesOfASplit(t *testing.T) {
	folder := t.TempDir()
	for i := range 12 {
		must(t, dataio.Save(filepath.Join(folder, fmt.Sprint(i, ".npy")), tensor.Arange(2).Add(2*i)))
	}
	shards, err := dataio.Shards(filepath.Join(folder, "*.npy"))
	must(t, err)
	for _, data := range []*dataio.Dataset{dataio.Rows(tensor.Arange(24)), shards} {
		split := func() (State, func() string) {
			seen, test := data.Split(0.75)
			train, validation := seen.Split(0.6)
			return State{"data": train}, func() string { return fmt.Sprint(rowsOf(t, train), rowsOf(t, validation), rowsOf(t, test)) }
		}
		state, rows := split()
		want := rows()
		must(t, Save(folder, state))
		if state, rows = split(); rows() == want {
			t.Fatal("two splits are alike, so this test shows nothing")
		}
		if _, err := Resume(folder, state); err != nil || rows() != want {
			t.Errorf("%v: the rows are %s, want %s", err, rows(), want)
		}
		other, _ := data.Split(0.5)
		needError(t, Load(folder, State{"data": other}), "same splits")
	}
}

func TestResumeRefusesTensorsThatWereSplitOtherwise(t *testing.T) {
	folder, state := t.TempDir(), newRun()
	testRows := func(fraction float64) []int {
		_, test := dataio.Split(fraction, tensor.Arange(101))
		return test[0].Ints()
	}
	want := testRows(0.8)
	must(t, Save(folder, state))
	testRows(0.7)
	_, err := Resume(folder, state)
	needError(t, err, "same fraction")
	testRows(0.8)
	_, err = Resume(folder, state)
	needError(t, err, "trained rows would become test rows", "run it again")
	must(t, Load(folder, state))
	got := testRows(0.8)
	if _, err := Resume(folder, state); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v: after the cure the test rows are %v, want %v", err, got, want)
	}
}

func init() {
	// Each prints its test rows.
	splitter := func(rows int, seeded, resumeFirst bool) func(string) error {
		return func(folder string) (err error) {
			if seeded {
				tensor.Seed(uint64(os.Getpid()))
			}
			state := newRun()
			if resumeFirst {
				_, err = Resume(folder, state)
			}
			_, test := dataio.Split(0.8, tensor.Arange(rows))
			if !resumeFirst {
				_, err = Resume(folder, state)
			}
			if err != nil {
				return err
			}
			fmt.Print(test[0].Ints())
			return Save(folder, state)
		}
	}
	children["unseeded"], children["grown"] = splitter(100, false, false), splitter(110, false, false)
	children["reseeded"], children["split later"] = splitter(100, true, false), splitter(100, true, true)
}

func TestARestartKeepsItsTestRows(t *testing.T) {
	folder := t.TempDir()
	start := func(name string) string {
		out, _ := child(t, name, folder).CombinedOutput()
		return string(out)
	}
	want := start("unseeded")
	for _, name := range []string{"unseeded", "split later", "unseeded"} {
		if got := start(name); got != want || !strings.HasPrefix(got, "[") {
			t.Errorf("%s: the test rows are %s, want %s", name, got, want)
		}
	}
	for _, name := range []string{"reseeded", "grown"} {
		if got := start(name); !strings.Contains(got, "become test rows") {
			t.Errorf("%s gave %s", name, got)
		}
	}
}

// Every later version must open these folders, which cells wrote: see testdata/version1-run.cell.
func TestSavedRunsResume(t *testing.T) {
	type net struct {
		Projection *tensor.Tensor
		Head       *nn.LinearLayer
		Scale      float64
	}
	for _, c := range []struct {
		folder         string
		seed           uint64
		fields, stderr string
	}{
		{"version1-run", 11, "[0 0] 0", `nothing for ["model/Projection"]`},
		{"version2-run", 12, "[1 2] 0.25", ""},
	} {
		folder := t.TempDir()
		must(t, os.CopyFS(folder, os.DirFS(filepath.Join("testdata", c.folder))))
		tensor.Seed(c.seed)
		train, test := dataio.Rows(tensor.Arange(20)).Split(0.75)
		model := &net{Projection: tensor.Zeros(2), Head: nn.Linear(2, 1)}
		state := State{"model": model, "data": train}
		stderr := stderrOf(t, func() {
			_, err := Resume(folder, state)
			must(t, err)
		})
		var rest []int
		for batch := range train.Batches(5) {
			rest = append(rest, batch[0].Ints()...)
		}
		got := fmt.Sprint(model.Projection.Float32s(), " ", model.Scale, " ", model.Head.Weight.Float32s(), rest, rowsOf(t, test))
		if want := c.fields + " [3 3] [0 10 9 8 11 6 12 4 14 13] [16 18 19 17 7]"; got != want || !strings.Contains(stderr, c.stderr) {
			t.Errorf("%s gave %s, want %s, and printed %q", c.folder, got, want, stderr)
		}
		saveTimes(t, 4, folder, state)
		needNumbers(t, folder, 1, 3, 4, 5)
	}
}

func TestVersion1DoesNotResumeUnderAnotherSplit(t *testing.T) {
	tensor.Seed(12)
	train, _ := dataio.Rows(tensor.Arange(20)).Split(0.75)
	_, err := Resume("testdata/version1-run", State{"data": train})
	needError(t, err, "tensor.Seed")
	must(t, Load("testdata/version1-run", State{"data": train}))
}
