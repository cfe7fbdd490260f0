package viz

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// bowl returns an optimiser and its step, which takes a tenth off each weight. A second parameter is unused.
func bowl() (*optim.Optimizer, func()) {
	w := tensor.Variable(vector(3, -3, 3, -3))
	w.SetName("w")
	opt := optim.SGD([]*tensor.Tensor{w, tensor.Variable(vector(1))}, 0.05)
	return opt, func() { opt.Minimize(func() *tensor.Tensor { return w.Square().Sum() }) }
}

// inCell runs f as the cell engine would.
func inCell(f func()) {
	defer scope.Restore(scope.Current())
	scope.Set(scope.State{Task: scope.NewTask()})
	defer display.EndCell()
	f()
}

func TestWatchRecordsTrueValues(t *testing.T) {
	opt, step := bowl()
	run := Watch(opt, Every(2))
	for range 5 {
		step()
	}
	metric := tensor.Variable(vector(0.5))
	run.Log("accuracy", metric)
	metric.Assign(9)
	run.Close()
	step()
	record := run.record()
	near := func(what string, got, want float64) {
		t.Helper()
		if !(math.Abs(got-want) < 1e-9) {
			t.Errorf("%s is %v, want %v", what, got, want)
		}
	}
	if len(record.Series[0].Points) != 5 || len(record.Samples) != 3 {
		t.Fatalf("recorded %+v", record)
	}
	for i, p := range record.Series[0].Points {
		near("the loss", p.Mean, 36*math.Pow(0.81, float64(i)))
	}
	for _, sample := range record.Samples {
		weight, r := 3*math.Pow(0.9, float64(sample.Step-1)), sample.Readings[0]
		near("the weight", r.Weight, weight)
		near("the gradient", r.Gradient, 2*weight)
		near("the update", r.Update, weight/10)
		near("the histogram's end", r.Gradients.Max, 2*weight)
		if r.Weights.Counts[0] != 2 || !sample.Readings[1].Absent {
			t.Errorf("step %d has readings %+v", sample.Step, sample.Readings)
		}
	}
	near("the logged value", record.Series[1].Points[0].Mean, 0.5)
	needAll(t, run.String(), "accuracy: 0.5", "absent: param 1")
	needSoundSVG(t, run.Histograms().bundle()[display.SVG])
	needRefusal(t, "one real number", func() { run.Log("a", vector(1, 2)) })
	needRefusal(t, "too many", func() {
		for i := range 100 {
			run.Log(fmt.Sprint(i), i)
		}
	})
	run.Close()
}

func TestWatchUpdatesInPlaceAndEndsOnTheFinalState(t *testing.T) {
	p := newPage(t)
	opt, step := bowl()
	synctest.Test(t, func(t *testing.T) {
		var run *Run
		inCell(func() { run = Watch(opt) })
		inCell(func() {
			for range 200 {
				step()
				time.Sleep(10 * time.Millisecond)
			}
			synctest.Wait()
			if p.updates < 3 || p.updates > 10 {
				t.Errorf("two seconds of training made %d updates", p.updates)
			}
			run.Log("last", 42)
			if len(display.Render(run)) != 0 {
				t.Error("the run would be shown twice")
			}
			scope.Current().Task.Cancel()
		})
		if texts := p.texts(); len(texts) != 1 || !strings.Contains(texts[0], "last: 42") || p.outputs[0][display.PNG] == "" {
			t.Errorf("the page has %q", texts)
		}
		inCell(step)
		inCell(func() {
			Watch(opt, Title("again"))
			step()
		})
		if texts := p.texts(); len(texts) != 3 || !strings.HasPrefix(texts[2], "again") {
			t.Errorf("each cell that trains should have one display, but the page has %q", texts)
		}
	})
}

func TestTrainingGoroutineReadsNothing(t *testing.T) {
	opt, step := bowl()
	synctest.Test(t, func(t *testing.T) {
		run := Watch(opt)
		for range 100 {
			step()
		}
		if record := run.history.Snapshot(); len(record.Series)+len(record.Samples) > 0 {
			t.Error("values were read during the steps")
		}
		time.Sleep(time.Second)
		if record := run.history.Snapshot(); record.Step != 100 || len(record.Samples) > 15 {
			t.Errorf("a second later there are %d steps and %d samples", record.Step, len(record.Samples))
		}
	})
}

func TestWatchReportsALossThatIsNotFinite(t *testing.T) {
	opt, step := bowl()
	run := Watch(opt, Every(1))
	step()
	opt.Params()[0].Assign(nan)
	step()
	needAll(t, run.String(), "The loss was not finite at step 2", "gradients.FindNaN(true)", "exploding: w")
	needSoundSVG(t, run.Figure().bundle()[display.SVG])
}

func TestLegendNamesEveryLayerThatIsDrawn(t *testing.T) {
	blocks := make([]struct{ Attention *nn.LinearLayer }, mostLayers)
	for i := range blocks {
		blocks[i].Attention = nn.Linear(1, 1)
	}
	run := Watch(optim.SGD(nn.Params(map[string]any{"blocks": blocks}), 0.1))
	defer run.Close()
	needAll(t, string(run.Figure().sheet.Picture().SVG()), "blocks.0.Attention", "blocks.7.Attention")
}
