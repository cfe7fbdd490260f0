package cpu

import (
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/bounds"
	"github.com/gonabla/gonabla/runtime/backend"
)

func init() {
	register("Take", take)
	register("Untake", byLane(untake[float32], untake[float64], untake[int64], untake[uint64], untake[complex128]))
	register("Concat", concat)
	register("Arange", func(j *job) {
		out := output[int64](j, 0)
		for i := range out {
			out[i] = int64(i)
		}
	})
}

// positions returns input i as positions in an axis, counted from its start.
func (j *job) positions(i, length int) []int64 {
	indices := input[int64](j, i)
	positions := scratch[int64](j, len(indices))
	for k, index := range indices {
		if index < 0 && j.In[i].DType == backend.Uint64 {
			panic(bounds.IndexError(uint64(index), int64(length)))
		}
		if index < -int64(length) || index >= int64(length) {
			panic(bounds.IndexError(index, int64(length)))
		}
		if positions[k] = index; index < 0 {
			positions[k] += int64(length)
		}
	}
	return positions
}

func take(j *job) {
	in, out, axis := &j.In[0], &j.Out[0], j.Op.Int("axis")
	length, inner := in.Shape[axis], in.Shape[axis+1:].Size()
	if axis == 0 && inner == 1 && in.Strides == nil && j.In[1].DType != backend.Uint64 {
		if size := in.DType.Size(); size == 4 && pick[uint32](j) || size == 8 && pick[uint64](j) {
			return
		}
	}
	positions := j.positions(1, length)
	if out.Shape.Size() == 0 {
		return
	}
	parallel(j.Cancel, out.Shape.Size()/inner, inner, func(from, to int) {
		w := newWorkspace()
		defer w.release()
		r := w.reader(in, in.Shape, in.DType, 0)
		for block := from; block < to; block++ {
			source := block/len(positions)*length + int(positions[block%len(positions)])
			r.copyTo(advance(address(out), block*inner, out.DType), source*inner, inner)
		}
	})
}

// pick is take for a dense vector, which is what a sort and most gathers come down to. It gives up at an index that is out of range.
func pick[T uint32 | uint64](j *job) (ok bool) {
	in, indices, out := elements[T](j.In[0]), input[int64](j, 1), elements[T](j.Out[0])
	var failed atomic.Bool
	parallel(j.Cancel, len(out), 2, func(from, to int) {
		if !pickEach(out[from:to], in, indices[from:to]) {
			failed.Store(true)
		}
	})
	return !failed.Load()
}

// pickEach reports whether all the indices were in range.
func pickEach[T any](dst, src []T, indices []int64) (ok bool) {
	for i, index := range indices[:len(dst)] {
		position := uint64(index + index>>63&int64(len(src)))
		if position >= uint64(len(src)) {
			return false
		}
		dst[i] = src[position]
	}
	return true
}

func untake[T number](j *job) {
	shape, axis := j.Out[0].Shape, j.Op.Int("axis")
	length, inner := shape[axis], shape[axis+1:].Size()
	positions, in, out := j.positions(1, length), input[T](j, 0), output[T](j, 0)
	if len(in) == 0 {
		parallel(j.Cancel, len(out), 1, func(from, to int) { clear(out[from:to]) })
		return
	}
	// A running sum would stall where very many indices are the same, so each
	// element carries its rounding error along, as Kahan's sum does.
	var errors []T
	if len(positions) > tile && dtypeOf[T]() == backend.Float32 && (inner < 8 || j.mostRepeats(positions, length) > 64) {
		errors = scratch[T](j, len(out))
		clear(errors)
	}
	addInto := loopOf("Add", dtypeOf[T]())
	// Long rows repay a pass over all the positions for each part of the axis.
	parts := max(1, min(inner/8, length, max(len(positions), length)*inner/taskElements, 16))
	parallel(j.Cancel, shape[:axis].Size()*parts, max(len(positions), length)*inner/parts, func(from, to int) {
		for task := from; task < to; task++ {
			outer, first, end := task/parts, task%parts*length/parts, (task%parts+1)*length/parts
			clear(out[(outer*length+first)*inner : (outer*length+end)*inner])
			for k, position := range positions {
				if uint(int(position)-first) >= uint(end-first) {
					continue
				}
				start := (outer*length + int(position)) * inner
				dst, src := out[start:start+inner], in[(outer*len(positions)+k)*inner:][:inner]
				switch {
				case errors != nil:
					addCompensated(dst, errors[start:], src)
				case inner == 1:
					dst[0] += src[0]
				default:
					addInto(pointer(dst), pointer(dst), pointer(src), nil, inner)
				}
			}
		}
	})
}

// mostRepeats returns how often the commonest position occurs.
func (j *job) mostRepeats(positions []int64, length int) (most int64) {
	counts := scratch[int64](j, length)
	clear(counts)
	for _, position := range positions {
		counts[position]++
		most = max(most, counts[position])
	}
	return most
}

func addCompensated[T number](sums, errors, terms []T) {
	for i, old := range sums {
		term := terms[i] - errors[i]
		sums[i] = old + term
		if lost := (sums[i] - old) - term; lost*0 == 0 { // an infinite sum has no error to carry
			errors[i] = lost
		}
	}
}

func concat(j *job) {
	axis := j.Op.Int("axis")
	row, offset := j.Out[0].Shape[axis:].Size(), 0
	for i := range j.In {
		in := &j.In[i]
		if size := in.Shape[axis:].Size(); in.Shape.Size() > 0 {
			j.copyBlocks(in, size, func(block int) int { return block*row + offset })
			offset += size
		}
	}
}
