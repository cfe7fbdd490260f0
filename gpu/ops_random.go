package gpu

import "github.com/gonabla/gonabla/runtime/backend"

func init() {
	register(func(j *job) {
		if j.Out[0].DType == backend.Float64 {
			j.draw("uniform", 2, 0)
		} else {
			j.draw("uniform", 4, 0)
		}
	}, "RandomUniform")
	register(func(j *job) { j.draw("normal", 2, 0) }, "RandomNormal")
	register(func(j *job) { j.draw("below", 2, j.Op.Int("high")) }, "RandomInt")
}

// draw goes on after a fault, unlike other updates: a counter that stood still would repeat its numbers.
func (j *job) draw(distribution string, perBlock, high int) {
	out, state := j.Out[0], j.In[0]
	blocks := ceilDiv(out.Shape.Size(), perBlock)
	j.launch(kernelOf("random", "Random", out.DType).with(distribution), blocks, out, state, out.Shape.Size(), high)
	j.launch(kernelOf("random", "AdvanceRandom"), 1, state, blocks)
}
