package machine

// The steps here free a tensor at its last use, so that the next result gets its memory while
// that is still in the cache. Package lower says which values own a reference; see ownership.go there.
// Every doubt ends in one reference too many, which only leaves the tensor to the collector.

import (
	"slices"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

func (f *Frame) tensor(r Register) *eager.Tensor { return *at[*eager.Tensor](f, r) }

func (f *Frame) retain(registers ...Register) {
	for _, r := range registers {
		if t := f.tensor(r); t != nil {
			t.Retain()
		}
	}
}

func (f *Frame) drop(registers []Register) {
	for _, r := range registers {
		if t := f.tensor(r); t != nil {
			t.Release()
		}
	}
}

// CountStep adds a reference to some tensors, and then drops one of others.
func CountStep(retained, dropped []Register) Step {
	return func(f *Frame) {
		f.retain(retained...)
		f.drop(dropped)
	}
}

// ReceiptStep comes as a function returns. It tells a caller in bytecode that the function has
// counted every reference that it kept to its arguments, and gives one with its result.
func ReceiptStep(retained []Register) Step {
	return func(f *Frame) {
		f.retain(retained...)
		f.thread.receipt = uintptr(f.resultsAddress)
	}
}

// A Handover settles the references around one call.
type Handover struct {
	// Operands get copies of the Originals, since the result may overwrite one.
	Originals, Operands []Register
	// List is such a copy of a slice of tensors, as Concat takes.
	HasList            bool
	OriginalList, List Register
	// Donated may be overwritten by the call's op, and Dropped are freed after it.
	Donated, Dropped []Register
	// Results is where the call's results go. OwnsResult is set if that is a tensor to be freed some time.
	Results    Register
	OwnsResult bool

	// The callee is known to keep nothing unless NeedsReceipt is set. If it then gives none,
	// the Lent are kept for good. But an interface's method needs none if IsKnown accepts its type.
	NeedsReceipt bool
	Lent         []Register
	Table        Register
	IsKnown      map[unsafe.Pointer]bool
}

// Before is the step before the call.
func (h *Handover) Before(f *Frame) {
	for i, r := range h.Originals {
		*at[unsafe.Pointer](f, h.Operands[i]) = f.pointer(r)
	}
	if h.HasList {
		*at[[]*eager.Tensor](f, h.List) = *at[[]*eager.Tensor](f, h.OriginalList)
	}
	for _, r := range h.Donated {
		if t := f.tensor(r); t != nil && t.IsUnshared() { // else another goroutine may have it
			t.Donate()
		}
	}
	f.thread.receipt = 0
}

// After is the step after it.
func (h *Handover) After(f *Frame) {
	var list []*eager.Tensor
	if h.HasList {
		list, *at[[]*eager.Tensor](f, h.List) = *at[[]*eager.Tensor](f, h.List), nil
	}
	switch {
	case h.NeedsReceipt && f.thread.receipt == uintptr(f.address(h.Results)):
	case h.NeedsReceipt && (h.IsKnown == nil || !h.IsKnown[rtype.Word(rtype.Concrete(f.pointer(h.Table)))]):
		if f.retain(h.Lent...); h.OwnsResult {
			f.retain(h.Results)
		}
	case h.OwnsResult: // it is new, unless it is an operand
		result := f.tensor(h.Results)
		if slices.Contains(list, result) || slices.ContainsFunc(h.Operands, func(r Register) bool { return f.tensor(r) == result }) {
			f.retain(h.Results)
		}
	}
	f.drop(h.Dropped)
}
