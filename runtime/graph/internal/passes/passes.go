// Package passes is the optimiser: dead code elimination, constant folding, common subexpression
// elimination, algebraic simplification and fusion. No pass changes a value that a graph computes.
// Each pass takes time in proportion to the size of the graph.
package passes

import (
	"encoding/binary"
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// Names lists the passes.
var Names = []string{"prune", "fold", "merge", "simplify", "fuse"}

// Optimize returns an optimised copy of a graph, without the passes that are named.
func Optimize(g *ir.Graph, disabled ...string) *ir.Graph {
	on := func(name string) bool { return !slices.Contains(disabled, name) }
	g = g.Clone()
	if on("prune") {
		prune(g) // so that nothing dead is folded
	}
	rewrite(g, on("simplify"), on("fold"), on("merge"))
	if on("fuse") {
		readNarrowWeights(g)
	}
	if on("prune") {
		prune(g)
	}
	if on("simplify") && slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Is("MaxPool") }) {
		poolFirst(g)
	}
	if on("fuse") {
		fuse(g)
	}
	return g
}

// prune drops the nodes that neither a result nor an effect depends on.
func prune(g *ir.Graph) {
	live := make([]bool, len(g.Nodes))
	for _, v := range g.Results {
		live[v.Node.ID] = true
	}
	for id := len(g.Nodes) - 1; id >= 0; id-- {
		n := g.Nodes[id]
		if live[id] = live[id] || n.Kind == ir.Parameter || n.HasEffects(); live[id] {
			for _, v := range n.Inputs {
				live[v.Node.ID] = true
			}
		}
	}
	g.Keep(live)
}

// rewrite folds constants, applies the algebraic rules and merges common
// subexpressions. It does so in one walk, so that each prepares for the others.
func rewrite(g *ir.Graph, simplifies, folds, merges bool) {
	replaced := make([]ir.Value, len(g.Nodes)) // only nodes with one output are
	redirect := func(values []ir.Value) {
		for i, v := range values {
			if other := replaced[v.Node.ID]; other.Node != nil {
				values[i] = other
			}
		}
	}
	seen, effects := make(map[expression]*ir.Node, len(g.Nodes)), 0
	for _, n := range g.Nodes {
		redirect(n.Inputs)
		if n.HasEffects() {
			effects++
			continue
		}
		// IdentityN stays, or what Recompute runs twice to save memory would be merged.
		if n.Kind == ir.Primitive && len(n.Outputs) == 1 && !n.Is("IdentityN") {
			if simplifies {
				if v, ok := simplify(n); ok {
					replaced[n.ID] = v
					continue
				}
			}
			if folds {
				fold(n)
			}
		}
		if key, ok := expressionOf(n, effects); ok && merges {
			if earlier := seen[key]; earlier != nil {
				replaced[n.ID] = ir.Value{Node: earlier}
			} else {
				seen[key] = n
			}
		}
	}
	redirect(g.Results)
}

// An expression is equal for two nodes that give the same value.
type expression struct {
	def      *backend.Def
	device   *devices.Device
	dtype    backend.DType
	operands string
}

// expressionOf describes a node that comes after a number of nodes with effects.
func expressionOf(n *ir.Node, effects int) (e expression, ok bool) {
	if len(n.Outputs) != 1 {
		return e, false
	}
	e.device, e.dtype = n.Outputs[0].Device, n.Outputs[0].DType
	text := make([]byte, 0, 64)
	switch {
	case n.Kind == ir.Constant:
		bits, isLiteral := n.Tensor.Literal()
		e.operands = string(binary.AppendUvarint(binary.AppendUvarint(text, bits[0]), bits[1]))
		return e, isLiteral
	case n.Kind != ir.Primitive || n.Is("IdentityN"):
		return e, false
	case n.Is("ReadVariable"):
		text = binary.AppendUvarint(text, uint64(effects))
	}
	text = binary.AppendUvarint(text, uint64(len(n.Inputs)))
	for _, v := range n.Inputs {
		text = binary.AppendUvarint(binary.AppendUvarint(text, uint64(v.Node.ID)), uint64(v.Index))
	}
	if e.def = n.Op.Def(); e.def.Elementwise() != 0 {
		text = append(text, byte(n.Op.DType()))
	} else {
		text = append(text, n.Op.String()...)
	}
	e.operands = string(text)
	return e, true
}

// foldLimit is the most elements of a constant that folding makes, since the graph holds it for good.
const foldLimit = 1 << 14

// fold turns a node whose inputs are all constants into a constant.
func fold(n *ir.Node) {
	if n.Outputs[0].Shape.Size() > foldLimit {
		return
	}
	var inputs []*eager.Tensor
	for _, v := range n.Inputs {
		// Memory that is shared with other code can change under a constant.
		if v.Node.Kind != ir.Constant || v.Node.Tensor.IsForeign() {
			return
		}
		inputs = append(inputs, v.Node.Tensor)
	}
	var output [1]*eager.Tensor
	// A node that fails is left to fail when it runs.
	if raw.Try(func() { eager.Replay(n.Op, n.Device, false, inputs, output[:]) }) == nil {
		*n = ir.Node{ID: n.ID, Kind: ir.Constant, Label: ir.ConstantOp, Tensor: output[0], Outputs: n.Outputs}
	}
}
