package viz

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/gradients/checkpoint"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// listedSince returns a function that demands the number, title and step of each run that is listed from now on.
func listedSince(t *testing.T) func(want string) {
	base := listings.numbered
	return func(want string) {
		t.Helper()
		follower := board.Follow()
		var got []string
		for _, m := range follower.Next(board.Query{}) {
			if m.Run != nil && m.Run.Number > base {
				got = append(got, fmt.Sprint(m.Run.Number-base, " ", m.Run.Title, " ", m.Run.Step))
			}
		}
		if slices.Sort(got); strings.Join(got, ", ") != want {
			t.Errorf("the dashboard has %q, want %q", got, want)
		}
	}
}

func TestWatchingAgainMakesNoTwin(t *testing.T) {
	needListed := listedSince(t)
	opt, step := bowl()
	Watch(opt, Title("never trained"))
	Watch(opt, Title("a"))
	step()
	run := Watch(opt)
	step()
	if got := curve(run.record(), "loss"); got != "1:36 2:29.16" {
		t.Errorf("the continued run has %s", got)
	}
	needListed("2 a 2")
	run = Watch(opt, Title("b"))
	step()
	needNil(t, run.Close())
	needListed("2 a 2, 3 b 3")
}

func TestARunOnDiskIsListedOnceUntilItIsDeleted(t *testing.T) {
	needListed := listedSince(t)
	root, saved := t.TempDir(), t.TempDir()
	t.Chdir(root)
	open := func(uri string) { _, _ = OpenRuns(uri) } // an empty folder is an error
	trainBowl(t, 0.25, 2, saved, LogDir("a"))
	trainBowl(t, 0.25, 1, "", LogDir("b"))
	open(root)
	open(filepath.Join(root, "b"))
	needListed("1 a 2, 2 b 1")

	opt, step := bowl()
	run := Watch(opt, LogDir("a"))
	needNil(t, checkpoint.Load(saved, checkpoint.State{"opt": opt}))
	repeat(3, step)
	needNil(t, run.Close())
	open(root)
	needListed("1 a 4, 2 b 1")

	needNil(t, os.RemoveAll("a"))
	open(root)
	needListed("2 b 1")
	needNil(t, os.RemoveAll("b"))
	open(root)
	needListed("")
}

func TestTheOldestRunsAreDroppedWithNotice(t *testing.T) {
	// Its slices are shared, so it only seems to take over half of the room.
	large := history.Record{Params: make([]history.Param, 4000), Samples: make([]history.Sample, history.MostSamples)}
	first, second := &listing{history: history.New(large), watched: true}, &listing{history: history.New(large), watched: true}
	first.list(nil)
	second.list(nil)
	if slices.Contains(listings.all, first) || !slices.Contains(listings.all, second) {
		t.Error("the wrong run was dropped")
	}
	second.unlist()
	follower := board.Follow()
	if !slices.ContainsFunc(follower.Next(board.Query{}), func(m board.Message) bool { return m.Dropped > 0 }) {
		t.Error("there is no notice")
	}
}

func TestSettingsAreRecordedAndReopened(t *testing.T) {
	folder := t.TempDir()
	bowlOpt, _ := bowl()
	opt := optim.SGD(bowlOpt.Params()[:1], 0.5, optim.Momentum(0.9))
	run := Watch(opt, LogDir(folder), Setting("dropout", float32(0.1)), Setting("seed", uint64(math.MaxUint64)), Setting("bias", false),
		Setting("widths", []int{8, 4}), Setting("budget", time.Minute), Setting("limit", math.Inf(1)), Setting("note", ""), Setting("depth", 1), Setting("depth", 0))
	needNil(t, run.Close())
	const want = "[{bias false} {budget 1m0s} {depth 0} {dropout 0.1} {limit +Inf} {momentum 0.9} {note } {optimiser SGD} {parameters 4} {rate 0.5} {seed 18446744073709551615} {widths [8 4]}]"
	for _, record := range []history.Record{run.record(), openOne(t, folder)} {
		if got := fmt.Sprint(record.Settings); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestACrowdOfRunsIsThinnedAndKeepsItsSpikes(t *testing.T) {
	series := history.Series{Name: history.Loss}
	for step := 1; step <= 2000; step++ {
		series.Add(history.Value{Step: step, Number: float64(step % 7)})
	}
	series.Add(history.Value{Step: 777, Number: 99})
	var (
		reader runReader
		got    browser
	)
	record := history.Record{Series: []history.Series{series}}
	got.apply(reader.read(record, runViewOf(board.Query{}, 1, 100)))
	if len(got.means) > 128 || !slices.Contains(got.values, history.Value{Step: 777, Number: 99}) {
		t.Errorf("the curve has %d points: %v", len(got.means), got.values)
	}
	got.apply(reader.read(record, runViewOf(board.Query{Zoom: board.Zoom{From: 1000, To: 1100}}, 1, 100)))
	if n := len(slices.DeleteFunc(got.values, func(v history.Value) bool { return v.Step < 1000 || v.Step > 1100 })); n != 101 {
		t.Errorf("101 steps in view have %d values", n)
	}
}
