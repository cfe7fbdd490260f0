package opsample

func init() {
	add("L2Norm", values(2, 3, 19))
	add("L2Norm", values(5))
	add("L2Norm", values(2, 0))
}
