package tensor

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Einsum sums products in Einstein's notation, such as "bij,bjk->bik". Each letter
// names an axis, and "..." stands for axes that broadcast. A letter that an operand
// repeats takes its diagonal. Without "->", the result has the axes of "..." and
// then the letters that occur once, in alphabetical order.
func Einsum(spec string, operands ...*Tensor) *Tensor {
	return compose("Einsum", func() *Tensor {
		e := parseEinsum(spec, operands)
		operands = commonDType("Einsum", operands...)
		dtype := operands[0].DType()
		if !dtype.Is(backend.Numbers) {
			failf("Einsum", "takes numbers, not %v; convert with As", dtype)
		}
		if len(operands) > 1 && autocast.Converts(dtype) && autocast.Enabled() {
			dtype = BFloat16
		}
		for i, x := range operands {
			if e.terms[i].x = x; len(operands) > 2 { // so that partial products are not rounded
				e.terms[i].x = x.As(dtype.Widened())
			}
			e.terms[i] = e.simplified(e.terms[i])
		}
		for len(e.terms) > 1 {
			e.contract(e.cheapestPair())
		}
		return e.terms[0].summed(e.result).arranged(e.result).As(dtype)
	})
}

// A term is a tensor with a label for each axis: a letter, or for the axes of an
// ellipsis a negative number, counted from the last.
type term struct {
	x      *Tensor
	labels []rune
}

type einsum struct {
	terms   []term
	result  []rune
	lengths map[rune]int
}

func parseEinsum(spec string, operands []*Tensor) *einsum {
	left, right, explicit := strings.Cut(strings.ReplaceAll(spec, " ", ""), "->")
	inputs := strings.Split(left, ",")
	if len(inputs) != len(operands) {
		failf("Einsum", "%q names %d operands, but %d were given", spec, len(inputs), len(operands))
	}
	e, uses, spread := &einsum{lengths: map[rune]int{}}, map[rune]int{}, 0
	for i, input := range inputs {
		shape := operands[i].shape("Einsum")
		spare := max(0, len(shape)-(len(input)-len("...")))
		labels := einsumLabels(spec, input, spare)
		if len(labels) != len(shape) {
			failf("Einsum", "%q in %q does not fit shape %v", input, spec, shape)
		}
		for axis, label := range labels {
			n, first := shape[axis], slices.Index(labels, label)
			known, seen := e.lengths[label]
			if shape[first] != n || seen && known != n && known != 1 && n != 1 {
				failf("Einsum", "in %q, axis %d of operand %d, of shape %v, must have length %s", spec, axis, i, shape, dims.String(known))
			}
			if !seen || known == 1 {
				e.lengths[label] = n
			}
			uses[label]++
			spread = max(spread, -int(label))
		}
		e.terms = append(e.terms, term{labels: labels})
	}
	if !explicit {
		e.result = slices.DeleteFunc(slices.Sorted(maps.Keys(uses)), func(label rune) bool { return label > 0 && uses[label] > 1 })
		return e
	}
	e.result = einsumLabels(spec, right, spread)
	for i, label := range e.result {
		if uses[label] == 0 || slices.Index(e.result, label) != i {
			failf("Einsum", "in %q, the result's %c must occur in an operand, and only once in the result", spec, label)
		}
	}
	return e
}

// einsumLabels returns the labels of a part of a spec, in which an ellipsis stands for spread axes.
func einsumLabels(spec, part string, spread int) []rune {
	before, after, hasEllipsis := strings.Cut(part, "...")
	for _, c := range before + after {
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') {
			failf("Einsum", "%q has %q where a letter belongs", spec, c)
		}
	}
	labels := []rune(before)
	for ; hasEllipsis && spread > 0; spread-- {
		labels = append(labels, rune(-spread))
	}
	return append(labels, []rune(after)...)
}

// simplified takes the diagonals of repeated labels, and drops the axes that only broadcast.
func (e *einsum) simplified(t term) term {
	for axis, label := range t.labels {
		rest := slices.Delete(slices.Clone(t.labels), axis, axis+1)
		if first := slices.Index(t.labels, label); first < axis {
			diagonal := t.x.MoveAxis(axis, -1).MoveAxis(first, -1).Diagonal(0)
			return e.simplified(term{diagonal, append(slices.Delete(rest, first, first+1), label)})
		}
		if t.x.length("Einsum", axis) != e.lengths[label] {
			return e.simplified(term{t.x.Squeeze(axis), rest})
		}
	}
	return t
}

// needed returns the labels that must outlast the product of two terms.
func (e *einsum) needed(i, j int) []rune {
	labels := slices.Clone(e.result)
	for k, t := range e.terms {
		if k != i && k != j {
			labels = append(labels, t.labels...)
		}
	}
	return labels
}

// cheapestPair returns the two terms whose product grows the least beyond them.
func (e *einsum) cheapestPair() (first, second int) {
	least := math.Inf(1)
	first, second = 0, 1
	for j, b := range e.terms {
		for i, a := range e.terms[:j] {
			product := e.shape(labelsIn(slices.Concat(a.labels, labelsOutside(b.labels, a.labels)), e.needed(i, j)))
			if growth := likelySize(product) - (likelySize(a.x.shape("Einsum")) + likelySize(b.x.shape("Einsum"))); growth < least {
				least, first, second = growth, i, j
			}
		}
	}
	return first, second
}

// likelySize counts a shape's elements, with a guess for each open length.
func likelySize(shape Shape) float64 {
	size := 1.0
	for _, n := range shape {
		size *= float64(dims.Substitute(n, func(string) int { return 64 }))
	}
	return size
}

// contract replaces terms i and j, a later one, by their product, which is one MatMul.
func (e *einsum) contract(i, j int) {
	needed := e.needed(i, j)
	a := e.terms[i].summed(slices.Concat(needed, e.terms[j].labels))
	b := e.terms[j].summed(slices.Concat(needed, a.labels))
	common := labelsIn(a.labels, b.labels)
	batch, inner := labelsIn(common, needed), labelsOutside(common, needed)
	rows, columns := labelsOutside(a.labels, common), labelsOutside(b.labels, common)
	matrices := func(t term, rows, columns []rune) *Tensor {
		return t.arranged(slices.Concat(batch, rows, columns)).Reshape(e.shape(batch).Size(), e.shape(rows).Size(), e.shape(columns).Size())
	}
	multiply := (*Tensor).MatMul
	if len(inner) == 0 {
		multiply = func(x, y *Tensor) *Tensor { return x.Mul(y) }
	}
	labels := slices.Concat(batch, rows, columns)
	e.terms[i] = term{multiply(matrices(a, rows, inner), matrices(b, inner, columns)).Reshape(e.shape(labels)...), labels}
	e.terms = slices.Delete(e.terms, j, j+1)
}

func (e *einsum) shape(labels []rune) Shape {
	return lists.Map(labels, func(label rune) int { return e.lengths[label] })
}

// summed sums the axes whose labels are not among those to keep.
func (t term) summed(keep []rune) term {
	if axes := t.axes(labelsOutside(t.labels, keep)); len(axes) > 0 {
		return term{t.x.Sum(axes...), labelsIn(t.labels, keep)}
	}
	return t
}

func (t term) arranged(labels []rune) *Tensor { return t.x.Permute(t.axes(labels)...) }

func (t term) axes(labels []rune) []int {
	return lists.Map(labels, func(label rune) int { return slices.Index(t.labels, label) })
}

func labelsOutside(labels, set []rune) []rune {
	return slices.DeleteFunc(slices.Clone(labels), func(label rune) bool { return slices.Contains(set, label) })
}

func labelsIn(labels, set []rune) []rune { return labelsOutside(labels, labelsOutside(labels, set)) }
