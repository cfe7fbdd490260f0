package batching

import "github.com/gonabla/gonabla/internal/core/raw"

func init() {
	define(func(c *call) []T {
		return raw.ApplyAll(with(c.op, "axes", shifted(c.op.Ints("axes"))), c.in[0])
	}, "Sum", "Prod", "Mean", "Max", "Min")
	define(leading, "ArgMax", "ArgMin", "CumSum", "CumProd", "Recurrence", "ArgSort", "FFT", "Softmax", "LogSoftmax", "CrossEntropy")
}
