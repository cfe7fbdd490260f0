package cpu

import "math"

func init() {
	register("LSTMCell", byLane(lstmCell[float32], lstmCell[float64]))
	register("LSTMCellGrad", byLane(lstmCellGrad[float32], lstmCellGrad[float64]))
}

// An lstmRow is one example's gates after their activations, its next cell state, and the tanh of that.
type lstmRow[T float] struct{ input, forget, cell, output, next, squashed []T }

func sigmoidLoop[T float]() loop {
	if vectorised := loopOf("Sigmoid", dtypeOf[T]()); vectorised != nil {
		return vectorised
	}
	return unary(func(x T) T { return T(exp(min(float64(x), 0)) / (1 + exp(-math.Abs(float64(x))))) })
}

// throughGate sets dst to the gradient of the argument of an activation y, whose product with a factor has the gradient g.
func throughGate[T float](grad loop, dst, g, factor, y []T) {
	setProduct(dst[:len(y)], g, factor)
	grad(pointer(dst), pointer(dst), pointer(y), nil, len(y))
}

// eachLSTMRow calls f in parallel, with the index of the row's first element in a state.
func eachLSTMRow[T float](j *job, f func(r *lstmRow[T], first int)) {
	gates, c, n := input[T](j, 0), input[T](j, 1), j.In[1].Shape[len(j.In[1].Shape)-1]
	if len(c) == 0 {
		return
	}
	sigmoid, tanh := sigmoidLoop[T](), loopOf("Tanh", dtypeOf[T]())
	const cost = 16 // of each element of a state, with its five activations
	parallel(j.Cancel, len(c)/n, cost*n, func(from, to int) {
		w := newWorkspace()
		defer w.release()
		all := room[T](w, 6*n)
		r := &lstmRow[T]{all[:n], all[n : 2*n], all[2*n : 3*n], all[3*n : 4*n], all[4*n : 5*n], all[5*n:]}
		for first := from * n; first < to*n; first += n {
			own := gates[4*first:]
			sigmoid(pointer(r.input), pointer(own), nil, nil, 2*n) // and the forget gate
			tanh(pointer(r.cell), pointer(own[2*n:]), nil, nil, n)
			sigmoid(pointer(r.output), pointer(own[3*n:]), nil, nil, n)
			setProduct(r.next, r.input, r.cell)
			setMulAdd(r.next, r.forget, c[first:], r.next)
			tanh(pointer(r.squashed), pointer(r.next), nil, nil, n)
			f(r, first)
		}
	})
}

func lstmCell[T float](j *job) {
	h, c := output[T](j, 0), output[T](j, 1)
	eachLSTMRow(j, func(r *lstmRow[T], first int) {
		setProduct(h[first:][:len(r.next)], r.output, r.squashed)
		copy(c[first:], r.next)
	})
}

func lstmCellGrad[T float](j *job) {
	c, byH, byNext, byGates, byC := input[T](j, 1), input[T](j, 2), input[T](j, 3), output[T](j, 0), output[T](j, 1)
	sigmoidGrad, tanhGrad := loopOf("SigmoidGrad", dtypeOf[T]()), loopOf("TanhGrad", dtypeOf[T]())
	eachLSTMRow(j, func(r *lstmRow[T], first int) {
		n, total, own := len(r.next), r.next, byGates[4*first:]
		throughGate(tanhGrad, total, byH[first:], r.output, r.squashed)
		addTo(total, byNext[first:])
		throughGate(sigmoidGrad, own, total, r.cell, r.input)
		throughGate(sigmoidGrad, own[n:], total, c[first:], r.forget)
		throughGate(tanhGrad, own[2*n:], total, r.input, r.cell)
		throughGate(sigmoidGrad, own[3*n:], byH[first:], r.squashed, r.output)
		setProduct(byC[first:][:n], total, r.forget)
	})
}
