package batching

func init() { define(leading, "LSTMCell", "LSTMCellGrad") }
