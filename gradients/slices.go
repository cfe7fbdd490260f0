package gradients

import (
	"cmp"
	"slices"

	"github.com/gonabla/gonabla/gradients/internal/firstnan"
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// The rule of Slice pads a gradient with zeros to the size of the input. For q, k, v := x.At(0), x.At(1), x.At(2)
// that would make three tensors as large as x, and two sums of them. So the pass keeps the gradients of a
// tensor's slices until it has them all, and joins them with one Concat.

var sliceRule = rules.Find(backend.Lookup("Slice"))

// A slicing has the gradients, so far, of the slices of one tensor.
type slicing struct {
	// first and last are the nodes of its first and last slices.
	first, last *node
	axis        int
	pieces      []piece // disjoint, from the end of the axis to its start
}

// A piece is the gradient of a range of an axis. It is retained once.
type piece struct {
	from, to int
	grad     *tensor.Tensor
}

// findSlicings returns them by slot, for the tensors that are sliced more than once.
func (p *pass) findSlicings() (found map[int]*slicing) {
	if firstnan.On() { // which must see each node's part of a gradient
		return nil
	}
	for i := range p.nodes {
		if n := &p.nodes[i]; n.rule == sliceRule && p.wants(p.slots[n.start]) {
			if found == nil {
				found = map[int]*slicing{}
			}
			slot := p.slots[n.start]
			if found[slot] == nil {
				found[slot] = &slicing{first: n}
			}
			found[slot].last = n
		}
	}
	for slot, s := range found {
		if s.first == s.last {
			delete(found, slot)
		}
	}
	return found
}

// joinSlices takes over the gradient of a node's output, if that is a slice which can be joined with others.
func (p *pass) joinSlices(n *node) {
	if n.rule != sliceRule || p.slicings[p.slots[n.start]] == nil {
		return
	}
	s, grad := p.slicings[p.slots[n.start]], p.grads[n.split]
	axis, from, count := n.op.Int("axis"), n.op.Int("start"), n.op.Int("count")
	if grad != nil && !p.isSource[n.split] && rules.Presence(grad) == nil && n.op.Int("step") == 1 && count > 0 &&
		!dims.AnyOpen(from, raw.Shape(p.tensors[n.start])[axis]) {
		p.measure(n.split)
		p.grads[n.split] = nil
		if next := (piece{from, from + count, grad}); !s.add(axis, next) {
			p.join(s, n)
			s.add(axis, next)
		}
	}
	if n == s.first {
		p.join(s, n)
	}
}

// add reports false, and does nothing, if the piece overlaps the others or lies along another axis.
func (s *slicing) add(axis int, next piece) bool {
	i, _ := slices.BinarySearchFunc(s.pieces, next, func(a, b piece) int { return cmp.Compare(b.from, a.from) })
	if len(s.pieces) > 0 && axis != s.axis || i > 0 && s.pieces[i-1].from < next.to || i < len(s.pieces) && s.pieces[i].to > next.from {
		return false
	}
	s.axis, s.pieces = axis, slices.Insert(s.pieces, i, next)
	return true
}

// join adds the pieces to the gradient of the node's input, and empties the slicing.
func (p *pass) join(s *slicing, n *node) {
	if len(s.pieces) == 0 {
		return
	}
	input := p.tensors[n.start]
	parts, end := make([]*tensor.Tensor, len(s.pieces)), raw.Shape(input)[s.axis]
	for i, piece := range s.pieces { // each is padded up to the next, and the first one back to 0
		part, start := piece.grad, piece.from
		if i == len(parts)-1 {
			start = 0
		}
		if start < piece.from || piece.to < end {
			part = raw.Apply(backend.NewOp("Unslice", s.axis, piece.from-start, 1, end-start), part)
		}
		parts[len(parts)-1-i], end = part, start
	}
	p.accumulate(p.slots[n.start], concatLike(input, s.axis, parts))
	for _, piece := range s.pieces {
		raw.Release(piece.grad)
	}
	s.pieces = nil
}

// concatLike joins parts in the memory layout of a tensor. If that is a permuted
// view, as of the heads of attention, undoing the permutation then needs no copy.
func concatLike(like *tensor.Tensor, axis int, parts []*tensor.Tensor) *tensor.Tensor {
	if len(parts) == 1 {
		return parts[0]
	}
	strides := raw.Inner(like).Layout().Strides
	order, undo := lists.Span(0, len(strides)), make([]int, len(strides))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(strides[b], strides[a]) })
	if slices.IsSorted(order) || slices.Min(strides) <= 0 {
		return raw.Apply(backend.NewOp("Concat", axis), parts...)
	}
	for i, own := range order {
		undo[own] = i
	}
	for i, part := range parts {
		parts[i] = raw.Apply(backend.NewOp("Permute", order), part)
	}
	return raw.Apply(backend.NewOp("Permute", undo), raw.Apply(backend.NewOp("Concat", undo[axis]), parts...))
}
