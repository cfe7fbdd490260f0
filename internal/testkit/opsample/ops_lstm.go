package opsample

func init() {
	add("LSTM", values(2, 3, 8), values(8, 2), values(2, 2), values(2, 2))
	add("LSTM", values(1, 4), values(4, 1), values(1), values(1))
	add("LSTM", values(0, 2, 4), values(4, 1), values(0, 1), values(0, 1))
	add("LSTMGrad", between(0, 1, 2, 3, 8), values(8, 2), values(2, 2), values(2, 3, 2), values(2, 3, 2), values(2, 3, 2))
}
