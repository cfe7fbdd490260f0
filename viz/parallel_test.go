package viz

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/runtime/parallel"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const twoCPUs = "Parallel(CPU:0,CPU:1)"

func TestAParallelTensorShowsItsComponents(t *testing.T) {
	x := parallel.Pack(twoCPUs, vector(1, 2), vector(3, 4, 5))
	want := "float64[-1]  Parallel(CPU:0,CPU:1)\n0: float64[2]  CPU:0\n   [1 2]\n1: float64[3]  CPU:1\n   [3 4 5]"
	if got := render(x)[display.Text]; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	needAll(t, render(x)[display.HTML], "component 0", "[1 2]", "component 1", "[3 4 5]")
	needAll(t, Summary(x), `{"CPU:0": [1 2], "CPU:1": [3 4 5]}`)
	needAll(t, Summary(parallel.Pack(twoCPUs, counting(10), counting(2, 10))), "float64 of mixed ranks", "[0, 19]")
	if html := render(tensor.Of("<b>").To(twoCPUs))[display.HTML]; strings.Contains(html, "\"<b>") || !strings.Contains(html, "&lt;b&gt;") {
		t.Errorf("a string is not escaped in %s", html)
	}
	many := parallel.Device(slices.Repeat([]tensor.Device{"CPU:0"}, 11)...)
	needAll(t, render(tensor.Ones().To(many))[display.Text], "7: 1", "and 3 more")
	needRefusal(t, "differ", func() { Hist(parallel.Pack(twoCPUs, vector(1, 2), vector(3, 4))) })

	model := nn.Linear(4, 2)
	nn.To(model, twoCPUs)
	needAll(t, render(model)[display.Text], "10 parameters", "Weight: float32[2 4]  "+twoCPUs)
	before := strings.Count(render(model)[display.Text], "components differ")
	model.Bias.AssignAdd(parallel.Pack(twoCPUs, vector(0), vector(1)))
	if after := strings.Count(render(model)[display.Text], "components differ"); before != 0 || after != 1 {
		t.Errorf("there are %d warnings before a variable drifts, and %d after", before, after)
	}
}

func TestWatchAveragesComponents(t *testing.T) {
	w := tensor.Variable(parallel.Pack(twoCPUs, vector(1), vector(3)))
	w.SetName("w")
	opt := optim.SGD([]*tensor.Tensor{w}, 0.25)
	run := Watch(opt)
	opt.Minimize(func() *tensor.Tensor { return w.Square().Sum() })
	run.Close()
	record := run.record()
	if len(record.Series) != 1 || record.Series[0].Points[0].Mean != 5 || record.Samples[0].Readings[0].Gradient != 4 {
		t.Errorf("recorded %+v", record)
	}
	messages := readTensors(board.Query{Open: true, Name: "w, component 1"})
	if view := messages[1].View; !slices.Equal(view.Values, []float64{1.5}) {
		t.Errorf("the dashboard shows %+v", view)
	}
	runtime.KeepAlive(w) // the dashboard holds it weakly
}
