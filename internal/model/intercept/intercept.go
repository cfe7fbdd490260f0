// Package intercept lets nn.Capture see the calls of a Forward method that a cell has declared.
// Compiled Go has no way to intercept a method, but the interpreter has. Package nn may not import that.
package intercept

import (
	"reflect"
	"unsafe"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// An Observer takes the place of a call. It runs the method by calling forward, and gives the result that the
// caller gets. The receiver points to the layer or, if the method takes it by value, to a copy. x is the first
// tensor among the arguments, or nil, and forward returns the first among the results.
type Observer func(receiver unsafe.Pointer, isCopy bool, x *tensor.Tensor, forward func() *tensor.Tensor) *tensor.Tensor

// An Interpreter is the scope.Locator of a goroutine that runs a cell.
type Interpreter interface {
	// InterceptForward has an observer told of each call of a named type's Forward, on any
	// goroutine, until stop is called. It returns nil if no cell has declared that method.
	InterceptForward(reflect.Type, Observer) (stop func())
}
