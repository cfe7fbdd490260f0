package gpu

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
)

const (
	// walkAxes is as in elementwise.cu, and walkWords the size of a Walk without its strides.
	walkAxes  = 6
	walkWords = 3 + walkAxes + walkAxes - 1
)

// A walk describes the iteration of an elementwise kernel: a shape, innermost axis first, with each
// operand's strides. Axes that are contiguous in every operand are coalesced, so dense operands need only
// one. Its memory is reused by the next op.
type walk struct {
	views   []backend.View
	lengths []int
	strides []int // by axis, and then by view
	dense   []int // each view's stride along the present axis, if it has no gaps
	tail    int   // the elements after the last whole pack
}

func (w *walk) along(axis int) []int { return w.strides[axis*len(w.views):][:len(w.views)] }

// cover lays the views over a shape that they broadcast to, and that is not empty.
// The walk then has at least one axis.
func (w *walk) cover(shape backend.Shape) {
	w.lengths, w.strides, w.dense, w.tail = w.lengths[:0], w.strides[:0], w.dense[:0], 0
	for range w.views {
		w.dense = append(w.dense, 1)
	}
	for axis, length := range slices.Backward(shape) {
		if length == 1 {
			continue
		}
		last := len(w.lengths) - 1
		merges := last >= 0
		for i := range w.views {
			v, stride := &w.views[i], 0
			if own := axis - len(shape) + len(v.Shape); own >= 0 && v.Shape[own] != 1 {
				if stride = w.dense[i]; v.Strides != nil {
					stride = v.Strides[own]
				}
				w.dense[i] *= length
			}
			merges = merges && stride == w.along(last)[i]*w.lengths[last]
			w.strides = append(w.strides, stride)
		}
		if merges {
			w.lengths[last] *= length
			w.strides = w.strides[:len(w.strides)-len(w.views)]
		} else {
			w.lengths = append(w.lengths, length)
		}
	}
	if len(w.lengths) == 0 {
		w.lengths, w.strides = append(w.lengths, 1), append(w.strides, make([]int, len(w.views))...)
	}
}

// pack vectorises the innermost axis: it counts that in packs, of 16 bytes of the widest operand that moves
// along it, and returns a pack's length. That is 1 unless all operands are aligned. Only a walk of one axis
// may have a tail of single elements.
func (w *walk) pack() int {
	pack := packBytes
	for i, stride := range w.along(0) {
		if stride != 0 {
			pack = min(pack, packOf(w.views[i].DType))
		}
	}
	if len(w.lengths) > 1 && w.lengths[0]%pack != 0 {
		return 1
	}
	for i, stride := range w.along(0) {
		if stride == 0 {
			continue
		}
		if stride != 1 || w.views[i].Offset%pack != 0 {
			return 1
		}
		for axis := 1; axis < len(w.lengths); axis++ {
			if w.along(axis)[i]%pack != 0 {
				return 1
			}
		}
	}
	w.lengths[0], w.tail = w.lengths[0]/pack, w.lengths[0]%pack
	for i := range w.views {
		w.strides[i] *= pack
	}
	return pack
}

// appendWords adds Walk in elementwise.cu, for the first axes.
func (w *walk) appendWords(words []uint64, rank int) []uint64 {
	size := backend.Shape(w.lengths[:rank]).Size()
	words = append(words, uint64(size), uint64(w.tail), uint64(rank))
	for axis := range rank {
		words = append(words, uint64(w.lengths[axis]))
		for _, stride := range w.along(axis) {
			words = append(words, uint64(stride))
		}
	}
	words = append(words, make([]uint64, (walkAxes-rank)*(1+len(w.views)))...)
	for axis := range walkAxes - 1 {
		reciprocal := uint64(0)
		if axis+1 < rank && size <= math.MaxUint32 && w.lengths[axis] > 1 {
			reciprocal = math.MaxUint64/uint64(w.lengths[axis]) + 1
		}
		words = append(words, reciprocal)
	}
	return words
}

// address returns where a view starts, at a position along the axes after the first.
func (w *walk) address(view, rank, position int) uint64 {
	v := w.views[view]
	for axis := rank; position > 0; axis, position = axis+1, position/w.lengths[axis] {
		v.Offset += position % w.lengths[axis] * w.along(axis)[view]
	}
	return addressOf(v)
}
