// Package lineage finds the ops that a tape has missed. A tape sees only the goroutines that list it, so in
//
//	y := onOldWorker(w.Square).Add(w)
//
// it would miss w.Square, and give a gradient of 1 for one of 2w+1. To catch that, an op that an
// open tape misses notes on its outputs what they were computed from: their lineage. When the tape
// meets such a tensor, it knows that a gradient through it would be incomplete.
//
// Forward mode counts as a tape here.
package lineage

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
)

type tape struct {
	id      uint64
	handler scope.Handler
}

var (
	// tapes holds the open ones of the whole process, by increasing id. It is replaced rather than changed.
	tapes   atomic.Pointer[[]tape]
	tapesMu sync.Mutex
	lastID  uint64
)

func openTapes() []tape {
	if open := tapes.Load(); open != nil {
		return *open
	}
	return nil
}

// Register counts a tape as open in the process until [Unregister], and returns the Owner of its marks.
func Register(handler scope.Handler) (id uint64) {
	tapesMu.Lock()
	defer tapesMu.Unlock()
	lastID++
	tapes.Store(new(append(slices.Clip(openTapes()), tape{lastID, handler})))
	return lastID
}

// Unregister undoes [Register].
func Unregister(id uint64) {
	tapesMu.Lock()
	defer tapesMu.Unlock()
	tapes.Store(new(slices.DeleteFunc(slices.Clone(openTapes()), func(t tape) bool { return t.id == id })))
}

// AnyTape returns one of the process's open tapes, or nil.
func AnyTape() scope.Handler {
	if open := openTapes(); len(open) > 0 {
		return open[0].handler
	}
	return nil
}

// Bypassed appends the ids of the open tapes that a goroutine does not have. One that
// it hides on purpose, as Custom does, is not among them.
func Bypassed(ids []uint64, state *scope.State) []uint64 {
	for _, t := range openTapes() {
		if !state.Has(t.handler) {
			ids = append(ids, t.id)
		}
	}
	return ids
}

func isOpen(id uint64) bool {
	return slices.ContainsFunc(openTapes(), func(t tape) bool { return t.id == id })
}

// A Mark lets a tape find a tensor in its record without a map lookup.
type Mark struct {
	// Owner is the tape's id. It is 0 if the tensor is not marked.
	Owner uint64
	Index int
}

// A Tag is what tapes note on one tensor.
type Tag struct {
	// Mark may be set only on the outputs of a call that is being intercepted, which no other goroutine has seen yet.
	Mark Mark
	from atomic.Pointer[Set]
}

// IsBlank reports whether the tensor has no lineage to pass on, unless it is a variable.
func (t *Tag) IsBlank() bool { return t.Mark.Owner == 0 && t.from.Load() == nil }

// AddMark notes that a tape follows the tensor. Unlike setting Mark, it is safe at any time.
func (t *Tag) AddMark(mark Mark) {
	both := &struct {
		Set
		mark [1]Mark
	}{mark: [1]Mark{mark}}
	both.marks = both.mark[:]
	t.Inherit(&both.Set)
}

// Inherit adds to the tensor's lineage.
func (t *Tag) Inherit(l *Set) {
	for l != nil {
		if old := t.from.Load(); t.from.CompareAndSwap(old, old.join(l, isOpen)) {
			return
		}
	}
}

// Missed returns what the tensor was computed from by ops that the tape with an id did not
// see: the Index of each tensor that it had marked, and the ID of each variable. It may be
// asked only about tensors that the tape does not follow yet.
func (t *Tag) Missed(id uint64) (indices []int, variables []uint64) {
	l := t.from.Load()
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

// A Set lists what a tensor was computed from, as far as a tape may have missed it. It never changes, and may be nil.
type Set struct {
	// marks are those of followed tensors, in order. A tensor that is followed, but whose
	// own Mark is not free, has its mark here too.
	marks []Mark
	// reads are in order of their variables.
	reads []*variableRead
}

// A variableRead is a read of a variable that some tapes did not see.
type variableRead struct {
	variable uint64
	missedBy []uint64
}

// With adds an input of an op that the tapes with the ids have missed. variable is its ID, or 0 if it is no variable.
func (l *Set) With(input *Tag, variable uint64, ids []uint64) *Set {
	missed := func(id uint64) bool { return slices.Contains(ids, id) }
	l = l.join(input.from.Load(), missed)
	if variable != 0 {
		l = l.join(&Set{reads: []*variableRead{{variable, slices.Clone(ids)}}}, missed)
	} else if missed(input.Mark.Owner) {
		l = l.join(&Set{marks: []Mark{input.Mark}}, missed)
	}
	// The goroutine's own tapes mark the outputs anew, unless they are hidden from them.
	if l != nil && slices.ContainsFunc(l.marks, func(m Mark) bool { return !missed(m.Owner) }) {
		l = l.join(new(Set), missed)
	}
	return l
}

// join returns the union of two lineages. If it must make a new one, that keeps only what
// concerns the tapes that matter, so a lineage does not grow with a long computation.
func (l *Set) join(other *Set, matters func(id uint64) bool) *Set {
	if l == nil || other == nil || l == other {
		return cmp.Or(l, other)
	}
	joined := Set{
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
