package gpu

import (
	"slices"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/runtime/backend"
)

const (
	// walkAxes is as in elementwise.cu.
	walkAxes = 6
	// operandsAtMost is how many inputs fit in a kernel's arguments.
	operandsAtMost = (cuda.MaxWords-4-walkAxes)/(walkAxes+1) - 1
	// From packedSize on, an op is worth a second kernel that moves packLength elements at once.
	packedSize = 1 << 14
	packLength = 4
)

func init() {
	register(func(j *job) { j.update(castDef, j.In[1:]) }, "Assign")
	register(func(j *job) { j.update(backend.Lookup("Add"), j.In) }, "AssignAdd")
}

func elementwise(j *job) { j.evaluate(programKernel{plan: planOf(j.Op)}, j.Out[0], j.In) }

func (j *job) update(def *backend.Def, in []backend.View) {
	j.evaluate(programKernel{plan: planOf(def.In(j.In[0].DType)), updates: true}, j.In[0], in)
}

// copy converts and broadcasts src into dst. Both may have any strides.
func (j *job) copy(dst, src backend.View) {
	j.evaluate(programKernel{plan: planOf(castDef.In(dst.DType))}, dst, []backend.View{src})
}

// A walk is a shape with each operand's strides, in as few axes as possible, the last first.
type walk struct {
	lengths []int
	strides [][]int // by axis, and then by operand
}

// newWalk takes views of one shape that is not empty. The walk has at least one axis.
func newWalk(views ...backend.View) (w walk) {
	steps := make([][]int, len(views))
	for i, v := range views {
		steps[i] = v.Steps()
	}
	for axis, length := range slices.Backward(views[0].Shape) {
		if length == 1 {
			continue
		}
		last, strides := len(w.lengths)-1, make([]int, len(views))
		merges := last >= 0
		for i := range views {
			strides[i] = steps[i][axis]
			merges = merges && strides[i] == w.strides[last][i]*w.lengths[last]
		}
		if merges {
			w.lengths[last] *= length
		} else {
			w.lengths, w.strides = append(w.lengths, length), append(w.strides, strides)
		}
	}
	if w.lengths == nil {
		return walk{[]int{1}, [][]int{make([]int, len(views))}}
	}
	return w
}

// pack restates the walk in packs and returns their length, which is 1 unless every one is aligned.
func (w walk) pack(views []backend.View) int {
	if w.lengths[0]%packLength != 0 || views[0].Shape.Size() < packedSize {
		return 1
	}
	for i, v := range views {
		if v.DType.Size() > 4 || v.Offset%packLength != 0 || w.strides[0][i] != 1 ||
			slices.ContainsFunc(w.strides[1:], func(strides []int) bool { return strides[i]%packLength != 0 }) {
			return 1
		}
	}
	w.lengths[0] /= packLength
	for _, strides := range w.strides[1:] {
		for i := range strides {
			strides[i] /= packLength
		}
	}
	return packLength
}

// evaluate runs a plan on inputs that broadcast to out.
func (j *job) evaluate(k programKernel, out backend.View, in []backend.View) {
	if out.Shape.Size() == 0 {
		return
	}
	arrays, operands := append(make([]backend.View, 0, 4), out), append(make([]byte, 0, 4), byte(out.DType))
	for _, v := range in {
		if _, ok := v.Buffer.(*backend.Literal); ok {
			operands = append(operands, byte(v.DType)|literalBit)
		} else {
			arrays, operands = append(arrays, v.Broadcast(out.Shape)), append(operands, byte(v.DType))
		}
	}
	w, guard := newWalk(arrays...), j.watch()
	k.operands, k.pack = string(operands), w.pack(arrays)
	if k.plan.fallible {
		guard = j.guard()
	}
	// Axes beyond those of a kernel are walked here, with a launch for each position.
	rank := min(len(w.lengths), walkAxes)
	size := backend.Shape(w.lengths[:rank]).Size()
	for outer := range backend.Shape(w.lengths[rank:]).Size() {
		words := append(j.words[:0], guard[0], guard[1], uint64(size), uint64(rank))
		for axis := range rank {
			words = append(words, uint64(w.lengths[axis]))
			for _, stride := range w.strides[axis] {
				words = append(words, uint64(stride))
			}
		}
		words = append(words, make([]uint64, (walkAxes-rank)*(1+len(arrays)))...)
		address := func(array int) uint64 {
			v := arrays[array]
			for axis, rest := rank, outer; rest > 0; axis, rest = axis+1, rest/w.lengths[axis] {
				v.Offset += rest % w.lengths[axis] * w.strides[axis][array] * k.pack
			}
			return addressOf(v)
		}
		words = append(words, address(0))
		array := 0
		for _, v := range in {
			if literal, ok := v.Buffer.(*backend.Literal); ok {
				words = append(words, literal[:]...)
			} else {
				array++
				words = append(words, address(array))
			}
		}
		j.launchWords(kernel{file: "elementwise", program: k}, size, words)
	}
}
