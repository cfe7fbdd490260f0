package optim

import (
	"github.com/gonabla/gonabla/gradients/internal/option"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// SGD returns gradient descent. It takes the options [Momentum], [Nesterov] and [WeightDecay].
func SGD(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	var s settings
	option.Apply("SGD", &s, options, "Momentum", "Nesterov", "WeightDecay")
	if s.momentum != 0 {
		return newOptimizer("SGD", params, rate, 1, backend.NewOp("MomentumUpdate", s.decay, s.momentum, s.nesterov))
	}
	if s.nesterov {
		failf("SGD", "Nesterov needs a Momentum too")
	}
	return newOptimizer("SGD", params, rate, 0, backend.NewOp("SGDUpdate", s.decay))
}

// Adam returns the Adam optimiser. It takes the options [Betas], [Epsilon] and
// [WeightDecay], which is added to the gradient.
func Adam(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	return adam("Adam", params, rate, 0, options)
}

// AdamW is Adam with a weight decay, by default 0.01, that shrinks the parameters directly.
func AdamW(params []*tensor.Tensor, rate float64, options ...Option) *Optimizer {
	return adam("AdamW", params, rate, 0.01, options)
}

func adam(name string, params []*tensor.Tensor, rate, decay float64, options []Option) *Optimizer {
	s := settings{beta1: 0.9, beta2: 0.999, epsilon: 1e-8, decay: decay}
	option.Apply(name, &s, options, "Betas", "Epsilon", "WeightDecay")
	return newOptimizer(name, params, rate, 2, backend.NewOp("AdamUpdate", s.beta1, s.beta2, s.epsilon, s.decay, name == "AdamW"))
}
