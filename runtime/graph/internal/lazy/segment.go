package lazy

import (
	"math"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// A segment is what has been recorded since the last flush.
//
// Its nodes say what is done, and hold none of the call's data: each tensor from outside, a Go
// number included, is a Parameter. While the ops are those of a plan, the segment borrows that
// plan's nodes and allocates none. Nodes never change, and a new plan shares those that it
// borrowed, so two lists that have one node in common are the same up to there.
type segment struct {
	nodes []*ir.Node
	// candidate holds the nodes of a plan that begins with those.
	candidate []*ir.Node
	inputs    []input // one for each Parameter
	known     map[*eager.Tensor]*ir.Node
	symbols   []symbol
	effects   []func([]*eager.Tensor)
	// variables lists those that know that the segment has yet to use them.
	variables []*eager.Variable
	// firstMiss is the index of the first node that no plan had.
	firstMiss int

	// These are reused, to spare allocations.
	draft, parameter ir.Node
	operands         []ir.Value
	output           [1]ir.Output
}

var segments = sync.Pool{New: func() any { return &segment{known: map[*eager.Tensor]*ir.Node{}} }}

// An input is a tensor from outside, which the segment holds.
type input struct {
	tensor *eager.Tensor
	// varies is set if it is not worth trying as a constant.
	varies bool
}

type symbol struct {
	tensor *eager.Tensor
	value  ir.Value
}

func (s *segment) reset(r *Recorder) {
	for _, v := range s.variables {
		v.Deferred.Remove(r)
	}
	for _, in := range s.inputs {
		in.tensor.Release()
	}
	clear(s.known)
	*s = segment{
		inputs: emptied(s.inputs), known: s.known, symbols: emptied(s.symbols), effects: emptied(s.effects),
		variables: emptied(s.variables), operands: emptied(s.operands[:cap(s.operands)]),
	}
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// held returns the indices of the symbols that may yet be used.
func (s *segment) held() (indices []int) {
	for i, symbol := range s.symbols {
		if symbol.tensor.Held() {
			indices = append(indices, i)
		}
	}
	return indices
}

// withStored returns the wanted symbols, and after them those that the function has stored
// somewhere, as in a captured variable. Only the collector knows which those are.
func (s *segment) withStored(wanted []int) []int {
	candidates := slices.DeleteFunc(s.held(), func(i int) bool {
		_, isWanted := slices.BinarySearch(wanted, i)
		return isWanted
	})
	if len(candidates) == 0 {
		return wanted
	}
	pointers := make([]weak.Pointer[eager.Tensor], len(candidates))
	for at, i := range candidates {
		pointers[at], s.symbols[i].tensor = weak.Make(s.symbols[i].tensor), nil
	}
	runtime.GC()
	all := slices.Clone(wanted)
	for at, i := range candidates {
		if s.symbols[i].tensor = pointers[at].Value(); s.symbols[i].tensor != nil {
			all = append(all, i)
		}
	}
	return all
}

// draft returns a scratch node to fill in and compare with a plan's, which the next draft overwrites.
func (r *Recorder) draft(kind ir.Kind, name string, inputs []*eager.Tensor) *ir.Node {
	s := r.segment
	s.operands = s.operands[:0]
	for _, x := range inputs {
		s.operands = append(s.operands, r.valueOf(name, x))
	}
	s.draft = ir.Node{Kind: kind, Label: name, Inputs: s.operands}
	return &s.draft
}

func (r *Recorder) valueOf(op string, x *eager.Tensor) ir.Value {
	s := r.segment
	if x.Symbol() != nil {
		if x.PendingIndex() < r.flushed { // its segment failed
			panic(eager.NoValueError(op, x, false))
		}
		return s.symbols[x.PendingIndex()-r.flushed].value
	}
	value := x.Resolved()
	_, isLiteral := value.Literal()
	if !isLiteral {
		if n := s.known[value]; n != nil {
			return ir.Value{Node: n}
		}
	}
	s.output[0] = ir.OutputOf(value)
	s.parameter = ir.Node{Kind: ir.Parameter, Label: ir.InputOp, Outputs: s.output[:]}
	n := r.match(&s.parameter)
	if n == nil {
		s.parameter.Outputs = slices.Clone(s.output[:])
		n = r.add(&s.parameter)
	}
	if !isLiteral {
		s.known[value] = n
	}
	value.Retain()
	s.inputs = append(s.inputs, input{value, r.arguments[x] || value != x && x.MadeBy(r)})
	return ir.Value{Node: n}
}

func (r *Recorder) symbol(v ir.Value, layout backend.View, isVariable bool) *eager.Tensor {
	s := r.segment
	t := eager.NewPending(v.Output().Device, layout, r, r.flushed+len(s.symbols))
	if isVariable {
		t = t.AsVariable()
	}
	s.symbols = append(s.symbols, symbol{t, v})
	return t
}

// node appends a node that is like the draft, which is complete.
func (r *Recorder) node(draft *ir.Node) *ir.Node {
	if n := r.match(draft); n != nil {
		return n
	}
	return r.add(draft)
}

// match appends and returns the node of a plan that goes on as the draft does, or returns nil.
func (r *Recorder) match(draft *ir.Node) *ir.Node {
	if r.missed.Load() {
		return nil
	}
	s, at := r.segment, len(r.segment.nodes)
	if at >= len(s.candidate) || !sameNode(s.candidate[at], draft) {
		candidate := r.cache.continuation(s.nodes, draft)
		if candidate == nil {
			r.miss(draft)
			return nil
		}
		s.candidate = candidate
	}
	s.nodes = s.candidate[: at+1 : at+1]
	return s.candidate[at]
}

// miss notes a cache miss: no plan goes on as the draft does.
func (r *Recorder) miss(draft *ir.Node) {
	s := r.segment
	s.firstMiss = len(s.nodes)
	r.missed.Store(true)
	if s.firstMiss < len(s.candidate) && slicesParameter(draft) && slicesParameter(s.candidate[s.firstMiss]) {
		r.cache.slicesVary.Store(true)
	}
}

func slicesParameter(n *ir.Node) bool { return n.Is("Slice") && n.Inputs[0].Node.Kind == ir.Parameter }

func (r *Recorder) add(draft *ir.Node) *ir.Node {
	s, n, charge := r.segment, *draft, profile.CurrentCharge()
	n.ID, n.Inputs, n.Position, n.Backward = len(s.nodes), slices.Clone(n.Inputs), charge.Position, charge.Backward
	s.nodes = append(s.nodes, &n)
	return &n
}

// sameNode reports whether a node does what a draft does, given that the nodes before them are the same.
func sameNode(n, draft *ir.Node) bool {
	if n.Kind != draft.Kind || !slices.Equal(n.Inputs, draft.Inputs) {
		return false
	}
	switch n.Kind {
	case ir.Primitive:
		return n.Device == draft.Device && n.KeepsOverwritten == draft.KeepsOverwritten && sameOp(n.Op, draft.Op)
	case ir.Parameter:
		return sameParameter(n.Outputs[0], draft.Outputs[0])
	}
	return n.Label == draft.Label && (n.Active == nil) == (draft.Active == nil) && slices.Equal(n.Functions, draft.Functions)
}

func sameParameter(a, b ir.Output) bool { return a.Equal(b) && a.IsVariable == b.IsVariable }

func sameOp(a, b backend.Op) bool {
	def := a.Def()
	if def != b.Def() {
		return false
	}
	if def.Elementwise() != 0 {
		return a.DType() == b.DType()
	}
	for _, attr := range def.Attrs {
		if !sameAttr(a.Attr(attr.Name), b.Attr(attr.Name)) {
			return false
		}
	}
	return true
}

func sameAttr(a, b any) bool {
	switch a := a.(type) {
	case []int:
		return slices.Equal(a, b.([]int))
	case float64:
		return sameBits(a, b.(float64))
	case []float64:
		return slices.EqualFunc(a, b.([]float64), sameBits)
	case backend.Program:
		return reflect.DeepEqual(a, b)
	}
	return a == b
}

func sameBits(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }
