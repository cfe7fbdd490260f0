package gpu

import (
	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/runtime/backend"
)

const (
	// operandsAtMost is how many inputs fit in a kernel's arguments.
	operandsAtMost = (cuda.MaxWords-2-walkWords)/(walkAxes+1) - 1
	// From packedSize on, an op is worth compiling a second kernel for, which moves packs.
	packedSize = 1 << 12
)

var addDef = backend.Lookup("Add")

func init() {
	register(func(j *job) { j.update(castDef, j.In[1:]) }, "Assign")
	register(func(j *job) { j.update(addDef, j.In) }, "AssignAdd")
}

func elementwise(j *job) { j.evaluate(programKernel{plan: planOf(j.Op)}, j.Out[0], j.In) }

func (j *job) update(def *backend.Def, in []backend.View) {
	j.evaluate(programKernel{plan: planOf(def.In(j.In[0].DType)), updates: true}, j.In[0], in)
}

// copy converts and broadcasts src into dst. Both may have any strides.
func (j *job) copy(dst, src backend.View) {
	j.evaluate(programKernel{plan: planOf(castDef.In(dst.DType))}, dst, []backend.View{src})
}

// evaluate runs a plan on inputs that broadcast to out.
func (j *job) evaluate(k programKernel, out backend.View, in []backend.View) {
	size := out.Shape.Size()
	if size == 0 {
		return
	}
	w := &j.walk
	w.views = append(w.views[:0], out)
	for _, v := range in {
		if !isLiteral(v) {
			w.views = append(w.views, v)
		}
	}
	defer clear(w.views) // or the buffers could not be collected
	w.cover(out.Shape)
	if k.pack = 1; size >= packedSize {
		k.pack = w.pack()
	}
	k.operands = j.operandsOf(in, k.pack)
	guard := j.readOnlyGuard()
	if k.plan.fallible {
		guard = j.guard()
	}
	// Axes beyond those of a kernel are walked here, with a launch for each position.
	rank := min(len(w.lengths), walkAxes)
	for position := range backend.Shape(w.lengths[rank:]).Size() {
		words := append(w.appendWords(append(j.words[:0], guard[:]...), rank), w.address(0, rank, position))
		view := 0
		for _, v := range in {
			if isLiteral(v) {
				words = append(words, v.Buffer.(*backend.Literal)[:]...)
			} else {
				view++
				words = append(words, w.address(view, rank, position))
			}
		}
		j.launchWords(kernel{file: "elementwise", program: k}, backend.Shape(w.lengths[:rank]).Size(), words)
	}
}

func isLiteral(v backend.View) bool {
	_, is := v.Buffer.(*backend.Literal)
	return is
}

// operandsOf returns a programKernel's operands for the present walk.
func (j *job) operandsOf(in []backend.View, pack int) string {
	codes, view := append(make([]byte, 0, 1+operandsAtMost), byte(j.walk.views[0].DType)), 0
	for _, v := range in {
		code := byte(v.DType)
		if isLiteral(v) {
			code |= literalBit
		} else if view++; pack > 1 && j.walk.along(0)[view] == 0 {
			code |= broadcastBit
		}
		codes = append(codes, code)
	}
	operands, known := j.operands[string(codes)]
	if !known {
		operands = string(codes)
		j.operands[operands] = operands
	}
	return operands
}
