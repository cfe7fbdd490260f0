package gpu

import "github.com/gonabla/gonabla/runtime/backend"

func init() {
	register(func(j *job) { softmax(j, false) }, "Softmax")
	register(func(j *job) { softmax(j, true) }, "LogSoftmax")
	register(func(j *job) {
		logits := j.input(0)
		r, byChunk := j.exponentials(logits)
		j.launch(kernelOf("softmax", "CrossEntropy", logits.DType).when(r.held()), r.threads(),
			j.guard(), j.Out[0], j.Out[1], logits, j.denseAs(j.In[1], backend.Int64), byChunk, r)
	}, "CrossEntropy")
}

func softmax(j *job, logarithm bool) {
	if in := j.input(0); in.Shape.Size() > 0 {
		r, byChunk := j.exponentials(in)
		j.launch(kernelOf("softmax", "Softmax", in.DType).when(logarithm).when(r.held()), r.threads(), j.Out[0], in, byChunk, r)
	}
}

// exponentials returns the rows of a dense view and, if they are split, each chunk's Exponentials.
func (j *job) exponentials(in backend.View) (r rows, byChunk backend.View) {
	r = j.split(rowsOf(in.DType, in.Shape, in))
	if byChunk = j.byChunk(r, laneOf(in.DType), 3); r.chunks > 1 {
		j.launch(kernelOf("softmax", "SumExponentials", in.DType), r.threads(), byChunk, in, r)
	}
	return r, byChunk
}
