package nn

import (
	"fmt"

	"github.com/gonabla/gonabla/gradients/internal/quantize"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An EmbeddingLayer replaces each integer by a row of Weight.
type EmbeddingLayer struct {
	// Weight has the shape [count, width].
	Weight *tensor.Tensor
	// Scales is nil, unless [As] has made Weight Int8. It then has a factor for each row.
	Scales *tensor.Tensor `nn:"buffer"`
}

// Embedding returns a table of vectors for the integers from 0 to count-1, drawn
// from the standard normal distribution.
func Embedding(count, width int, options ...Option) *EmbeddingLayer {
	settingsOf("Embedding", options)
	needPositive("Embedding", count, width)
	return &EmbeddingLayer{Weight: newVariable(func() *tensor.Tensor { return tensor.Randn(count, width) })}
}

// Forward implements [Layer]. The result has one more axis than the indices.
func (l *EmbeddingLayer) Forward(indices *tensor.Tensor) *tensor.Tensor {
	raw.Need("Embedding", l.Weight)
	needKind("Embedding", "the indices", indices, backend.Integers)
	return Observe(l, indices, compose("Embedding", func() *tensor.Tensor {
		rows := takeRows(l.Weight, indices, "an index")
		if l.Scales == nil {
			return rows
		}
		return quantize.Restore(rows, l.Scales.Take(0, indices))
	}))
}

// Logits returns the product of x with each row of the table. It is the head of a language
// model whose output weights are tied to its embedding.
func (l *EmbeddingLayer) Logits(x *tensor.Tensor) *tensor.Tensor {
	return (&LinearLayer{Weight: l.Weight, Scales: l.Scales}).Forward(x)
}

// takeRows is Take along the first axis, with no counting from the end.
func takeRows(table, indices *tensor.Tensor, what string) *tensor.Tensor {
	rows, count := indices.As(tensor.Int64), table.Dim(0)
	bad := rows.Less(0).Or(rows.GreaterEqual(count))
	return takeValid(table, rows, bad, indices, func() string { return fmt.Sprintf("%s from 0 to %d", what, count-1) })
}
