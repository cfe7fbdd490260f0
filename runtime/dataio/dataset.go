package dataio

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/dataorder"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// prefetchDepth is how many finished batches may wait for the loop.
const prefetchDepth = 2

// A Dataset is rows that are read in the background, batch by batch, onto the default
// device. [Rows], [ImageFolder] and [Shards] make one. Its batches are constants to a tape.
//
// It draws one random number when it is made, which fixes the order of every epoch, so
// processes with one tensor.Seed agree on it. Put the Dataset in a checkpoint.State, beside
// the model, and loading that restores its order and its split, and resumes with the very next batch.
type Dataset struct {
	// position is progress.Position. It comes first, since its path is its key in checkpoints.
	position *tensor.Tensor
	progress *dataorder.Progress
	parts    []part
	classes  []string
	skipped  []error
	// rows is -1 if the parts must be read to know it.
	rows int
}

// A part is a share of a Dataset that is opened as a whole.
type part func() (*block, error)

// A block is an open part.
type block struct {
	rows int
	// take returns new tensors with some of the rows.
	take func(rows []int) ([]*tensor.Tensor, error)
	// owned are tensors to release with the block.
	owned []*tensor.Tensor
}

// shuffled returns the function that gives an epoch's order of n things. It is the same for the same salt.
func shuffled(at dataorder.Cursor) func(salt, n int) []int {
	return func(salt, n int) []int {
		var seed [32]byte
		for i, word := range []int{at.Key, at.Epoch, salt} {
			binary.LittleEndian.PutUint64(seed[8*i:], uint64(word))
		}
		return rand.New(rand.NewChaCha8(seed)).Perm(n)
	}
}

func inOrder(_, n int) []int {
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	return order
}

func newDataset(rows int, classes []string, parts ...part) *Dataset {
	progress := dataorder.NewProgress(tensor.RandInt(math.MaxInt).Ints()[0])
	return &Dataset{position: progress.Position, progress: progress, parts: parts, classes: classes, rows: rows}
}

// Rows returns the rows of some tensors as a Dataset. Unlike [Batches], it can be
// resumed in the middle of an epoch, and feeds a device from the host's memory ahead of time.
func Rows(columns ...*tensor.Tensor) *Dataset {
	rows := countRows("Rows", columns)
	// A view keeps the value that a variable has now.
	columns = cut(columns, func(x *tensor.Tensor) *tensor.Tensor { return x.Slice(0, 0, rows) })
	return newDataset(rows, nil, func() (*block, error) { return blockOf(columns), nil })
}

func blockOf(columns []*tensor.Tensor) *block {
	return &block{rows: columns[0].Dim(0), take: func(rows []int) ([]*tensor.Tensor, error) {
		indices := make([]int64, len(rows))
		for k, i := range rows {
			indices[k] = int64(i)
		}
		onCPU := onHost(tensor.Int64, tensor.Shape{len(rows)}, indices)
		return cut(columns, func(x *tensor.Tensor) *tensor.Tensor { return x.Take(0, onCPU.To(x.Device())) }), nil
	}}
}

func (d *Dataset) need(op string) *Dataset {
	if d == nil || d.position == nil {
		raw.Failf(op, "the Dataset is nil or empty; check the error of ImageFolder or Shards")
	}
	return d
}

// Len returns the number of rows, or -1 for shards, which would all have to be read.
func (d *Dataset) Len() int { return d.need("Len").rows }

// Classes returns the names that an [ImageFolder]'s labels stand for.
func (d *Dataset) Classes() []string { return slices.Clone(d.need("Classes").classes) }

// Epoch returns how many epochs [Dataset.Batches] has delivered to their end.
func (d *Dataset) Epoch() int { return dataorder.CursorIn(d.need("Epoch").position).Epoch }

// String returns the Dataset's size and epoch.
func (d *Dataset) String() string {
	if d == nil || d.position == nil {
		return "<nil>"
	}
	size := counted(d.rows, "row")
	if d.rows < 0 {
		size = counted(len(d.parts), "shard")
	}
	if d.classes != nil {
		size += "  classes " + listed(d.classes)
	}
	if d.skipped != nil {
		size += "  " + counted(len(d.skipped), "bad file") + " skipped"
	}
	return fmt.Sprintf("Dataset  %s  epoch %d", size, d.Epoch())
}

// Split divides the rows at random into two Datasets, as [Split] does for tensors. Shards are assigned
// whole. Loading a checkpoint into either gives both the rows that they had when it was saved.
func (d *Dataset) Split(fraction float64) (first, rest *Dataset) {
	count := d.need("Split").rows
	if count < 0 {
		count = len(d.parts)
	}
	a, b := partition("Split", fraction, count)
	return d.only(a), d.only(b)
}

// only returns a Dataset with a share of the rows or shards. It looks them up as it opens a part, since a load may change them.
func (d *Dataset) only(share dataorder.Subset) *Dataset {
	rows, parts := len(share.Rows()), []part{d.parts[0].only(share)}
	if d.rows < 0 {
		rows, parts = -1, make([]part, rows)
		for i := range parts {
			parts[i] = func() (*block, error) { return d.parts[share.Rows()[i]]() }
		}
	}
	subset := newDataset(rows, d.classes, parts...)
	subset.progress.Subsets = append(slices.Clip(d.progress.Subsets), share)
	return subset
}

// only returns the part with just some of its rows.
func (open part) only(share dataorder.Subset) part {
	return func() (*block, error) {
		all, err := open()
		if err != nil {
			return nil, err
		}
		kept := share.Rows()
		return &block{len(kept), func(rows []int) ([]*tensor.Tensor, error) { return all.take(column.Gather(kept, rows)) }, all.owned}, nil
	}
}

// Batches returns one shuffled pass over the rows, size at a time. The last batch may be
// short, and an error ends the loop. After an interrupt or the load of a checkpoint, the pass
// is the rest of the epoch. After a break, it is a whole one in a new order.
func (d *Dataset) Batches(size int) iter.Seq2[[]*tensor.Tensor, error] {
	needSize("Batches", size)
	d.need("Batches")
	return func(yield func([]*tensor.Tensor, error) bool) {
		pass, task := d.progress.Begin(), scope.Current().Task
		defer func() {
			if task.Cancelled() {
				d.progress.Resumable()
			}
		}()
		nextEpoch := dataorder.Cursor{Key: pass.At.Key, Epoch: pass.At.Epoch + 1}
		for b, err := range d.read("Batches", size, pass.At, shuffled(pass.At)) {
			if err != nil {
				yield(nil, err)
				return
			}
			if b.last {
				b.next = nextEpoch
			}
			if !pass.Deliver(b.next, func() bool { return yield(b.columns, nil) }) {
				return
			}
		}
		if pass.At != nextEpoch { // there were no rows
			pass.Deliver(nextEpoch, func() bool { return true })
		}
	}
}

// Chunks returns all the rows in their own order, size at a time, for evaluation. It leaves the epoch alone.
func (d *Dataset) Chunks(size int) iter.Seq2[[]*tensor.Tensor, error] {
	needSize("Chunks", size)
	d.need("Chunks")
	return func(yield func([]*tensor.Tensor, error) bool) {
		for b, err := range d.read("Chunks", size, dataorder.Cursor{}, inOrder) {
			if !yield(b.columns, err) {
				return
			}
		}
	}
}

type batch struct {
	columns []*tensor.Tensor
	next    dataorder.Cursor
	// last is set if no row follows.
	last bool
}

// read returns the batches from a cursor on. One goroutine opens the next part while another cuts up this one.
func (d *Dataset) read(op string, size int, at dataorder.Cursor, order func(salt, n int) []int) iter.Seq2[batch, error] {
	place := placer()
	return prefetch(prefetchDepth, func(b batch) { raw.Release(b.columns...) }, func(send func(batch)) error {
		if at.Part < 0 || at.Part >= len(d.parts) || at.Row < 0 {
			return errBadPosition(op)
		}
		parts := column.Gather(d.parts, order(-1, len(d.parts)))[at.Part:]
		blocks := prefetch(0, func(b *block) { raw.Release(b.owned...) }, func(send func(*block)) error {
			for _, open := range parts {
				b, err := open()
				if err != nil {
					return err
				}
				send(b)
			}
			return nil
		})
		c := batcher{size: size, at: at, place: place, send: send}
		for b, err := range blocks {
			if err == nil && c.at.Row > b.rows {
				err = errBadPosition(op)
			}
			if err == nil {
				err = c.addBlock(b, order(c.at.Part, b.rows))
			}
			if err != nil {
				if c.count == size { // what was read before the failure is good
					c.flush(false)
				}
				return err
			}
		}
		if c.count > 0 {
			c.flush(true)
		}
		return nil
	})
}

func errBadPosition(op string) error {
	return status.Errorf(status.FailedPrecondition, op, "the restored position lies outside the Dataset, so the checkpoint was made with other data")
}

// A batcher gathers rows into batches, which may span blocks.
type batcher struct {
	size  int
	place func(*tensor.Tensor) *tensor.Tensor
	send  func(batch)
	// at is the next row to take, and next the one after the pieces.
	at, next dataorder.Cursor
	// pieces hold count rows. A full batch waits until it is known whether it is the last.
	pieces [][]*tensor.Tensor
	count  int
}

func (c *batcher) addBlock(b *block, order []int) error {
	defer raw.Release(b.owned...)
	for c.at.Row < len(order) {
		if c.count == c.size {
			c.flush(false)
		}
		rows := order[c.at.Row:]
		rows = rows[:min(len(rows), c.size-c.count)]
		piece, err := b.take(rows)
		if err != nil {
			return err
		}
		c.pieces, c.count, c.at.Row = append(c.pieces, piece), c.count+len(rows), c.at.Row+len(rows)
		c.next = c.at
	}
	c.at.Part, c.at.Row = c.at.Part+1, 0
	return nil
}

func (c *batcher) flush(last bool) {
	columns := make([]*tensor.Tensor, len(c.pieces[0]))
	for j := range columns {
		var pieces []*tensor.Tensor
		for _, piece := range c.pieces {
			pieces = append(pieces, piece[j])
		}
		if columns[j] = pieces[0]; len(pieces) > 1 {
			columns[j] = tensor.Concat(0, pieces...)
			raw.Release(pieces...)
		}
		columns[j] = c.place(columns[j])
	}
	c.pieces, c.count = nil, 0
	c.send(batch{columns, c.next, last})
}
