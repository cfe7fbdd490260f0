package batching

import "github.com/gonabla/gonabla/internal/core/raw"

func init() {
	define(func(c *call) []T {
		const weight = 1
		if c.batched[weight] {
			return nil
		}
		return raw.ApplyAll(c.op, c.all(func(i int) T {
			if i == weight {
				return c.in[i]
			}
			return c.whole(i)
		})...)
	}, "LSTM", "LSTMGrad")
}
