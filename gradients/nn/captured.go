package nn

// Reflection cannot look inside a Go function, so the layers that the function of a
// FuncLayer has captured are found only while it runs, by these two handlers.

import (
	"reflect"
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A captureFinder flags the variables that are read under it. A tape then refuses to
// train the model without them, unless they are in some other list of parameters.
type captureFinder struct{ scope.Closable }

func (*captureFinder) Intercept(c *eager.Call) {
	if len(c.Inputs) == 1 && c.Inputs[0].Variable() != nil {
		c.Inputs[0].Variable().Captured.Store(true)
	}
	c.Next()
}

// held returns the tensors and variables in what Holding was given.
func (f *FuncLayer) held() (tensors []*tensor.Tensor) {
	walk.Model(walk.Node{Value: reflect.ValueOf(f.parts)}, func(at *walk.Place) bool {
		if x := at.Tensor(); x != nil {
			tensors = append(tensors, x)
		}
		return true
	})
	return tensors
}

// An evaluationScope puts the layers that SetTraining has never reached in evaluation.
type evaluationScope struct{ scope.Closable }

func (*evaluationScope) IsSetting() {}

// isOpen reports whether the calling goroutine has an open handler of a type.
func isOpen[H scope.Handler]() bool {
	return slices.ContainsFunc(scope.Current().Handlers, scope.Is[H])
}
