package gpu

import "github.com/gonabla/gonabla/runtime/backend"

func init() {
	register(func(j *job) {
		if j.Out[0].DType == backend.Float64 {
			j.random("uniform", 2, 0)
		} else {
			j.random("uniform", 4, 0)
		}
	}, "RandomUniform")
	register(func(j *job) { j.random("normal", 2, 0) }, "RandomNormal")
	register(func(j *job) { j.random("below", 2, j.Op.Int("high")) }, "RandomInt")
}

// random fills the output with samples. Unlike other updates it runs after a fault too, since a counter
// that stood still would repeat its numbers.
func (j *job) random(distribution string, perBlock, high int) {
	out, state := j.Out[0], j.In[0]
	blocks := ceilDiv(out.Shape.Size(), perBlock)
	j.launch(kernelOf("random", "Random", out.DType).with(distribution), blocks, out, state, out.Shape.Size(), high)
	j.launch(kernelOf("random", "AdvanceRandom"), 1, state, blocks)
}
