package cpu

func init() {
	register("GRUCell", byLane(gruCell[float32], gruCell[float64]))
	register("GRUCellGrad", byLane(gruCellGrad[float32], gruCellGrad[float64]))
}

// A gruRow is one example's gates after their activations. gap is its state less the new gate, and
// hidden what the state contributes to that gate.
type gruRow[T float] struct{ reset, update, fresh, gap, hidden []T }

// eachGRURow calls f in parallel, with the index of the row's first element in a state.
func eachGRURow[T float](j *job, f func(r *gruRow[T], first int)) {
	fromInput, fromHidden, h, n := input[T](j, 0), input[T](j, 1), input[T](j, 2), j.In[2].Shape[len(j.In[2].Shape)-1]
	if len(h) == 0 {
		return
	}
	add, sub, sigmoid, tanh := loopOf("Add", dtypeOf[T]()), loopOf("Sub", dtypeOf[T]()), sigmoidLoop[T](), loopOf("Tanh", dtypeOf[T]())
	const cost = 10 // of each element of a state, with its three activations
	parallel(j.Cancel, len(h)/n, cost*n, func(from, to int) {
		w := newWorkspace()
		defer w.release()
		all := room[T](w, 4*n)
		r := &gruRow[T]{reset: all[:n], update: all[n : 2*n], fresh: all[2*n : 3*n], gap: all[3*n:]}
		for first := from * n; first < to*n; first += n {
			own, hidden := fromInput[3*first:], fromHidden[3*first:]
			add(pointer(r.reset), pointer(own), pointer(hidden), nil, 2*n) // and the update gate
			sigmoid(pointer(r.reset), pointer(r.reset), nil, nil, 2*n)
			r.hidden = hidden[2*n:]
			setMulAdd(r.fresh, r.reset, r.hidden, own[2*n:])
			tanh(pointer(r.fresh), pointer(r.fresh), nil, nil, n)
			sub(pointer(r.gap), pointer(h[first:]), pointer(r.fresh), nil, n)
			f(r, first)
		}
	})
}

func gruCell[T float](j *job) {
	next := output[T](j, 0)
	eachGRURow(j, func(r *gruRow[T], first int) { setMulAdd(next[first:][:len(r.gap)], r.update, r.gap, r.fresh) })
}

func gruCellGrad[T float](j *job) {
	byNext, byInput, byHidden, byH := input[T](j, 3), output[T](j, 0), output[T](j, 1), output[T](j, 2)
	sub, sigmoidGrad, tanhGrad := loopOf("Sub", dtypeOf[T]()), loopOf("SigmoidGrad", dtypeOf[T]()), loopOf("TanhGrad", dtypeOf[T]())
	eachGRURow(j, func(r *gruRow[T], first int) {
		n, g, own, hidden := len(r.gap), byNext[first:], byInput[3*first:], byHidden[3*first:]
		byFresh := own[2*n:][:n]
		setProduct(byH[first:][:n], g, r.update)
		sub(pointer(byFresh), pointer(g), pointer(byH[first:]), nil, n)
		tanhGrad(pointer(byFresh), pointer(byFresh), pointer(r.fresh), nil, n)
		throughGate(sigmoidGrad, own, byFresh, r.hidden, r.reset)
		throughGate(sigmoidGrad, own[n:], g, r.gap, r.update)
		copy(hidden, own[:2*n])
		setProduct(hidden[2*n:][:n], byFresh, r.reset)
	})
}
