package lazy

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/trainstep"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/exec"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// A plan is a segment's nodes, optimised. It does not change.
type plan struct {
	nodes []*ir.Node
	// wanted has the indices of the symbols that were asked for, and computed those of all that the plan gives.
	wanted, computed []int
	// provisional is set if it computes all that Go code has seen. It is replaced if it is needed again.
	provisional bool
	// fixed has, for each of the segment's inputs, the constant or variable that the plan was
	// optimised for, or nil if the plan takes it as an argument. An input is fixed until it first differs.
	fixed []*eager.Tensor
	// written lists the nodes of the variables that the plan may write, which are parameters or have a Tensor.
	written []*ir.Node
	runner  *exec.Runner
	valid   func() bool
}

// newPlan optimises a segment. If it replaces an older plan, it fixes only what that one did.
func newPlan(planner Planner, s *segment, wanted, computed []int, older *plan) *plan {
	p := &plan{nodes: s.nodes, wanted: wanted, computed: computed, fixed: make([]*eager.Tensor, len(s.inputs))}
	for i, in := range s.inputs {
		if older == nil && !in.varies || older != nil && same(older.fixed[i], in.tensor) {
			p.fixed[i] = in.tensor
			in.tensor.Retain() // for good, since another goroutine may still run a plan that is dropped
		}
	}
	results := make([]ir.Value, len(computed))
	for i, index := range computed {
		results[i] = s.symbols[index].value
	}
	g := p.graph(results)
	p.written = writtenBy(g)
	p.runner, p.valid = planner(g)
	return p
}

// same reports whether a fixed input, which may be nil, is the same tensor or the same number as another.
func same(fixed, x *eager.Tensor) bool {
	if fixed == x || fixed == nil {
		return fixed == x
	}
	a, isLiteral := fixed.Literal()
	b, isLiteralToo := x.Literal()
	return isLiteral && isLiteralToo && a == b
}

func (p *plan) computes(last *ir.Node, wanted []int) bool {
	return p.nodes[len(p.nodes)-1] == last && slices.Equal(p.wanted, wanted)
}

func (p *plan) fits(inputs []input) bool {
	for i, fixed := range p.fixed {
		if fixed != nil && !same(fixed, inputs[i].tensor) {
			return false
		}
	}
	return true
}

func (p *plan) run(s *segment, step *trainstep.Step) (results []*eager.Tensor) {
	var arguments []*eager.Tensor
	for i, in := range s.inputs {
		if p.fixed[i] == nil {
			arguments = append(arguments, in.tensor)
		}
	}
	written := make([]*eager.Tensor, len(p.written))
	for i, n := range p.written {
		if written[i] = n.Tensor; n.Kind == ir.Parameter {
			written[i] = arguments[n.ID]
		}
	}
	step.Run(written, func() { results = p.runner.Run(arguments, s.effects...) })
	return results
}

func writtenBy(g *ir.Graph) (variables []*ir.Node) {
	for _, n := range g.Nodes {
		inputs := n.Written()
		if n.Kind == ir.Control && n.Stateful() {
			inputs = n.Inputs
			for _, function := range n.Functions {
				variables = append(variables, slices.DeleteFunc(writtenBy(function), func(n *ir.Node) bool { return n.Tensor == nil })...)
			}
		}
		for _, v := range inputs {
			if v.Output().IsVariable && (v.Node.Kind == ir.Parameter || v.Node.Kind == ir.Variable) {
				variables = append(variables, v.Node)
			}
		}
	}
	return variables
}

// graph returns the plan's nodes as a graph, with the fixed inputs as constants and the inlined
// graphs written out. The parameters come first, so that their IDs are their places among the
// arguments, and so that none stands within a row of updates.
func (p *plan) graph(results []ir.Value) *ir.Graph {
	g, copies := ir.NewFunction(""), make([][]ir.Value, len(p.nodes))
	var constants []*ir.Node
	fixed := p.fixed
	for _, n := range p.nodes {
		if n.Kind != ir.Parameter {
			continue
		}
		var copied *ir.Node
		if fixed[0] == nil {
			copied = g.AddParameter(n.Outputs[0])
		} else {
			copied = ir.NodeFor(fixed[0])
			constants = append(constants, copied)
		}
		fixed, copies[n.ID] = fixed[1:], []ir.Value{{Node: copied}}
	}
	for _, n := range constants {
		g.Add(n)
	}
	for _, v := range appendCopies(g, p.nodes, results, copies) {
		if v.Node.Kind == ir.NewVariable { // a later segment gets a new variable with its value
			v.Node = g.Add(&ir.Node{Kind: ir.Primitive, Op: backend.NewOp("ReadVariable"), Inputs: []ir.Value{v}, Outputs: v.Node.Outputs})
		}
		g.Results = append(g.Results, v)
	}
	return g
}

// appendCopies adds to g all the nodes but the parameters, and returns what stands for the results.
// copies holds what stands for each node's outputs, and begins with the parameters'.
func appendCopies(g *ir.Graph, nodes []*ir.Node, results []ir.Value, copies [][]ir.Value) []ir.Value {
	moved := func(values []ir.Value) []ir.Value {
		list := make([]ir.Value, len(values))
		for i, v := range values {
			list[i] = copies[v.Node.ID][v.Index]
		}
		return list
	}
	for _, n := range nodes {
		switch n.Kind {
		case ir.Parameter:
		case ir.Call:
			inner := n.Functions[0]
			innerCopies := make([][]ir.Value, len(inner.Nodes))
			for i, v := range moved(n.Inputs) {
				innerCopies[inner.Parameters[i].ID] = []ir.Value{v}
			}
			copies[n.ID] = appendCopies(g, inner.Nodes, inner.Results, innerCopies)
		default:
			copied := *n
			copied.Inputs = moved(n.Inputs)
			copies[n.ID] = g.Add(&copied).Values()
		}
	}
	return moved(results)
}
