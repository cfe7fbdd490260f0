package opsample

func init() {
	for _, op := range []string{"L2Norm", "LogSumExp"} {
		add(op, values(2, 3, 19))
		add(op, values(5))
	}
	add("L2Norm", values(2, 0))
	add("Gather", values(2, 3, 5), indices(5, 2, 3, 7))
	add("Gather", values(2, 4), indices(4, 2, 0))
}
