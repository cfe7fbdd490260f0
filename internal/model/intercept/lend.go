package intercept

import (
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Layer is an nn.Layer.
type Layer interface {
	Forward(x *tensor.Tensor) *tensor.Tensor
}

// A Lender is the scope.Locator of a goroutine that runs a cell. See [Lend].
type Lender interface {
	Lend(layer Layer, x *tensor.Tensor) (y *tensor.Tensor, counted bool)
}

// Lend calls a layer's Forward. counted means that the method has retained x if it has kept
// that, and gives the caller a reference to y. Only a method in the fast tier can promise that.
func Lend(layer Layer, x *tensor.Tensor) (y *tensor.Tensor, counted bool) {
	if lender, ok := scope.Current().Locator.(Lender); ok {
		return lender.Lend(layer, x)
	}
	return layer.Forward(x), false
}
