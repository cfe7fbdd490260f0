package opsample

func init() {
	add("LSTMCell", values(2, 12), values(2, 3))
	add("LSTMCell", values(0, 4), values(0, 1))
	add("LSTMCellGrad", values(2, 12), values(2, 3), values(2, 3), values(2, 3))
}
