package assist

import (
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// Tensors returns the tensors that variables hold, directly or in their fields.
func (a Assistant) Tensors() (variables []board.Variable) {
	s := site{Checked: a.Session.Examine(&syntax.Source{})}
	visible := s.visible()
	var visit func(v value, path string, depth int)
	visit = func(v value, path string, depth int) {
		const most = 1000
		if v.address == nil || len(variables) == most {
			return
		}
		if x, isTensor := v.heldTensor(); isTensor {
			if text := describeTensor(x); text != nilTensor && text != zeroTensor {
				variables = append(variables, board.Variable{Name: path, Tensor: x})
			}
			return
		}
		for i, field := range fieldsOf(v.typ) {
			if depth > 0 && (field.Exported() || field.Pkg() == s.Package) {
				visit(v.field(i), path+"."+field.Name(), depth-1)
			}
		}
	}
	for _, name := range a.Session.Names() {
		if obj := visible[name]; obj != nil {
			visit(value{s.Address(obj), obj.Type()}, name, 3)
		}
	}
	return variables
}
