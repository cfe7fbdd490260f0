package optim

import "maps"

// describe returns an algorithm's name and the options that are in force, as the dashboard lists them.
func (s settings) describe(algorithm string) map[string]any {
	described := map[string]any{
		"optimiser": algorithm, "weight decay": s.decay, "momentum": s.momentum, "nesterov": s.nesterov,
		"beta1": s.beta1, "beta2": s.beta2, "epsilon": s.epsilon, "alpha": s.alpha,
		"clip norm": s.clipNorm, "clip value": s.clipValue, "scheduled": s.schedule != nil,
	}
	maps.DeleteFunc(described, func(_ string, value any) bool { return value == 0.0 || value == false })
	return described
}
