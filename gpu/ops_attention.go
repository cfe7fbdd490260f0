package gpu

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
)

// These are side and slab in attention.cu.
const (
	tileSide    = 16
	tileColumns = 128
)

func init() {
	register(func(j *job) {
		j.attend(kernelOf("attention", "Attention", j.In[0].DType), 3, j.Out[0], j.Out[0], j.Out[1])
	}, "Attention")
	register(func(j *job) {
		logSums, deltas := j.input(4), j.input(5)
		for i, which := range []string{"byQueries", "byKeys", "byValues"} {
			j.attend(kernelOf("attention", "AttentionGrad", j.In[0].DType).with(which), 6, j.Out[i], headsOf(j.In[3]), j.Out[i], logSums, deltas)
		}
	}, "AttentionGrad")
}

// headsOf returns Heads in attention.cu.
func headsOf(v backend.View) []int {
	return slices.Concat([]int{int(addressOf(v))}, v.Shape[1:], v.Steps())
}

// attend launches a kernel whose arguments start with Scoring, with a block for
// each tile of the result. The mask, if any, follows the required inputs.
func (j *job) attend(k kernel, required int, result backend.View, rest ...any) {
	mask := backend.View{Spec: backend.Spec{Shape: backend.Shape{1, 1, 1, 1}}}
	if len(j.In) > required {
		mask = j.In[required]
	}
	heads := result.Shape[:2].Size()
	tiles := heads * ceilDiv(result.Shape[2], tileSide) * max(1, ceilDiv(result.Shape[3], tileColumns))
	scoring := []any{headsOf(j.In[0]), headsOf(j.In[1]), headsOf(j.In[2]), headsOf(mask), heads, j.Op.Bool("causal"), j.Op.Float("scale")}
	j.launch(k, tiles*blockThreads, append(scoring, rest...)...)
}
