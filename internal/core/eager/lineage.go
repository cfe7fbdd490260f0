package eager

// A tape sees only the ops of goroutines that list it. So in
//
//	y := onOldWorker(w.Square).Add(w)
//
// it would miss w.Square, and give a gradient of 1 for one of 2w+1. To catch that, an op that an
// open tape misses notes on its outputs what they were computed from: their lineage. When the tape
// meets such a tensor, it knows that a gradient through it would be incomplete.

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A Differentiator is the handler of a tape, or of forward mode.
type Differentiator interface {
	scope.Handler
	// Follows reports whether the handler takes derivatives by x, or through it.
	Follows(x *Tensor) bool
	// Differentiable reports whether derivatives pass through a call. It is false for StopGradient.
	Differentiable(c *Call) bool
}

type openDifferentiator struct {
	id      uint64
	handler scope.Handler
}

var (
	// differentiators holds the open ones of the whole process, by increasing id. It is
	// nil if there are none, and is replaced rather than changed.
	differentiators   atomic.Pointer[[]openDifferentiator]
	differentiatorsMu sync.Mutex
	lastID            uint64
)

// Register counts d as open in the process until [Unregister], and returns the Owner of its marks.
func Register(d Differentiator) (id uint64) {
	differentiatorsMu.Lock()
	defer differentiatorsMu.Unlock()
	lastID++
	var open []openDifferentiator
	if others := differentiators.Load(); others != nil {
		open = slices.Clip(*others)
	}
	differentiators.Store(new(append(open, openDifferentiator{lastID, d})))
	enabled.Or(1 << traceLineage)
	return lastID
}

// Unregister undoes [Register]. It must be called once.
func Unregister(id uint64) {
	differentiatorsMu.Lock()
	defer differentiatorsMu.Unlock()
	if open := *differentiators.Load(); len(open) == 1 {
		differentiators.Store(nil)
		enabled.And(^uint32(1 << traceLineage))
	} else {
		differentiators.Store(new(slices.DeleteFunc(slices.Clone(open), func(d openDifferentiator) bool { return d.id == id })))
	}
}

// A lineage lists what a tensor was computed from, as far as a differentiator may have missed it. It never changes.
type lineage struct {
	// marks are those of followed tensors, in order. A tensor that is followed, but whose
	// own Mark is not free, has its mark here too.
	marks []Mark
	// reads are in order of their variables.
	reads []*variableRead
}

// A variableRead is a read of a variable that some differentiators did not see.
type variableRead struct {
	variable uint64
	missedBy []uint64
}

// AddMark notes that a differentiator follows t. Unlike setting [Tensor.Mark], it is safe at any time.
func (t *Tensor) AddMark(mark Mark) {
	both := &struct {
		lineage
		mark [1]Mark
	}{mark: [1]Mark{mark}}
	both.marks = both.mark[:]
	t.inherit(&both.lineage)
}

// Missed returns what t was computed from by ops that the differentiator with an id did not
// see: the Index of each tensor that it had marked, and the ID of each variable. It may be
// asked only about tensors that the differentiator does not follow yet.
func (t *Tensor) Missed(id uint64) (indices []int, variables []uint64) {
	l := t.lineage.Load()
	if l == nil {
		return nil, nil
	}
	for _, mark := range l.marks {
		if mark.Owner == id {
			indices = append(indices, mark.Index)
		}
	}
	for _, read := range l.reads {
		if slices.Contains(read.missedBy, id) {
			variables = append(variables, read.variable)
		}
	}
	return indices, variables
}

// Derive notes that y was computed from other tensors and variables without dispatch, as in the replay of a graph.
func Derive(y *Tensor, from ...*Tensor) {
	if open := differentiators.Load(); open != nil {
		y.inherit(lineageOf(from, bypassed(*open, scope.Current(), nil)))
	}
}

// DeriveHidden is Derive for tensors that were computed where no differentiator saw them, as inside gradients.Custom.
func DeriveHidden(ys, from []*Tensor) {
	if open := differentiators.Load(); open != nil {
		l := lineageOf(from, bypassed(*open, nil, nil))
		for _, y := range ys {
			y.inherit(l)
		}
	}
}

// traceLineage works out the lineage of the call's outputs, if it bypasses any of the open differentiators.
func (c *Call) traceLineage() {
	open := differentiators.Load()
	if open == nil {
		return
	}
	var room [8]uint64
	if ids := bypassed(*open, c.State, room[:0]); len(ids) > 0 && (*open)[0].handler.(Differentiator).Differentiable(c) {
		c.lineage = lineageOf(c.Inputs, ids)
	}
}

// passOnLineage gives the outputs their lineage, as soon as there are any.
func (c *Call) passOnLineage() {
	for _, t := range c.Outputs {
		t.inherit(c.lineage)
	}
	c.lineage = nil
}

// bypassed appends the ids of the differentiators that a goroutine does not have. One that
// it hides on purpose, as Custom does, is not among them.
func bypassed(open []openDifferentiator, state *scope.State, ids []uint64) []uint64 {
	for _, d := range open {
		if !state.Has(d.handler) {
			ids = append(ids, d.id)
		}
	}
	return ids
}

// mayBeFollowed reports whether an op on the tensors might have a lineage to pass on.
func mayBeFollowed(tensors []*Tensor) bool {
	return differentiators.Load() != nil && slices.ContainsFunc(tensors, func(t *Tensor) bool {
		return t != nil && (t.mark.Owner != 0 || t.lineage.Load() != nil)
	})
}

// lineageOf returns the lineage of what is computed from the inputs, unseen by the differentiators with the ids.
func lineageOf(inputs []*Tensor, ids []uint64) (l *lineage) {
	if len(ids) == 0 {
		return nil
	}
	missed := func(id uint64) bool { return slices.Contains(ids, id) }
	for _, t := range inputs {
		if !t.spec.DType.Is(backend.Inexact) {
			continue
		}
		l = l.join(t.lineage.Load(), missed)
		if t.variable != nil {
			l = l.join(&lineage{reads: []*variableRead{{t.variable.id, slices.Clone(ids)}}}, missed)
		} else if missed(t.mark.Owner) {
			l = l.join(&lineage{marks: []Mark{t.mark}}, missed)
		}
	}
	// The goroutine's own differentiators mark the outputs anew, unless they are hidden from them.
	if l != nil && slices.ContainsFunc(l.marks, func(m Mark) bool { return !missed(m.Owner) }) {
		l = l.join(new(lineage), missed)
	}
	return l
}

// inherit adds to the tensor's lineage.
func (t *Tensor) inherit(l *lineage) {
	if l == nil || !t.spec.DType.Is(backend.Inexact) {
		return
	}
	for {
		if old := t.lineage.Load(); t.lineage.CompareAndSwap(old, old.join(l, isOpen)) {
			return
		}
	}
}

func isOpen(id uint64) bool {
	open := differentiators.Load()
	return open != nil && slices.ContainsFunc(*open, func(d openDifferentiator) bool { return d.id == id })
}

// join returns the union of two lineages. If it must make a new one, that keeps only what
// concerns the differentiators that matter, so a lineage does not grow with a long computation.
func (l *lineage) join(other *lineage, matters func(id uint64) bool) *lineage {
	if l == nil || other == nil || l == other {
		return cmp.Or(l, other)
	}
	joined := lineage{
		marks: union(l.marks, other.marks,
			func(a, b Mark) int { return cmp.Or(cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Index, b.Index)) },
			func(a, _ Mark) Mark { return a },
			func(m Mark) bool { return matters(m.Owner) }),
		reads: union(l.reads, other.reads,
			func(a, b *variableRead) int { return cmp.Compare(a.variable, b.variable) },
			laterRead,
			func(r *variableRead) bool { return slices.ContainsFunc(r.missedBy, matters) }),
	}
	if len(joined.marks)+len(joined.reads) == 0 {
		return nil
	}
	return &joined
}

// laterRead picks among two reads of one variable. A tape that missed only the earlier
// read saw the later, and has marked its result.
func laterRead(a, b *variableRead) *variableRead {
	if b.missedBy[len(b.missedBy)-1] > a.missedBy[len(a.missedBy)-1] {
		return b
	}
	return a
}

// union merges two sorted slices into a new one of the elements that pass keep. pick settles ties.
func union[T any](a, b []T, compare func(T, T) int, pick func(T, T) T, keep func(T) bool) []T {
	merged := make([]T, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		switch order := compare(a[0], b[0]); {
		case order < 0:
			merged, a = append(merged, a[0]), a[1:]
		case order > 0:
			merged, b = append(merged, b[0]), b[1:]
		default:
			merged, a, b = append(merged, pick(a[0], b[0])), a[1:], b[1:]
		}
	}
	return slices.DeleteFunc(append(append(merged, a...), b...), func(x T) bool { return !keep(x) })
}
