package dataio

import (
	"iter"
	"slices"

	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Batches returns one pass over the rows of the columns, size rows at a time, in
// an order that is shuffled afresh for each pass. A batch holds the same rows of
// each column. The last one may be short. tensor.Seed fixes the order.
func Batches(size int, columns ...*tensor.Tensor) iter.Seq[[]*tensor.Tensor] {
	rows, columns := countRows("Batches", size, columns), slices.Clone(columns)
	return func(yield func([]*tensor.Tensor) bool) {
		for picked := range Chunks(size, tensor.Perm(rows)) {
			if !yield(cut(columns, func(column *tensor.Tensor) *tensor.Tensor { return column.Take(0, picked[0]) })) {
				return
			}
		}
	}
}

// Chunks is [Batches] in the rows' own order. Its batches are views.
func Chunks(size int, columns ...*tensor.Tensor) iter.Seq[[]*tensor.Tensor] {
	rows, columns := countRows("Chunks", size, columns), slices.Clone(columns)
	return func(yield func([]*tensor.Tensor) bool) {
		for from, to := 0, 0; from < rows; from = to {
			to = from + min(size, rows-from)
			if !yield(cut(columns, func(column *tensor.Tensor) *tensor.Tensor { return column.Slice(0, from, to) })) {
				return
			}
		}
	}
}

func cut(columns []*tensor.Tensor, part func(*tensor.Tensor) *tensor.Tensor) []*tensor.Tensor {
	batch := make([]*tensor.Tensor, len(columns))
	for i, column := range columns {
		batch[i] = part(column)
	}
	return batch
}

func countRows(op string, size int, columns []*tensor.Tensor) int {
	if size <= 0 || len(columns) == 0 {
		panic(status.Errorf(status.InvalidArgument, op, "needs a positive size and a tensor, but has size %d and %d tensors", size, len(columns)))
	}
	raw.Need(op, columns...)
	for _, column := range columns {
		if column.Rank() == 0 {
			panic(status.Errorf(status.InvalidArgument, op, "a scalar has no rows"))
		}
		if column.Dim(0) != columns[0].Dim(0) {
			panic(status.Errorf(status.InvalidArgument, op, "shapes %v and %v differ in their number of rows", columns[0].Shape(), column.Shape()))
		}
	}
	return columns[0].Dim(0)
}
