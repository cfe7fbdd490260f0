package optim

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// SGD returns gradient descent. Its own options are [Momentum] and [Nesterov].
func SGD(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	return newOptimizer(params, rate, options, algorithm{
		name: "SGD", options: []string{"Momentum", "Nesterov"},
		update: func(c coefficients) (backend.Op, []string) {
			if c.momentum != 0 {
				return backend.NewOp("MomentumUpdate", c.decay, c.momentum, c.nesterov), []string{"velocity"}
			}
			if c.nesterov {
				raw.Failf("SGD", "Nesterov needs a Momentum too")
			}
			return backend.NewOp("SGDUpdate", c.decay), nil
		},
	})
}

// Adam returns the Adam optimiser. Its own options are [Betas] and [Epsilon].
// A [WeightDecay] is added to the gradient.
func Adam(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	return newOptimizer(params, rate, options, adam("Adam", 0))
}

// AdamW is Adam with a weight decay, by default 0.01, that shrinks the parameters directly.
func AdamW(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	return newOptimizer(params, rate, options, adam("AdamW", 0.01))
}

func adam(name string, decay float64) algorithm {
	return algorithm{
		name: name, options: []string{"Betas", "Epsilon"}, defaults: coefficients{beta1: 0.9, beta2: 0.999, epsilon: 1e-8, decay: decay},
		update: func(c coefficients) (backend.Op, []string) {
			return backend.NewOp("AdamUpdate", c.beta1, c.beta2, c.epsilon, c.decay, name == "AdamW"), []string{"mean", "square"}
		},
	}
}

// RMSProp returns the optimiser that divides each gradient by its running root mean
// square. Its own options are [Alpha], [Epsilon] and [Momentum].
func RMSProp(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	return newOptimizer(params, rate, options, algorithm{
		name: "RMSProp", options: []string{"Alpha", "Epsilon", "Momentum"}, defaults: coefficients{alpha: 0.99, epsilon: 1e-8},
		update: func(c coefficients) (backend.Op, []string) {
			return backend.NewOp("RMSPropUpdate", c.decay, c.momentum, c.alpha, c.epsilon), []string{"square", "velocity"}
		},
	})
}
