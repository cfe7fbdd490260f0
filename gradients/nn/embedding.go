package nn

import (
	"fmt"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An EmbeddingLayer replaces each integer by a row of Weight.
type EmbeddingLayer struct {
	// Weight has the shape [count, width].
	Weight *tensor.Tensor
}

// Embedding returns a table of vectors for the integers from 0 to count-1, drawn
// from the standard normal distribution.
func Embedding(count, width int, options ...Option) *EmbeddingLayer {
	settingsOf("Embedding", options)
	needPositive("Embedding", count, width)
	return &EmbeddingLayer{newVariable(func() *tensor.Tensor { return tensor.Randn(count, width) })}
}

// Forward implements [Layer]. The result has one more axis than the indices.
func (l *EmbeddingLayer) Forward(indices *tensor.Tensor) *tensor.Tensor {
	raw.Need("Embedding", l.Weight)
	needKind("Embedding", "the indices", indices, backend.Integers)
	return compose("Embedding", func() *tensor.Tensor {
		rows, count := indices.As(tensor.Int64), l.Weight.Dim(0)
		bad := rows.Less(0).Or(rows.GreaterEqual(count))
		return takeValid(l.Weight, rows, bad, indices, func() string { return fmt.Sprintf("an index from 0 to %d", count-1) })
	})
}
