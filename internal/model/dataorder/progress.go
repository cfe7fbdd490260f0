package dataorder

import (
	"math/rand/v2"
	"sync"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/trainstep"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Cursor names the next row of a Dataset to deliver. Key and Epoch fix a shuffled order, in which Part and Row count.
type Cursor struct{ Key, Epoch, Part, Row int }

func (c Cursor) tensor() *tensor.Tensor {
	words := []int64{int64(c.Key), int64(c.Epoch), int64(c.Part), int64(c.Row)}
	return raw.FromHost("Dataset", devices.Host, backend.Spec{DType: tensor.Int64, Shape: tensor.Shape{4}}, words)
}

// CursorIn returns the cursor that a Progress's variable, or a saved value of it, holds.
func CursorIn(position *tensor.Tensor) Cursor {
	words := position.Ints()
	return Cursor{words[0], words[1], words[2], words[3]}
}

// A Progress is how far a Dataset has been read.
type Progress struct {
	// Position is the variable that holds the cursor.
	Position *tensor.Tensor
	// Subsets are the splits that led to the Dataset, in order.
	Subsets []Subset
	// FirstKey is the key that was drawn for the Dataset, just after the last of those.
	FirstKey int

	mu sync.Mutex
	// left is where the last pass put the cursor. The next goes on from there only if resumable is set.
	left      Cursor
	resumable bool
	// inUse is the batch that a loop's body is working on, or zero.
	inUse delivery
}

// A delivery is the handing of one batch to a loop.
type delivery struct {
	at Cursor // of the batch's first row
	// now and previous are what trainstep.Ended was at this delivery, and at the one before.
	now, previous uint64
	// follows is set unless the batch is its pass's first.
	follows bool
}

// NewProgress returns the progress of a Dataset that has not been read.
func NewProgress(key int) *Progress {
	position := eager.NewVariable("Dataset", raw.Inner(Cursor{Key: key}.tensor()))
	return &Progress{Position: raw.Public(position), FirstKey: key}
}

// A Pass is one loop over a Dataset's batches.
type Pass struct {
	// At is the cursor of the next batch.
	At       Cursor
	progress *Progress
	last     delivery
}

// Begin starts a pass. It goes on in the middle of an epoch only after Resumable, or if the variable has been assigned.
func (p *Progress) Begin() *Pass {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := CursorIn(p.Position)
	if at == p.left && !p.resumable && (at.Part > 0 || at.Row > 0) {
		// In the same order again, loops that always stop early would never see the other rows.
		at = Cursor{Key: int(rand.NewPCG(uint64(at.Key), 0).Uint64() >> 1), Epoch: at.Epoch}
		p.move(at)
	}
	return &Pass{At: at, progress: p}
}

// Resumable has the next pass go on from the cursor.
func (p *Progress) Resumable() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resumable = true
}

func (p *Progress) move(to Cursor) {
	raw.Unhandled(func() { p.Position.Assign(to.tensor().To(p.Position.Device())) })
	p.left, p.resumable = to, false
}

// Deliver moves the cursor past a batch, and returns what the loop's body, which is given that, returns.
func (pass *Pass) Deliver(next Cursor, body func() bool) bool {
	p := pass.progress
	pass.last = delivery{at: pass.At, now: trainstep.Ended(), previous: pass.last.now, follows: pass.last != delivery{}}
	func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.move(next)
		p.inUse, pass.At = pass.last, next
	}()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.inUse = delivery{}
	}()
	return body()
}

// Snapshot returns the position to save. A save may come after the loop has got batch 5, but before
// it has trained on it; the position is then that of batch 5, not 6. That case shows in lastStep,
// the time of the optimiser's last step: it came after the delivery of batch 4, and before that of 5.
func (p *Progress) Snapshot(hasOptimizer bool, lastStep uint64) *tensor.Tensor {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.inUse; hasOptimizer && d != (delivery{}) && lastStep <= d.now && (!d.follows || lastStep > d.previous) {
		return d.at.tensor()
	}
	return CursorIn(p.Position).tensor()
}
