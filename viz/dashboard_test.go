package viz

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gonabla/gonabla/internal/board"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// However a history grows and is thinned between reads, the messages rebuild it.
func TestRunMessagesRebuildTheHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := history.New([]history.Param{{Name: "w", Size: 1}})
		reader := runReader{series: map[string]sentPoints{}}
		stride := rapid.IntRange(0, 1).Draw(t, "stride") // Log may be called at one step for ever
		var (
			means, wantMeans []float64
			steps, wantSteps []int
			count            int
		)
		for _, n := range rapid.SliceOfN(rapid.IntRange(1, 1500), 1, 6).Draw(t, "additions") {
			var (
				points  []history.Point
				samples []history.Sample
			)
			for range n {
				count++
				if points = append(points, history.At(count*stride, float64(count))); count%8 == 0 {
					samples = append(samples, history.Sample{Step: count, Readings: make([]history.Reading, 1)})
				}
			}
			h.Add(count, []history.Series{{Name: "loss", Points: points}}, samples)
			if rapid.Bool().Draw(t, "stalled") {
				continue
			}
			record := h.Snapshot()
			for _, m := range reader.read(record) {
				if m.Series != nil {
					means = append(means[:m.Series.From], m.Series.Means...)
				}
				if m.Samples != nil {
					steps = steps[:m.Samples.From]
					for _, sample := range m.Samples.Added {
						steps = append(steps, sample.Step)
					}
				}
			}
			wantMeans, wantSteps = nil, nil
			for _, p := range record.Series[0].Points {
				wantMeans = append(wantMeans, p.Mean)
			}
			for _, sample := range record.Samples {
				wantSteps = append(wantSteps, sample.Step)
			}
			if !slices.Equal(means, wantMeans) || !slices.Equal(steps, wantSteps) {
				t.Fatal("the browser's copy differs from the history")
			}
			if again := reader.read(record); len(again) != 1 {
				t.Fatalf("%d messages were sent for no change", len(again))
			}
		}
	})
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
	publishTape(strings.Repeat("é", 1000), make([]byte, largestPicture+1))
	follower := board.Follow()
	defer follower.Close()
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
