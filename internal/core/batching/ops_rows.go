package batching

func init() { define(leading, "L2Norm", "LogSumExp", "Gather") }
