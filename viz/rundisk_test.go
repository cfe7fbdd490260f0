package viz

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/viz/internal/history"
)

func needNil(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openOne(t *testing.T, uri string) history.Record {
	t.Helper()
	runs, err := OpenRuns(uri)
	if err != nil || len(runs) != 1 {
		t.Fatalf("found %d runs: %v", len(runs), err)
	}
	needSoundSVG(t, render(runs[0].Figure())["image/svg+xml"])
	needSoundSVG(t, render(runs[0].Histograms())["image/svg+xml"])
	return runs[0].record()
}

// curve returns a series as step:value pairs.
func curve(record history.Record, name string) string {
	var pairs []string
	for _, series := range record.Series {
		for _, p := range series.Points {
			if series.Name == name {
				pairs = append(pairs, fmt.Sprintf("%d:%.4g", p.Last.Step, p.Mean))
			}
		}
	}
	return strings.Join(pairs, " ")
}

func repeat(n int, step func()) {
	for range n {
		step()
	}
}

func TestARunReopensWholeAndIsFollowed(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the periodic flush")
	}
	for _, folder := range []string{t.TempDir(), "mem://" + t.TempDir()} {
		opt, step := bowl()
		run := Watch(opt, LogDir(folder), Title("bowl"))
		repeat(5, step)
		for start := time.Now(); openOne(t, folder).Step < 5; time.Sleep(20 * time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatal("nothing was written before Close")
			}
		}
		repeat(history.MostPoints+500, step)
		for _, name := range []string{"accuracy", "learning rate", "gonabla/run", "weights/w"} {
			run.Log(name, 0.1) // which Float32 would round
		}
		needNil(t, run.Close())
		got, want := openOne(t, folder), run.record()
		if got.Revision = want.Revision; !reflect.DeepEqual(got, want) {
			t.Errorf("reopened %.2000s\nwant %.2000s", fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

func TestAResumedRunContinues(t *testing.T) {
	folder := t.TempDir()
	opt, step := bowl()
	run := Watch(opt, LogDir(folder), Every(1))
	repeat(2, step)
	run.Log("accuracy", 0.25)
	needNil(t, checkpoint.Save(folder, checkpoint.State{"opt": opt}))
	repeat(3, step)
	run.Log("undone", math.NaN())
	needNil(t, run.Close())

	opt, step = bowl()
	run = Watch(opt, LogDir(folder), Every(1))
	for range 2 { // the second time, the same run goes back
		needNil(t, checkpoint.Load(folder, checkpoint.State{"opt": opt}))
		opt.SetRate(0.25)
		repeat(2, step)
		run.Log("accuracy", 0.75)
	}
	run.Log("learning rate", 9)
	needNil(t, run.Close())
	for _, record := range []history.Record{run.record(), openOne(t, folder)} {
		got := fmt.Sprint(curve(record, "loss"), "; ", curve(record, "accuracy"), "; ", len(record.Series), len(record.Samples), record.Step)
		if want := "1:36 2:29.16 3:23.62 4:5.905; 2:0.25 4:0.75; 3 4 4"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	t.Run("in TensorBoard", func(t *testing.T) {
		if testing.Short() {
			t.Skip("Python is slow to start")
		}
		foreign := t.TempDir()
		out, err := exec.Command(peer.Python(t, "tensorboard", "torch"), "testdata/tensorboard_peer.py", folder, foreign).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		needAll(t, string(out), "loss scalars 1:36 2:29.16 3:23.62 4:5.905\n", "accuracy scalars 2:0.25 4:0.75\n",
			"learning rate scalars 1:0.05 2:0.05 3:0.25 4:0.25\n", "weights/w histograms 1:4 2:4 3:4 4:4\n", "gradient size/w scalars 1:6 ",
			"learning rate (logged) scalars 4:9\n", "settings SGD 0.05\n")
		record := openOne(t, filepath.Join(foreign, "torch"))
		if got := curve(record, "loss") + "; " + curve(record, "new/é"); got != "0:1 1:0.5 2:7; 0:0 1:2" {
			t.Errorf("PyTorch's scalars are %s", got)
		}
		if got := fmt.Sprint(record.Settings); got != "[{lr 0.1} {model mlp}]" {
			t.Errorf("PyTorch's settings are %s", got)
		}
		h := record.Samples[1].Readings[0].Weights
		if record.Params[0].Name != "spread" || h.Min != 1 || h.Max != 2 || slices.Min(h.Counts) < 95 || slices.Max(h.Counts) > 105 {
			t.Errorf("PyTorch's histogram is %v", h)
		}
		record = openOne(t, filepath.Join(foreign, "tensorboard"))
		if h = record.Samples[0].Readings[0].Weights; curve(record, "loss") != "3:1.5 4:2.5" || h.Min != 0 || h.Max != 32 || h.Counts[7] != 100 {
			t.Errorf("TensorBoard's run is %+v", record)
		}
		if runs, err := OpenRuns(foreign); err != nil || len(runs) != 2 {
			t.Errorf("found %d runs: %v", len(runs), err)
		}
	})
}

func TestTrainingOutlivesAFolderThatCannotBeWritten(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "run")
	opt, step := bowl()
	run := Watch(opt, LogDir(folder))
	needNil(t, os.RemoveAll(folder))
	needNil(t, os.WriteFile(folder, nil, 0o600))
	repeat(2, step)
	needAll(t, run.bundle(false)["text/plain"], "not being saved")
	needRefusal(t, folder, func() { other, _ := bowl(); Watch(other, LogDir(folder)) })
	if run.Close() == nil {
		t.Error("Close reported nothing")
	}
	needNil(t, os.Remove(folder))
	needNil(t, run.Close())
	if got := curve(openOne(t, folder), "loss"); got != "1:36 2:29.16" {
		t.Errorf("the run has %s", got)
	}
}

// Every later version must open this run, which testdata/version1.cell wrote.
func TestVersion1RunWholeCutAndDamaged(t *testing.T) {
	record := openOne(t, "testdata/version1")
	reading := record.Samples[0].Readings[0]
	got := fmt.Sprint(curve(record, "loss"), "; ", curve(record, "accuracy"), record.Params, reading.Gradient, reading.Weights.Max, record.Warning)
	if want := "1:36 2:9 3:2.25; 3:0.5[{w 4 false}] 6 3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	files, _ := filepath.Glob("testdata/version1/*")
	data, err := os.ReadFile(files[0])
	needNil(t, err)
	cut := filepath.Join(t.TempDir(), "cut.tfevents")
	needNil(t, vfs.WriteFile(cut, data[:len(data)-5]))
	if record = openOne(t, cut); curve(record, "loss") != "1:36 2:9 3:2.25" || curve(record, "accuracy") != "" {
		t.Errorf("the cut run is %+v", record)
	}
	needAll(t, record.Warning, "middle of a record")
	needNil(t, vfs.WriteFile(cut, data))
	if record = openOne(t, cut); curve(record, "accuracy") != "3:0.5" || record.Warning != "" {
		t.Errorf("the finished run is %+v", record)
	}
	data[len(data)-5]++
	needNil(t, vfs.WriteFile(cut+"2", data))
	needAll(t, openOne(t, cut+"2").Warning, "damaged at byte")
	for uri, want := range map[string]string{"rundisk.go": "no event can be read", t.TempDir(): "no event files", "absent": "absent"} {
		_, err := OpenRuns(uri)
		needAll(t, fmt.Sprint(err), want)
	}
}
