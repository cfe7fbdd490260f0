package dataio

import (
	"iter"
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/model/dataorder"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Batches returns one pass over the rows of the columns, size rows at a time, in
// an order that is shuffled afresh for each pass. A batch holds the same rows of
// each column. The last one may be short. tensor.Seed fixes the order.
// To resume from a checkpoint in the middle of a pass, use [Rows].
func Batches(size int, columns ...*tensor.Tensor) iter.Seq[[]*tensor.Tensor] {
	needSize("Batches", size)
	rows, columns := countRows("Batches", columns), slices.Clone(columns)
	return func(yield func([]*tensor.Tensor) bool) {
		for picked := range Chunks(size, tensor.Perm(rows)) {
			if !yield(cut(columns, func(column *tensor.Tensor) *tensor.Tensor { return column.Take(0, picked[0].To(column.Device())) })) {
				return
			}
		}
	}
}

// Chunks is [Batches] in the rows' own order. Its batches are views.
func Chunks(size int, columns ...*tensor.Tensor) iter.Seq[[]*tensor.Tensor] {
	needSize("Chunks", size)
	rows, columns := countRows("Chunks", columns), slices.Clone(columns)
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

// Split divides the rows of the columns at random into two sets, such as one for training and one for
// testing. The first has the given fraction of them. tensor.Seed chooses the split. With no seed, a program
// splits the same way each time that it runs, so after a restart it never tests on rows that it has trained
// on.
func Split(fraction float64, columns ...*tensor.Tensor) (first, rest []*tensor.Tensor) {
	a, b := partition("Split", fraction, countRows("Split", columns))
	take := func(rows []int) []*tensor.Tensor {
		indices := tensor.Of(rows)
		return cut(columns, func(column *tensor.Tensor) *tensor.Tensor { return column.Take(0, indices) })
	}
	return take(a.Rows()), take(b.Rows())
}

// partition divides the indices below n at random into two shares. Neither is empty.
func partition(op string, fraction float64, n int) (first, rest dataorder.Subset) {
	if !(fraction > 0 && fraction < 1) {
		raw.Failf(op, "the fraction must lie between 0 and 1, but is %v", fraction)
	}
	if n < 2 {
		raw.Failf(op, "cannot make two sets out of %d", n)
	}
	d := dataorder.NewPartition(n, min(max(int(math.Round(fraction*float64(n))), 1), n-1))
	return dataorder.Subset{Partition: d}, dataorder.Subset{Partition: d, Rest: true}
}

func needSize(op string, size int) {
	if size <= 0 {
		raw.Failf(op, "the size of a batch is %d, but must be positive", size)
	}
}

func countRows(op string, columns []*tensor.Tensor) int {
	if len(columns) == 0 {
		raw.Failf(op, "needs a tensor")
	}
	raw.Need(op, columns...)
	for _, column := range columns {
		if column.Rank() == 0 {
			raw.Failf(op, "a scalar has no rows")
		}
		if column.Dim(0) != columns[0].Dim(0) {
			raw.Failf(op, "shapes %v and %v differ in their number of rows", columns[0].Shape(), column.Shape())
		}
	}
	return columns[0].Dim(0)
}
