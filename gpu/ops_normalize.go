package gpu

import "github.com/gonabla/gonabla/runtime/backend"

func init() {
	register(func(j *job) { j.normalize("Normalize", j.Out[0]) }, "Normalize")
	register(func(j *job) {
		if r := rowsOf(j.In[0].Shape); r.length > 0 {
			terms := j.temporary(laneOf(j.In[0].DType), r.count, r.length)
			j.normalize("NormalizeGrad", j.Out[0], terms)
			j.fold("Adding", j.Out[1], terms, r.count, r.length, 1)
		}
	}, "NormalizeGrad")
}

// normalize launches a kernel whose arguments are its results, and then the op's inputs and attributes.
func (j *job) normalize(name string, results ...backend.View) {
	x, weight, third := j.input(0), j.input(1), j.input(2)
	r := rowsOf(x.Shape, x, weight, third)
	r.aligned = r.aligned && r.length%packOf(x.DType) == 0 // or a row's packs would not be the weight's
	if r.length > 0 {
		j.launch(kernelOf("normalize", name, x.DType), r.threads(), results, x, weight, third, r, j.Op.Float("epsilon"), j.Op.Bool("center"))
	}
}
