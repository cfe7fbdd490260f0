package cpu

func init() { register("AssignAt", assignAt) }

func assignAt(j *job) {
	variable, axis := &j.In[0], j.Op.Int("axis")
	length, inner := variable.Shape[axis], variable.Shape[axis+1:].Size()
	positions := j.positions(1, length)
	if j.In[2].Shape.Size() == 0 {
		return
	}
	values := j.dense(j.In[2], variable.DType)
	for block := range values.Shape.Size() / inner {
		target := block/len(positions)*length + int(positions[block%len(positions)])
		copyElements(advance(address(variable), target*inner, variable.DType), advance(address(&values), block*inner, variable.DType), inner, variable.DType)
	}
}
