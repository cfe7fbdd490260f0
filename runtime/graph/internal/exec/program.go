// Package exec is the executor of graphs. A [Program] is a list of steps over numbered slots, and runs in one of two modes:
//
//   - Through dispatch, each step is an ordinary op, which tapes and traces see. Any graph can
//     run so. That is fn.Call and Graph.Run.
//   - Directly, each step goes straight to its device, and each value is freed after its last
//     use. The graph must be concrete. That is the plan of a compiled function.
package exec

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// An Optimizer returns a faster form of a concrete function, which it leaves as it is.
type Optimizer func(*ir.Graph) *ir.Graph

// A Program is a graph that is ready to run, from any number of goroutines.
type Program struct {
	initial  []*eager.Tensor // the slots: first those of the parameters, and with the constants and variables in place
	results  []int
	steps    []step
	widest   int // the most operands of a step
	optimize Optimizer
}

type step struct {
	*ir.Node
	in, free []int
	out      int // the slot of the first output
	// together counts the steps from this one that no interrupt may split.
	together int
	// A direct run keeps here what it has made of the node's functions.
	branches *[2]atomic.Pointer[Program]
	callee   *Runner // of a Call, which NewRunner sets
}

// NewProgram prepares a function to run. A direct run gives optimize, unless it is nil, the functions of each Cond and While.
func NewProgram(f *ir.Graph, optimize Optimizer) *Program {
	p := newProgram(f, f.Nodes, ir.Values(f.Parameters), f.Results)
	p.optimize = optimize
	return p
}

// newProgram prepares some of a graph's nodes. Any values may be the parameters, and are then not computed.
func newProgram(g *ir.Graph, nodes []*ir.Node, parameters, results []ir.Value) *Program {
	const never = -1
	p, first, given := &Program{steps: make([]step, 0, len(nodes))}, make([]int, len(g.Nodes)), map[ir.Value]int{}
	var lastUse []int // by slot: the step after which it is freed
	addSlot := func(initial *eager.Tensor, last int) {
		p.initial, lastUse = append(p.initial, initial), append(lastUse, last)
	}
	// use returns the slots of values that the next step takes.
	use := func(values []ir.Value) []int {
		slots := make([]int, len(values))
		for i, v := range values {
			slot, isGiven := given[v]
			if !isGiven {
				slot = first[v.Node.ID] + v.Index
			}
			if slots[i] = slot; lastUse[slot] != never {
				lastUse[slot] = len(p.steps)
			}
		}
		return slots
	}
	for i, v := range parameters {
		given[v] = i
		addSlot(nil, never)
	}
	for _, n := range nodes {
		switch first[n.ID] = len(p.initial); {
		case n.Kind == ir.Parameter:
		case n.Tensor != nil:
			addSlot(n.Tensor, never)
		default:
			s := step{Node: n, in: use(n.Operands()), out: first[n.ID]}
			if n.Kind == ir.Control {
				s.branches = new([2]atomic.Pointer[Program])
			}
			for range n.Outputs {
				addSlot(nil, len(p.steps))
			}
			p.steps, p.widest = append(p.steps, s), max(p.widest, len(s.in))
		}
	}
	// A last step, with no node, frees the results once they have been given new holders.
	p.results = use(results)
	p.steps = append(p.steps, step{})
	for slot, last := range lastUse {
		if last != never {
			p.steps[last].free = append(p.steps[last].free, slot)
		}
	}
	for i := len(p.steps) - 2; i >= 0; i-- {
		// An optimiser's update is a row of such steps, and is all or nothing.
		if s, next := &p.steps[i], p.steps[i+1].together; onlyUpdates(s.Node) || next > 0 && s.Is("ReadVariable") {
			s.together = next + 1
		}
	}
	return p
}

// onlyUpdates reports whether a node does no more than an optimiser's update does.
func onlyUpdates(n *ir.Node) bool {
	computes := func(f *ir.Graph) bool {
		return slices.ContainsFunc(f.Nodes, func(n *ir.Node) bool {
			return n.Kind != ir.Parameter && n.Tensor == nil && !n.Is("ReadVariable") && !onlyUpdates(n)
		})
	}
	return len(n.Outputs) == 0 && n.Kind != ir.Call && !slices.ContainsFunc(n.Functions, computes)
}

// A run is the state of one call of a program.
type run struct {
	slots, operands []*eager.Tensor
	dispatches      bool
	lengths         ir.Lengths

	// The rest is for a direct run.
	optimize Optimizer
	effects  []func([]*eager.Tensor)
	running  *ir.Node // the primitive under way
}

func (p *Program) start(arguments []*eager.Tensor) run {
	memory := make([]*eager.Tensor, len(p.initial)+p.widest)
	r := run{slots: memory[:len(p.initial)], operands: memory[len(p.initial):], optimize: p.optimize}
	copy(r.slots, p.initial)
	copy(r.slots, arguments)
	return r
}

// finish runs all the steps, and returns the results.
func (p *Program) finish(r *run) []*eager.Tensor {
	steps := p.steps
	for len(steps) > 1 {
		count := 1
		if steps[0].together <= 1 || r.dispatches {
			r.do(&steps[0])
		} else {
			count = steps[0].together
			scope.Atomically(func() {
				for i := range count {
					r.do(&steps[i])
				}
			})
		}
		steps = steps[count:]
	}
	results := make([]*eager.Tensor, len(p.results))
	for i, slot := range p.results {
		if results[i] = r.slots[slot]; !r.dispatches {
			results[i] = results[i].Alias()
		}
	}
	r.free(&steps[0])
	return results
}

func (r *run) do(s *step) {
	operands, outputs := r.operands[:len(s.in)], r.slots[s.out:s.out+len(s.Outputs)]
	for i, slot := range s.in {
		operands[i] = r.slots[slot]
	}
	if r.dispatches {
		copy(outputs, s.dispatch(slices.Clone(operands), r.lengths)) // a tape may keep the list
	} else {
		r.direct(s, operands, outputs)
	}
	r.free(s)
}

func (r *run) free(s *step) {
	for _, slot := range s.free {
		if !r.dispatches { // else a handler may have shown it to the user, and it is left to the collector
			r.slots[slot].Release()
		}
		r.slots[slot] = nil
	}
}
