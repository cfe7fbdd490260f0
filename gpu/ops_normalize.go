package gpu

func init() {
	register(func(j *job) {
		if r := rowsOf(j.In[0].Shape); r.length > 0 {
			j.launch(kernelOf("normalize", "Normalize", j.In[0].DType), r.threads(),
				j.Out[0], j.input(0), j.input(1), j.input(2), r, j.Op.Float("epsilon"), j.Op.Bool("center"))
		}
	}, "Normalize")
	register(func(j *job) {
		if r := rowsOf(j.In[0].Shape); r.length > 0 {
			terms := j.temporary(laneOf(j.In[0].DType), r.count, r.length)
			j.launch(kernelOf("normalize", "NormalizeGrad", j.In[0].DType), r.threads(),
				j.Out[0], terms, j.input(0), j.input(1), j.input(2), r, j.Op.Float("epsilon"), j.Op.Bool("center"))
			j.fold("Adding", j.Out[1], terms, r.count, r.length, 1)
		}
	}, "NormalizeGrad")
}
