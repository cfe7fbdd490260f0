package viz

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/internal/testkit/peer"
)

// needRuns demands the title and the loss of each run in a folder, in any order.
func needRuns(t *testing.T, folder string, want ...string) {
	t.Helper()
	runs, err := OpenRuns(folder)
	needNil(t, err)
	var got []string
	for _, run := range runs {
		got = append(got, run.record().Title+" "+curve(run.record(), "loss"))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the runs are %q, want %q", got, want)
	}
}

// trainBowl watches a new bowl for some steps, and saves a checkpoint after the first if it is given a URI.
func trainBowl(t *testing.T, rate float64, steps int, saved string, options ...Option) *Run {
	t.Helper()
	opt, step := bowl()
	opt.SetRate(rate)
	run := Watch(opt, options...)
	for i := range steps {
		if step(); i == 0 && saved != "" {
			needNil(t, checkpoint.Save(saved, checkpoint.State{"opt": opt}))
		}
	}
	needNil(t, run.Close())
	return run
}

func TestAFreshRunInAUsedFolderHidesNothing(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "log")
	trainBowl(t, 0.25, 0, "", LogDir(folder), Title("never trained"))
	trainBowl(t, 0.25, 3, "", LogDir(folder), Title("first"))
	trainBowl(t, 0.25, 0, "", LogDir(folder))
	second := trainBowl(t, 0.05, 2, "", LogDir(folder))
	if text := second.String(); !strings.HasPrefix(text, "log/run-2") || curve(second.record(), "loss") != "1:36 2:29.16" {
		t.Errorf("the second run shows\n%s", text)
	}
	// An optimiser that has stepped, but from no checkpoint, is a new run too.
	opt, step := bowl()
	step()
	third := Watch(opt, LogDir(folder), Title("warmed up"))
	step()
	needNil(t, third.Close())
	needRuns(t, folder, "first 1:36 2:9 3:2.25", "run-2 1:36 2:29.16", "warmed up 2:29.16")

	t.Run("in TensorBoard", func(t *testing.T) {
		if testing.Short() {
			t.Skip("Python is slow to start")
		}
		out, err := exec.Command(peer.Python(t, "tensorboard"), "testdata/tensorboard_runs.py", folder).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		needAll(t, string(out), ". 1:36 2:9 3:2.25\nrun-2 1:36 2:29.16\nrun-3 2:29.16\n")
	})
}

func TestTwoOptimisersShareAFolder(t *testing.T) {
	folder := t.TempDir()
	a, stepA := bowl()
	b, stepB := bowl()
	b.SetRate(0.25)
	runA, runB := Watch(a, LogDir(folder), Title("a")), Watch(b, LogDir(folder), Title("b"))
	for range 2 {
		stepB()
		needNil(t, runB.flush())
		stepA()
		needNil(t, runA.flush())
	}
	needRuns(t, folder, "a 1:36 2:29.16", "b 1:36 2:9")
	runA = Watch(a, LogDir(folder)) // the same optimiser continues its own run
	stepA()
	needNil(t, runA.Close())
	needRuns(t, folder, "a 1:36 2:29.16 3:23.62", "b 1:36 2:9")
}

func TestACheckpointResumesItsOwnRunAmongSeveral(t *testing.T) {
	folder, saved := t.TempDir(), t.TempDir()
	trainBowl(t, 0.25, 2, saved, LogDir(folder), Title("old"))
	trainBowl(t, 0.05, 3, "", LogDir(folder), Title("new"))
	resume := func(steps int, options ...Option) *Run {
		opt, step := bowl()
		run := Watch(opt, append(options, LogDir(folder))...)
		needNil(t, checkpoint.Load(saved, checkpoint.State{"opt": opt}))
		repeat(steps, step)
		needNil(t, run.Close())
		return run
	}
	resume(2)
	needRuns(t, folder, "old 1:36 2:9 3:2.25", "new 1:36 2:29.16 3:23.62")
	if got := curve(resume(0, Title("old")).record(), "loss"); got != "1:36 2:9 3:2.25" {
		t.Errorf("before it trains, the resumed run shows %s", got)
	}
	resume(1, Title("branch"))
	needRuns(t, folder, "old 1:36 2:9 3:2.25", "new 1:36 2:29.16 3:23.62", "branch 2:9")
}

func TestTestingTheBestCheckpointUndoesNoStep(t *testing.T) {
	folder, saved := t.TempDir(), t.TempDir()
	opt, step := bowl()
	run := Watch(opt, LogDir(folder))
	step()
	needNil(t, checkpoint.Save(saved, checkpoint.State{"opt": opt}))
	repeat(2, step)
	run.Log("accuracy", 0.5)
	needNil(t, run.flush())
	needNil(t, checkpoint.Load(saved, checkpoint.State{"opt": opt}))
	run.Log("accuracy", 0.75)
	needNil(t, run.Close())
	for _, got := range []string{curve(run.record(), "loss") + "; " + curve(run.record(), "accuracy"), curve(openOne(t, folder), "loss") + "; " + curve(openOne(t, folder), "accuracy")} {
		if got != "1:36 2:29.16 3:23.62; 1:0.75 3:0.5" {
			t.Errorf("got %s", got)
		}
	}
}

func TestAFolderThatWasStartedAfreshOpensAsTwoRuns(t *testing.T) {
	files, _ := filepath.Glob("testdata/version1/*")
	data, err := os.ReadFile(files[0])
	needNil(t, err)
	folder := t.TempDir()
	for i, writer := range []string{"A", "B"} {
		needNil(t, os.WriteFile(filepath.Join(folder, fmt.Sprint("events.out.tfevents.179822045", i, ".gonabla.", writer)), data, 0o600))
	}
	needRuns(t, folder, "bowl 1:36 2:9 3:2.25", "bowl (2) 1:36 2:9 3:2.25")
}
