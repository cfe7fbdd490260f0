package gpu

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/runtime/backend"
)

// These are as in optim.cu.
const (
	groupParameters = 64
	pieceLength     = 16 * blockThreads
	parameterWords  = 7
)

func init() {
	for op, slots := range map[string]int{"SGDUpdate": 0, "MomentumUpdate": 1, "RMSPropUpdate": 2, "AdamUpdate": 2} {
		register(func(j *job) { optimize(j, slots) }, op)
	}
}

// A parameter is Parameter in optim.cu. A complex one is optimised as pairs of reals.
type parameter struct {
	values, grad, steps backend.View
	slots               [2]backend.View
}

func optimize(j *job, slots int) {
	written := slots + 2
	n := (len(j.In) - 1) / (written + 1)
	update := func(dtype backend.DType) kernel { return kernelOf("optim", "Update", dtype).with(j.Op.Name()) }
	countSteps, rate := kernelOf("optim", "CountSteps"), j.In[len(j.In)-1]
	// Whatever can fail is done before anything is written.
	j.require(countSteps)
	var byDType [backend.String][]parameter
	for i := range n {
		group := j.In[i*written : (i+1)*written]
		p, dtype := parameter{values: group[0], grad: j.input(n*written + i), steps: group[1+slots]}, group[0].DType.Real()
		copy(p.slots[:slots], group[1:])
		if byDType[dtype] = append(byDType[dtype], p); len(byDType[dtype]) == 1 {
			j.require(update(dtype))
		}
	}
	var a [5]float64
	for i, attr := range j.Op.Def().Attrs {
		switch value := j.Op.Attr(attr.Name).(type) {
		case float64:
			a[i] = value
		case bool:
			a[i] = float64(ints.OneIf(value))
		}
	}
	for dtype, parameters := range byDType {
		for group := range slices.Chunk(parameters, groupParameters) {
			table, steps, pieces := make([]int, parameterWords*groupParameters), make([]int, groupParameters), 0
			for i, p := range group {
				size := p.values.Shape.Size() << ints.OneIf(p.values.DType.Is(backend.Complexes))
				steps[i] = int(addressOf(p.steps))
				copy(table[i*parameterWords:], []int{
					int(addressOf(p.values)), int(addressOf(p.grad)), int(addressOf(p.slots[0])), int(addressOf(p.slots[1])), steps[i], size, pieces,
				})
				pieces += ceilDiv(size, pieceLength)
			}
			j.launch(update(backend.DType(dtype)), pieces*blockThreads, j.readOnlyGuard(), rate, a[0], a[1], a[2], a[3], a[4], len(group), pieces, table)
			j.launch(countSteps, len(group), j.readOnlyGuard(), len(group), steps)
		}
	}
}
