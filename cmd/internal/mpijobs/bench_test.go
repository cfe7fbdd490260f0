package mpijobs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// timing follows cells that define step. It prints the seconds of a step, in the best of several rounds.
const timing = `// %%
best := math.Inf(1)
for range 6 {
	began := time.Now()
	for range steps {
		step()
	}
	best = min(best, time.Since(began).Seconds()/steps)
}
fmt.Println("seconds", best)
`

// secondsOf times a notebook's step in one process and in two ranks, turn and turn about, all with one thread.
func secondsOf(b *testing.B, source string) (one, two float64) {
	notebook, env := notebookOf(b, source+timing), []string{"GOMAXPROCS=1"}
	var ones, twos []float64
	for b.Loop() {
		ones = append(ones, numbersAfter(b, "seconds", job{0, env}.succeed(b, "run", notebook))...)
		twos = append(twos, numbersAfter(b, "seconds", job{2, env}.succeed(b, "run", notebook))...)
	}
	b.ReportMetric(0, "ns/op")
	return slices.Min(ones), slices.Min(twos)
}

// BenchmarkCNN trains the CNN of cmd/bench, on the same batch with one rank and with two.
func BenchmarkCNN(b *testing.B) {
	workload := read(b, "..", "..", "bench", "workloads", "cnn_step.cell")
	setup, _, _ := strings.Cut(workload, "opt.Minimize")
	one, two := secondsOf(b, "const times = 1\n"+setup+`
const steps = 10
replicas := parallel.NewReplicas(model, opt)
loss := func(batch []*tensor.Tensor) *tensor.Tensor { return nn.CrossEntropy(model.Forward(batch[0]), batch[1]) }
step := func() { opt.Minimize(func() *tensor.Tensor { return replicas.Mean(loss, x, y) }) }
`)
	b.ReportMetric(1e3*one, "ms/step-alone")
	b.ReportMetric(1e3*two, "ms/step-of-two")
	b.ReportMetric(one/two, "speedup")
}

// BenchmarkExchange measures what a second rank adds to a step that has next to nothing to compute.
func BenchmarkExchange(b *testing.B) {
	for _, floats := range []int{1, 1 << 18, 1 << 22} {
		b.Run(fmt.Sprintf("bytes=%d", 4*floats), func(b *testing.B) {
			one, two := secondsOf(b, fmt.Sprintf(`
const steps = 20
w, x := tensor.Variable(tensor.Zeros(%d)), tensor.Ones(2)
replicas := parallel.NewReplicas(w)
loss := func(batch []*tensor.Tensor) *tensor.Tensor { return w.At(0).Mul(batch[0].Mean()) }
opt := optim.SGD([]*tensor.Tensor{w}, 0.1)
step := func() { opt.Minimize(func() *tensor.Tensor { return replicas.Mean(loss, x) }) }
`, floats))
			b.ReportMetric(1e3*(two-one), "ms/step-added")
		})
	}
}
