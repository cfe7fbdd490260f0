package viz

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// A browser rebuilds a run from its messages, as store.js does.
type browser struct {
	values  []history.Value
	means   []float64
	samples []int
}

func (b *browser) apply(messages []board.Message) {
	for _, m := range messages {
		switch {
		case m.Run != nil && m.Run.Reset:
			*b = browser{}
		case m.Series != nil && m.Series.Name == history.Loss:
			b.values, b.means = b.values[:m.Series.ValuesFrom], append(b.means[:m.Series.From], m.Series.Means...)
			for i, step := range m.Series.Steps {
				b.values = append(b.values, history.Value{Step: step, Number: m.Series.Values[i]})
			}
		case m.Samples != nil:
			b.samples = b.samples[:m.Samples.From]
			for _, sample := range m.Samples.Added {
				b.samples = append(b.samples, sample.Step)
			}
		}
	}
}

// However a history grows and is thinned between reads, the messages rebuild it.
func TestRunMessagesRebuildTheHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := history.New(history.Record{Params: []history.Param{{Name: "w", Size: 1}}})
		stride := rapid.IntRange(0, 1).Draw(t, "stride") // Log may be called at one step for ever
		var (
			reader runReader
			got    browser
			count  int
			whole  = runViewOf(board.Query{}, 0, 1)
		)
		for _, n := range rapid.SliceOfN(rapid.IntRange(1, 1500), 1, 6).Draw(t, "additions") {
			var (
				entries []history.Entry
				samples []history.Sample
			)
			for range n {
				count++
				if entries = append(entries, history.Entry{Name: history.Loss, Value: history.Value{Step: count * stride, Number: float64(count % 7)}}); count%8 == 0 {
					samples = append(samples, history.Sample{Step: count, Readings: make([]history.Reading, 1)})
				}
			}
			h.Add(count*stride, entries, samples)
			if rapid.Bool().Draw(t, "stalled") {
				continue
			}
			record := h.Snapshot()
			got.apply(reader.read(record, whole))
			want := browser{values: record.Series[0].Values()}
			for _, p := range record.Series[0].Points {
				want.means = append(want.means, p.Mean)
			}
			for _, sample := range record.Samples {
				want.samples = append(want.samples, sample.Step)
			}
			if !slices.Equal(got.values, want.values) || !slices.Equal(got.means, want.means) || !slices.Equal(got.samples, want.samples) {
				t.Fatal("the browser's copy differs from the history")
			}
			if again := reader.read(record, whole); len(again) != 0 {
				t.Fatalf("%d messages were sent for no change", len(again))
			}
		}
	})
}

func TestZoomingReachesEachStepOfARunOnDisk(t *testing.T) {
	if testing.Short() {
		t.Skip("it trains for 9,000 steps")
	}
	folder := t.TempDir()
	opt, step, losses := wobbling()
	run := Watch(opt, LogDir(folder), Title("zoomed"), Every(20))
	repeat(9000, step)
	needNil(t, run.Close())
	copied := t.TempDir()
	needNil(t, os.CopyFS(copied, os.DirFS(folder)))
	opened, err := OpenRuns(copied)
	needNil(t, err)

	for _, l := range []*listing{run.listing, opened[0].listing} {
		follower, b := board.Follow(), &browser{}
		for _, zoom := range []board.Zoom{{}, {From: 4001, To: 5000}, {From: 8990, To: 9000}, {}} {
			query := board.Query{Zoom: zoom, Chosen: l.number}
			for _, other := range listings.all {
				if other != l {
					query.Hidden = append(query.Hidden, other.number)
				}
			}
			b.apply(slices.DeleteFunc(follower.Next(query), func(m board.Message) bool { return m.Topic != l.key }))
			inView := func(step int) bool { return zoom.From <= step && step <= zoom.To }
			values, samples := 0, len(slices.DeleteFunc(slices.Clone(b.samples), func(step int) bool { return !inView(step) }))
			for _, v := range b.values {
				if v.Number != (*losses)[v.Step-1] {
					t.Fatalf("%s shows %v at step %d, where the loss was %v", l.key, v.Number, v.Step, (*losses)[v.Step-1])
				} else if inView(v.Step) {
					values++
				}
			}
			if steps := zoom.To - zoom.From + 1; steps > 1 && (values != steps || samples != steps/20) || len(b.values) > 7000 {
				t.Errorf("%s has %d values, and %d values and %d samples in %v", l.key, len(b.values), values, samples, zoom)
			}
		}
	}
}

func counting(shape ...int) *tensor.Tensor {
	values := make([]float64, tensor.Shape(shape).Size())
	for i := range values {
		values[i] = float64(i)
	}
	return tensor.Of(values).Reshape(shape...)
}

func TestDashboardSlicesAsNumPyDoes(t *testing.T) {
	x := counting(2, 3, 4)
	for slice, want := range map[string]string{
		"":                          "[0 1 2 3 4 5 6 7 8 9 10 11] [0 0 0] [{1 3 1} {2 4 1}] Showing the first of 2 matrices.",
		"-1, 1:, ::2":               "[16 18 20 22] [1 1 0] [{1 2 1} {2 2 2}]",
		"[..., 3]":                  "[3 7 11 15 19 23] [0 0 3] [{0 2 1} {1 3 1}]",
		"1, -99:99, -2":             "[14 18 22] [1 0 2] [{1 3 1}]",
		"1,2,3":                     "[23] [1 2 3] []",
		"0, 2:1":                    "[] [0 2 0] []",
		"0,0,::9223372036854775807": "[0] [0 0 0] [{2 1 4}]",
		"2":                         "axis 0: index 2 is outside its length of 2",
		"0,0,0,0":                   "there are 4 indices for 3 axes",
		"0, ::-1":                   "axis 1: the step must be positive",
		"0,,1":                      `axis 1: "" is not an index such as 3, -1, 2:10 or ::2`,
		"os.Exit(1)":                `axis 0: "os.Exit(1)" is not an index such as 3, -1, 2:10 or ::2`,
	} {
		view := board.View{Slice: slice}
		err := fillView(&view, x)
		got := strings.TrimSpace(fmt.Sprintf("%v %v %v %s", view.Values, view.Origin, view.Axes, view.Note))
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", slice, got, want)
		}
	}
}

func TestDashboardViewsAreBounded(t *testing.T) {
	view := board.View{Slice: "1:, ::2"}
	if err := fillView(&view, counting(601, 500)); err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(view.Axes, len(view.Values), view.Values[126]), "[{0 200 3} {1 125 4}] 25000 2004"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	needAll(t, view.Note, "1 in 3 along axis 0", "1 in 2 along axis 1")

	for want, x := range map[string]*tensor.Tensor{
		"NaN": tensor.Of(math.NaN()), "hello": tensor.Of([]string{"hello"}), "empty": tensor.Zeros(0, 3),
		"[-9007199254740993 1]": tensor.Of([]int64{-1<<53 - 1, 1}), "[18446744073709551615]": tensor.Of([]uint64{math.MaxUint64}),
		"[5]": tensor.Of([]complex128{3 + 4i}), "[1 0]": tensor.Of([]bool{true, false}),
	} {
		var view board.View
		if err := fillView(&view, x); err != nil {
			t.Errorf("%v: %v", x, err)
		}
		needAll(t, fmt.Sprint(view), want)
	}
}

func TestOnlyTheLatestTapeIsKept(t *testing.T) {
	publishTape("first", []byte("<svg/>"))
	publishTape(strings.Repeat("é", 1000), make([]byte, board.LargestPicture+1))
	follower := board.Follow()
	var tapes []board.Picture
	for _, m := range follower.Next(board.Query{}) {
		if m.Tape != nil {
			tapes = append(tapes, *m.Tape)
		}
	}
	if want := []board.Picture{{Title: strings.Repeat("é", longestName) + "…"}}; !slices.Equal(tapes, want) {
		t.Errorf("got %.300v", tapes)
	}
}
