package batching

func init() { define(leading, "GRUCell", "GRUCellGrad") }
