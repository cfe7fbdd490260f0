package viz

import (
	"testing"

	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func TestACompiledStepIsWatchedAndLogsOnEveryCall(t *testing.T) {
	opt, step := bowl()
	run := Watch(opt)
	compiled := graph.Compile(func(x *tensor.Tensor) {
		step()
		run.Log("doubled", x.Mul(2))
	})
	for i := range 3 {
		compiled(vector(float64(i)))
	}
	run.Close()
	series := run.record().Series
	if len(series) != 2 || len(series[0].Points) != 3 || len(series[1].Points) != 3 || series[1].Points[2].Mean != 4 {
		t.Errorf("recorded %+v", series)
	}
}
