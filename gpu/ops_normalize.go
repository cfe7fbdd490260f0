package gpu

import (
	"math"

	"github.com/gonabla/gonabla/runtime/backend"
)

func init() {
	register(func(j *job) {
		if in, r := j.normalized(); r.length > 0 {
			j.normalize("Normalize", r, r.threads(), in, j.Out[0])
		}
	}, "Normalize")
	register(normalizeGrad, "NormalizeGrad")
}

func normalizeGrad(j *job) {
	// Each block leaves a row of terms to be summed, so there are only enough of them to fill the device.
	const gradBlocksPerProcessor = 6
	in, r := j.normalized()
	if r.length == 0 {
		return
	}
	threads, termRows := r.threads(), r.count
	if r.held() {
		termRows = min(ceilDiv(threads, blockThreads), gradBlocksPerProcessor*j.gpu.Processors)
		threads = termRows * blockThreads
	}
	terms := j.temporary(laneOf(in[0].DType), termRows, r.length)
	j.normalize("NormalizeGrad", r, threads, in, j.Out[0], terms)
	j.fold("Adding", j.Out[1], terms, termRows, r.length, 1)
}

// normalized returns the op's inputs without gaps, and the rows of the first.
func (j *job) normalized() ([]backend.View, rows) {
	in := []backend.View{j.input(0), j.input(1), j.input(2)}
	r := rowsOf(in[0].DType, in[0].Shape, in...)
	r.aligned = r.aligned && r.length%r.pack == 0 // or a row's packs would not be the weight's
	return in, r
}

func (j *job) normalize(name string, r rows, threads int, in []backend.View, results ...backend.View) {
	j.launch(kernelOf("normalize", name, in[0].DType).when(r.held()), threads, results, in, r, math.Sqrt(j.Op.Float("epsilon")), j.Op.Bool("center"))
}
