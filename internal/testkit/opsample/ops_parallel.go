package opsample

func init() {
	add("Pack", values(2, 3), "Parallel(CPU:0)")
	add("Unpack", values(2, 3), "Parallel(CPU:0,CPU:0)", 2)
}
