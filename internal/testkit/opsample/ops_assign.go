package opsample

func init() {
	add("AssignAt", values(2, 4, 3), indices(4, 2), values(2, 2, 3), 1)
	add("AssignAt", values(3, 2), indices(3, 0), values(0, 2), 0)
}
