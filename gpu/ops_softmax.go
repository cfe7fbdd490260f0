package gpu

import "github.com/gonabla/gonabla/runtime/backend"

func init() {
	register(func(j *job) { j.perRow(kernelOf("softmax", "Softmax", j.In[0].DType).with("false")) }, "Softmax")
	register(func(j *job) { j.perRow(kernelOf("softmax", "Softmax", j.In[0].DType).with("true")) }, "LogSoftmax")
	register(func(j *job) {
		logits := j.input(0)
		r := rowsOf(logits.Shape, logits)
		j.launch(kernelOf("softmax", "CrossEntropy", j.In[0].DType), r.threads(),
			j.guard(), j.Out[0], j.Out[1], logits, j.denseAs(j.In[1], backend.Int64), r)
	}, "CrossEntropy")
}
