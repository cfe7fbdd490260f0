package cpu

import (
	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
)

func init() {
	register("LSTM", byLane(lstm[float32], lstm[float64]))
	register("LSTMGrad", byLane(lstmGrad[float32], lstmGrad[float64]))
}

func sigmoidLoop[T float]() loop {
	if vectorised := loopOf("Sigmoid", dtypeOf[T]()); vectorised != nil {
		return vectorised
	}
	return unary(func(x T) T { return T(sigmoid(float64(x))) })
}

// throughGate sets dst to the gradient of the argument of an activation y, whose product with a factor has the gradient g.
func throughGate[T float](grad loop, dst, g, factor, y []T) {
	setProduct(dst[:len(y)], g, factor)
	grad(pointer(dst), pointer(dst), pointer(y), nil, len(y))
}

// eachSequences calls f for groups of the batch, with the matrix by which each step multiplies. While that fits
// in a core's cache, a thread takes a group through all its steps, and never waits for another.
func eachSequences[T float](j *job, batch, steps int, weight gemm.Matrix[T], f func(w *workspace, first, count int, weight gemm.Matrix[T])) {
	const groupRows, cachedElements = 16, 1 << 17
	group := batch
	if len(weight.Data) <= cachedElements {
		group = min(batch, groupRows)
	}
	if steps > 2 && gemm.GainsByPacking(group, weight) {
		weight = gemm.Pack(scratch[T](j, gemm.PackedLen[T](weight.Rows, weight.Cols)), weight)
	}
	parallel(j.Cancel, ceilDiv(batch, group), taskElements, func(i, _ int) {
		w := newWorkspace()
		defer w.release()
		f(w, i*group, min(group, batch-i*group), weight)
	})
}

func lstm[T float](j *job) {
	fromInput, firstH, firstC := input[T](j, 0), input[T](j, 2), input[T](j, 3)
	hs, cs, activations := output[T](j, 0), output[T](j, 1), output[T](j, 2)
	if len(hs) == 0 {
		return
	}
	n, steps := j.In[1].Shape[1], len(hs)/len(firstH)
	add, sigmoid, tanh := loopOf("Add", dtypeOf[T]()), sigmoidLoop[T](), loopOf("Tanh", dtypeOf[T]())
	eachSequences(j, len(firstH)/n, steps, gemm.RowMajor(input[T](j, 1), 4*n, n).Transposed(), func(w *workspace, first, count int, weight gemm.Matrix[T]) {
		h, fromHidden := room[T](w, count*n), room[T](w, count*4*n)
		copy(h, firstH[first*n:])
		for step := range steps {
			multiply(j, gemm.RowMajor(fromHidden, count, 4*n), gemm.RowMajor(h, count, n), weight, false)
			for row := range count {
				at := ((first+row)*steps + step) * n
				sums, gates, c, next := fromHidden[4*row*n:], activations[4*at:], cs[at:][:n], h[row*n:][:n]
				add(pointer(sums), pointer(sums), pointer(fromInput[4*at:]), nil, 4*n)
				sigmoid(pointer(gates), pointer(sums), nil, nil, 2*n) // the input and the forget gate
				tanh(pointer(gates[2*n:]), pointer(sums[2*n:]), nil, nil, n)
				sigmoid(pointer(gates[3*n:]), pointer(sums[3*n:]), nil, nil, n)
				setProduct(c, gates, gates[2*n:])
				setMulAdd(c, gates[n:], cellBefore(cs, firstC, first+row, step, steps, n), c)
				tanh(pointer(next), pointer(c), nil, nil, n)
				setProduct(next, next, gates[3*n:])
				copy(hs[at:], next)
			}
		}
	})
}

// cellBefore returns the cell state with which one sequence begins a step.
func cellBefore[T float](cs, firstC []T, sequence, step, steps, n int) []T {
	if step == 0 {
		return firstC[sequence*n:]
	}
	return cs[(sequence*steps+step-1)*n:]
}

func lstmGrad[T float](j *job) {
	activations, firstC, cs, byHs, byCs := input[T](j, 0), input[T](j, 2), input[T](j, 3), input[T](j, 4), input[T](j, 5)
	bySums, byFirstH, byFirstC := output[T](j, 0), output[T](j, 1), output[T](j, 2)
	if len(cs) == 0 {
		return
	}
	n, steps := j.In[1].Shape[1], len(cs)/len(firstC)
	tanh, sigmoidGrad, tanhGrad := loopOf("Tanh", dtypeOf[T]()), loopOf("SigmoidGrad", dtypeOf[T]()), loopOf("TanhGrad", dtypeOf[T]())
	eachSequences(j, len(firstC)/n, steps, gemm.RowMajor(input[T](j, 1), 4*n, n), func(w *workspace, first, count int, weight gemm.Matrix[T]) {
		// These two carry the gradients of the states from each step to the one before.
		carriedH, carriedC := byFirstH[first*n:][:count*n], byFirstC[first*n:][:count*n]
		clear(carriedH)
		clear(carriedC)
		byStep, squashed, through := room[T](w, count*4*n), room[T](w, n), room[T](w, n)
		for step := steps - 1; step >= 0; step-- {
			for row := range count {
				at := ((first+row)*steps + step) * n
				byH, byC, own := carriedH[row*n:][:n], carriedC[row*n:][:n], byStep[4*row*n:][:4*n]
				gate := func(i int) []T { return activations[4*at+i*n:][:n] }
				tanh(pointer(squashed), pointer(cs[at:]), nil, nil, n)
				addTo(byH, byHs[at:])
				throughGate(tanhGrad, through, byH, gate(3), squashed)
				addTo(byC, through)
				addTo(byC, byCs[at:])
				throughGate(sigmoidGrad, own, byC, gate(2), gate(0))
				throughGate(sigmoidGrad, own[n:], byC, cellBefore(cs, firstC, first+row, step, steps, n), gate(1))
				throughGate(tanhGrad, own[2*n:], byC, gate(0), gate(2))
				throughGate(sigmoidGrad, own[3*n:], byH, squashed, gate(3))
				setProduct(byC, byC, gate(1))
				copy(bySums[4*at:], own)
			}
			multiply(j, gemm.RowMajor(carriedH, count, n), gemm.RowMajor(byStep, count, 4*n), weight, false)
		}
	})
}
