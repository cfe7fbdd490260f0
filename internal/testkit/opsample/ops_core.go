package opsample

import "github.com/gonabla/gonabla/runtime/backend"

func init() {
	add("Identity", values(2, 3))
	add("StopGradient", values(2, 3))
	add("Reshape", values(2, 6), []int{3, 2, 2})
	add("Permute", values(2, 3, 2), []int{1, 2, 0})
	add("BroadcastTo", values(3, 1), []int{2, 3, 2})
	add("Slice", values(2, 7), 1, 5, -2, 3)
	add("Unslice", values(2, 3), 1, 5, -2, 7)
	add("Unslice", values(2, 2, 2), 1, 1, 1, 4)

	add("Take", values(2, 4, 2), indices(4, 2, 3), 1)
	add("Take", values(3, 2), indices(3, 0), 0)
	add("Untake", values(2, 5, 2), indices(3, 5), 1, 3)
	add("Concat", values(2, 1, 2), values(2, 0, 2), values(2, 3, 2), 1)
	add("Arange", 5)
	add("Take", values(5), indices(5, 2, 3), 0)
	add("Untake", values(7), indices(3, 7), 0, 3)
	add("ArgSort", values(2, 7), false, 7)
	add("ArgSort", values(2, 19), true, 2)
	add("ArgSort", values(2, 0), false, 0)
	add("FFT", values(2, 6), false)
	add("FFT", values(37), true)
	add("FFT", values(2, 0), false)

	add("MatMul", values(3, 4), values(4, 2))
	add("MatMul", values(2, 1, 2, 3), values(2, 3, 1))
	add("MatMul", values(2, 0), values(0, 3))
	biased := backend.Program{Inputs: 2, Steps: []backend.Step{
		{Op: "Add", DType: backend.Float32, Args: []int{0, 1}}, {Op: "Tanh", DType: backend.Float32, Args: []int{2}},
	}}
	add("FusedMatMul", values(6, 4), values(4, 5), values(5), biased, []int{2, 3, 5})
	add("FusedMatMul", values(2, 1, 2, 3), values(2, 3, 1), values(), biased, []int{8})
	add("FusedMatMul", values(2, 0), values(0, 3), values(2, 1), biased, []int{2, 3})

	for _, op := range []string{"Sum", "Mean", "Prod", "Max", "Min"} {
		add(op, values(2, 3, 2), []int{0, 2}, false)
		add(op, values(3, 9), []int{0}, true)
		add(op, values(), []int{}, false)
		add(op, values(0, 2), []int{1}, false)
	}
	for _, op := range []string{"ArgMax", "ArgMin", "CumSum", "CumProd", "Softmax", "LogSoftmax"} {
		add(op, values(3, 4))
		add(op, values(0, 2))
	}
	add("Recurrence", values(2, 4), values(2, 4))
	add("CrossEntropy", values(2, 9), indices(9, 2))

	add("ReadVariable", values(3))
	add("IdentityN", values(2, 3), indices(3, 2), values(2))
	add("Transfer", values(3), "CPU:0")
	add("Assign", values(2, 3), values(2, 3))
	add("AssignAdd", values(2, 3), values(2, 3))

	state := between(0, 1e9, 2).as(backend.Uint64)
	add("RandomUniform", state, []int{7}, backend.Float32)
	add("RandomUniform", state, []int{7}, backend.BFloat16)
	add("RandomNormal", state, []int{7}, backend.Float64)
	add("RandomInt", state, []int{7}, 10)
	add("RandomPerm", state, 7)

	steps, rate := indices(9), between(0, 1).as(backend.Float64)
	add("SGDUpdate", values(19), steps, values(19), rate)
	add("MomentumUpdate", values(19), values(19), steps, values(19), rate, 0.1, 0.9, true)
	add("AdamUpdate", values(19), values(19), between(0, 1, 19), steps, values(19), rate)
}
