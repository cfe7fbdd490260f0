// Package nn holds the layers and losses of neural networks.
//
// A layer is anything with a Forward method. A model is a layer, or any struct,
// slice or map that holds layers and variables: [Params] finds them by reflection,
// so nothing needs to be registered. Layers are initialised as in PyTorch.
package nn

import (
	"slices"

	"github.com/gonabla/gonabla/gradients/internal/named"
	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/intercept"
	"github.com/gonabla/gonabla/internal/model/private"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Layer maps one tensor to another.
type Layer interface {
	Forward(x *tensor.Tensor) *tensor.Tensor
}

// traits tell checkpoints about a layer.
type traits = private.Field[named.Traits] //nolint:unused // by private.Of

// isSealed reports whether l is a built-in layer that runs no user code and keeps no tensor. In
// Sequential(Linear, ReLU), nobody can have seen the Linear's output, so it is freed at once.
// A user's type that embeds such a layer is not sealed, since it may have a Forward of its own.
func isSealed(l Layer) bool {
	switch l := l.(type) {
	case *LinearLayer, *ConvLayer, *MaxPoolLayer, *AvgPoolLayer, *NormLayer, *BatchNormLayer, *GroupNormLayer,
		*DropoutLayer, *EmbeddingLayer, *AttentionLayer, *LSTMLayer, *GRULayer:
		return true
	case *FuncLayer:
		return l.op != ""
	case *SequentialLayer:
		return !slices.ContainsFunc(l.Layers, func(inner Layer) bool { return !isSealed(inner) })
	}
	return false
}

// A SequentialLayer applies its layers in turn.
type SequentialLayer struct {
	Layers []Layer `walk:"inline"`
}

// Sequential returns the layer that applies the given ones in turn.
func Sequential(layers ...Layer) *SequentialLayer {
	if i := slices.Index(layers, nil); i >= 0 {
		raw.Failf("Sequential", "layer %d is nil", i)
	}
	return &SequentialLayer{slices.Clone(layers)}
}

// Forward implements [Layer].
func (s *SequentialLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	raw.Need("Sequential", x)
	s.needNoCycle("Sequential", make([]*SequentialLayer, 0, 8))
	defer running.Add(-1)
	input, index := x, 0 // of the layer that is running
	if calls := running.Add(1); calls > maxNesting {
		needShallowStack()
	} else if calls <= maxBlamed {
		defer s.blame(&index)
	}
	// Unless an arena takes the layers' results, each is released after the next layer. owned means that x is one.
	releases, owned := scope.Innermost[*arena.Arena](scope.Current().Handlers) == nil, false
	for index < len(s.Layers) {
		layers := s.Layers[index:]
		run := 0
		for run < len(layers) && isSealed(layers[run]) {
			run++
		}
		var y *tensor.Tensor
		counted := run == 0 && releases // y comes with a reference, even if it is x
		switch {
		case counted:
			y = inSlot(&layers[0], func() *tensor.Tensor { return forwardUnsealed(layers[0], x) })
			index++
		case run < 2:
			y = inSlot(&layers[0], func() *tensor.Tensor { return Observe(layers[0], x, layers[0].Forward(x)) })
			index++
		default:
			y = raw.Scratch(func() *tensor.Tensor { return forwardSealed(layers[:run], x, &index) })
		}
		if counted || y != x {
			if owned {
				raw.Release(x)
			}
			x, owned = y, releases
		}
	}
	return Observe(s, input, x)
}

// forwardUnsealed runs user code, and returns a result that the caller may release, as it
// may x. What the code might have kept without counting gets a reference that is never released.
func forwardUnsealed(layer Layer, x *tensor.Tensor) *tensor.Tensor {
	y, counted := intercept.Lend(layer, x)
	shown := Observe(layer, x, y)
	if _, isSequential := layer.(*SequentialLayer); isSequential && y != x {
		counted = true
	}
	if !counted || shown != y {
		for _, kept := range []*tensor.Tensor{x, shown} {
			if kept != nil {
				raw.Inner(kept).Retain()
			}
		}
	}
	return shown
}

// forwardSealed frees each layer's input as it goes, so that the next output finds that buffer in the cache.
// It adds to *done the layers that it finishes.
func forwardSealed(layers []Layer, input *tensor.Tensor, done *int) *tensor.Tensor {
	x, captured := input, isCaptured() // which shows each layer's input afterwards
	for _, layer := range layers {
		if _, ok := layer.(*FuncLayer); ok && x != input && !captured { // a built-in one is a single op, or a composite
			raw.Inner(x).Donate()
		}
		y := layer.Forward(x)
		if x != input && x != y {
			arena.Drop(raw.Inner(x))
		}
		x = y
		*done++
	}
	return x
}
