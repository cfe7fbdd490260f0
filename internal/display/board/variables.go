package board

import (
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Variable is a tensor that a cell has named.
type Variable struct {
	Name   string
	Tensor *tensor.Tensor
}

var listVariables atomic.Pointer[func() []Variable]

// SetVariables names the function that lists the cells' tensors. Any goroutine may call
// it, at any time. It is asked afresh, so that the board keeps no tensor alive.
func SetVariables(list func() []Variable) {
	listVariables.Store(&list)
	Changed(Tensors)
}

// Variables returns the cells' tensors as they are now.
func Variables() []Variable {
	if list := listVariables.Load(); list != nil {
		return (*list)()
	}
	return nil
}
