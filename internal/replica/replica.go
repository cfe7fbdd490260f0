// Package replica connects parallel.Replicas with the layers, losses and optimisers
// that lie above it.
package replica

import (
	"slices"

	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Contents are what a model or an optimiser holds, in the same order in every process.
type Contents struct {
	// Variables are those that a loss may use, and State the optimiser's own.
	Variables, State []*tensor.Tensor
	// Refresh, if it is not nil, must be called after writing to State.
	Refresh func()
	// MeasuresRows is set if a layer takes statistics over rows, and so needs two of them.
	MeasuresRows bool
}

var (
	// OfModel walks a model in the name of op. Package nn sets it.
	OfModel func(op string, model any) Contents
	// OfOptimizer reports false for anything but an optimiser. Package optim sets it.
	OfOptimizer func(optimizer any) (Contents, bool)
)

// A Share is a handler that is open while a replica works on its rows of a batch.
type Share interface {
	scope.Handler
	// Divisor is as the function of that name, for this handler alone.
	Divisor(own *tensor.Tensor) *tensor.Tensor
}

// Divisor serves a mean whose divisor depends on the data, as a weighted one's does. Given
// that of the rows at hand, it returns the one under which the replicas' means, weighted
// by their rows, make the whole batch's. Outside a replica that is own.
func Divisor(own *tensor.Tensor) *tensor.Tensor {
	for _, h := range slices.Backward(scope.Current().Handlers) {
		if share, ok := h.(Share); ok && !h.Closed() {
			return share.Divisor(own)
		}
	}
	return own
}

// Sharing reports whether a replica is at work on its rows, so that
// the variables that it changes will be averaged afterwards.
func Sharing() bool {
	return slices.ContainsFunc(scope.Current().Handlers, func(h scope.Handler) bool {
		_, ok := h.(Share)
		return ok && !h.Closed()
	})
}
