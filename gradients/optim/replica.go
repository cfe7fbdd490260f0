package optim

import (
	"github.com/gonabla/gonabla/internal/model/replica"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func init() {
	replica.OfOptimizer = func(optimizer any) (replica.Contents, bool) {
		o, _ := optimizer.(*Optimizer)
		if o == nil {
			return replica.Contents{}, false
		}
		state := []*tensor.Tensor{o.rate, o.steps}
		for _, written := range o.written {
			state = append(state, written[1:]...)
		}
		return replica.Contents{Variables: o.params, State: state, Refresh: o.refresh}, true
	}
}
