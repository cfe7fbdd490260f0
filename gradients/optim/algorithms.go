package optim

import (
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// SGD returns gradient descent. Its own options are [Momentum] and [Nesterov].
func SGD(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	var s settings
	s.apply("SGD", options, "Momentum", "Nesterov")
	if s.momentum != 0 {
		return newOptimizer("SGD", params, rate, s, backend.NewOp("MomentumUpdate", s.decay, s.momentum, s.nesterov), "velocity")
	}
	if s.nesterov {
		raw.Failf("SGD", "Nesterov needs a Momentum too")
	}
	return newOptimizer("SGD", params, rate, s, backend.NewOp("SGDUpdate", s.decay))
}

// Adam returns the Adam optimiser. Its own options are [Betas] and [Epsilon].
// A [WeightDecay] is added to the gradient.
func Adam(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	return adam("Adam", params, rate, 0, options)
}

// AdamW is Adam with a weight decay, by default 0.01, that shrinks the parameters directly.
func AdamW(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	return adam("AdamW", params, rate, 0.01, options)
}

func adam(name string, params []*tensor.Tensor, rate, decay float64, options []Option) *Optimizer {
	s := settings{beta1: 0.9, beta2: 0.999, epsilon: 1e-8, decay: decay}
	s.apply(name, options, "Betas", "Epsilon")
	update := backend.NewOp("AdamUpdate", s.beta1, s.beta2, s.epsilon, s.decay, name == "AdamW")
	return newOptimizer(name, params, rate, s, update, "mean", "square")
}

// RMSProp returns the optimiser that divides each gradient by its running root mean
// square. Its own options are [Alpha], [Epsilon] and [Momentum].
func RMSProp(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	s := settings{alpha: 0.99, epsilon: 1e-8}
	s.apply("RMSProp", options, "Alpha", "Epsilon", "Momentum")
	update := backend.NewOp("RMSPropUpdate", s.decay, s.momentum, s.alpha, s.epsilon)
	return newOptimizer("RMSProp", params, rate, s, update, "square", "velocity")
}
