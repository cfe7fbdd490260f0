package gpu

func init() { register(assignAt, "AssignAt") }

func assignAt(j *job) {
	variable, axis := j.In[0], j.Op.Int("axis")
	values, length := j.input(2), variable.Shape[axis]
	positions, inner := j.positions(length), variable.Shape[axis+1:].Size()
	size := values.Shape.Size()
	j.launch(kernelOf("assign", "AssignAt", variable.DType), size, j.readOnlyGuard(), variable, values, positions, size, positions.Shape[0], length, inner)
}
