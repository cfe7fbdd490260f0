package opsample

func init() {
	add("GRUCell", values(2, 9), values(2, 9), values(2, 3))
	add("GRUCell", values(0, 3), values(0, 3), values(0, 1))
	add("GRUCellGrad", values(2, 9), values(2, 9), values(2, 3), values(2, 3))
}
