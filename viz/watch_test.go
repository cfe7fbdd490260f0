package viz

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/history"
)

// bowl returns an optimiser and its step, which takes a tenth off each weight. A second parameter is unused.
func bowl() (*optim.Optimizer, func()) {
	w := tensor.Variable(vector(3, -3, 3, -3))
	w.SetName("w")
	opt := optim.SGD([]*tensor.Tensor{w, tensor.Variable(vector(1))}, 0.05)
	return opt, func() { opt.Minimize(func() *tensor.Tensor { return w.Square().Sum() }) }
}

// wobbling returns an optimiser whose loss jumps about, its step, and the losses so far.
func wobbling() (*optim.Optimizer, func(), *[]float64) {
	w := tensor.Variable(vector(3))
	opt := optim.SGD([]*tensor.Tensor{w}, 0.001)
	var losses []float64
	return opt, func() {
		target := math.Sin(float64(len(losses) * len(losses)))
		losses = append(losses, opt.Minimize(func() *tensor.Tensor { return w.Sub(target).Square().Sum() }).Item())
	}, &losses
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
	warningsOf(t, step)
	needAll(t, run.String(), "At step 2", "the variable w already held NaN", "exploding: w")
	needSoundSVG(t, run.Figure().bundle()[display.SVG])

	opt, _ = bowl()
	run = Watch(opt)
	opt.Minimize(func() *tensor.Tensor { return opt.Params()[0].Sum().Add(nan) }) // whose gradient is finite
	needAll(t, run.String(), "The loss was not finite at step 1", "gradients.FindNaN(true)")
}

func TestALoggedLossStaysApartFromTheOptimisers(t *testing.T) {
	opt, step := bowl()
	run := Watch(opt)
	run.Log("loss", 7)
	run.collect()
	repeat(2, step)
	run.Log("loss", 8)
	if got := curve(run.record(), "loss") + "; " + curve(run.record(), loggedLoss); got != "1:36 2:29.16; 0:7 2:8" {
		t.Errorf("got %s", got)
	}
	needAll(t, run.String(), "loss: 29.1", "logged loss: 8")

	opt, _ = bowl()
	run = Watch(opt)
	opt.Apply([]*tensor.Tensor{vector(1, 1, 1, 1), nil})
	run.Log("loss", nan)
	if got := curve(run.record(), "loss"); got != "1:NaN" {
		t.Errorf("with Apply, the loss is %q", got)
	}
	needAll(t, run.String(), "not finite at step 1", "1 NaN not drawn")
}

func TestAHigherLossIsDrawnHigher(t *testing.T) {
	for _, every := range []int{1, 25, 100} {
		train, validation := history.Series{Name: "loss"}, history.Series{Name: "validation loss"}
		for step := 1; step <= 5000; step++ {
			loss := math.Exp(-float64(step) / 200)
			if train.Add(history.Value{Step: step, Number: loss}); step%every == 0 {
				validation.Add(history.Value{Step: step, Number: 1.2 * loss})
			}
		}
		drawn := settings{}.runSheet(history.Record{Series: []history.Series{train, validation}}).Charts[0].Layers
		drawn = slices.DeleteFunc(drawn, func(l chart.Layer) bool { return l.Backdrop })
		for i, step := range drawn[1].X {
			at, _ := slices.BinarySearch(drawn[0].X, step)
			if ratio := drawn[1].Y[i] / drawn[0].Y[min(at, len(drawn[0].Y)-1)]; math.Abs(ratio-1.2) > 0.03 {
				t.Fatalf("logged every %d steps, it is drawn %v times as high at step %v", every, ratio, step)
			}
		}
	}
}

func TestAConvergedModelIsNotMarked(t *testing.T) {
	tensor.Seed(1)
	model := nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 1))
	x := tensor.Randn(16, 2)
	y := x.Sum(1).Unsqueeze(1)
	loss := func() *tensor.Tensor { return model.Forward(x).Sub(y).Square().Mean() }
	params := nn.Params(model)
	opt := optim.SGD(params, 0.1)
	run := Watch(opt)
	repeat(400, func() { opt.Minimize(loss) })
	tape := gradients.NewTape(gradients.KeepSizes())
	flow := GradientFlow(params, tape.Gradient(loss(), params...)).String()
	needAll(t, flow, "has converged")
	for _, text := range []string{run.String(), flow, render(tape)[display.Text]} {
		if strings.Contains(text, vanishing) {
			t.Errorf("the model is marked:\n%s", text)
		}
	}
}

func TestARunTellsAStuckModelFromAConvergedOne(t *testing.T) {
	params := []history.Param{{Name: "a", Size: 1}, {Name: "b", Size: 1}}
	for want, sizes := range map[string][][2]float64{
		`["" ""]`:          {{0.1, 0.5}, {1e-13, 1e-8}, {0, 1e-8}},
		`["vanishing" ""]`: {{1e-9, 0.5}, {1e-13, 1e-8}},
		`["" "vanishing"]`: {{0.1, 0.5}, {0.1, 1e-8}},
		`["absent" ""]`:    {{0, 0.5}, {0, 1e-8}},
	} {
		var samples []history.Sample
		for _, pair := range sizes {
			samples = append(samples, history.Sample{Readings: []history.Reading{{Gradient: pair[0]}, {Gradient: pair[1]}}})
		}
		if got := fmt.Sprintf("%q", layerMarks(layersOf(params), params, samples)); got != want {
			t.Errorf("%v is marked %s, want %s", sizes, got, want)
		}
	}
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
