package passes

import (
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

const (
	// A chain's tiles must fit the cache, and all its inputs are held until it runs.
	mostSteps, mostInputs = 24, 12
	// On the CPU, single ops of up to smallSize elements take a shortcut that
	// beats a chain of fewer than leastSmallSteps.
	smallSize, leastSmallSteps = 2048, 6
)

// A chain is elementwise nodes whose values only the chain itself uses, but for the last.
type chain struct {
	nodes  []*ir.Node // from the last back
	inputs int        // at most this many
}

// fuse replaces each chain by one Fused op, which makes one pass over memory.
func fuse(g *ir.Graph) {
	shared := new(chain)
	users := make([]*chain, len(g.Nodes)) // the one chain that uses each node, or else shared
	for _, v := range g.Results {
		users[v.Node.ID] = shared
	}
	var chains []*chain
	for _, n := range slices.Backward(g.Nodes) {
		c := shared
		if fusible(n) {
			if c = users[n.ID]; c == nil || c == shared || !c.admits(n) {
				c = &chain{inputs: 1}
				chains = append(chains, c)
			}
			c.nodes, c.inputs = append(c.nodes, n), c.inputs+tensorInputs(n)-1
		}
		for _, v := range n.Inputs {
			if user := &users[v.Node.ID]; *user == nil || *user == c {
				*user = c
			} else {
				*user = shared
			}
		}
	}
	kept := slices.Repeat([]bool{true}, len(g.Nodes))
	for _, c := range chains {
		output := c.nodes[0].Outputs[0]
		small := output.Device.IsCPU() && output.Shape.Size() <= smallSize
		if len(c.nodes) >= leastSmallSteps || len(c.nodes) > 1 && !small {
			for _, n := range c.nodes[1:] {
				kept[n.ID] = false
			}
			c.merge()
		}
	}
	g.Keep(kept)
}

func fusible(n *ir.Node) bool {
	return n.Kind == ir.Primitive && n.Op.Def().Elementwise() != 0 && n.Op.DType() != backend.String
}

// tensorInputs counts the inputs that are not scalar constants.
func tensorInputs(n *ir.Node) (count int) {
	for _, v := range n.Inputs {
		if v.Node.Kind != ir.Constant || len(v.Output().Shape) > 0 {
			count++
		}
	}
	return count
}

// admits refuses a node that the chain broadcasts, since it would be computed many times.
func (c *chain) admits(n *ir.Node) bool {
	last, own := c.nodes[0].Outputs[0], n.Outputs[0]
	return own.Device == last.Device && own.Shape.Size() == last.Shape.Size() &&
		len(c.nodes) < mostSteps && c.inputs+tensorInputs(n)-1 <= mostInputs
}

// merge makes the chain's last node compute all of it.
func (c *chain) merge() {
	last := c.nodes[0]
	slices.Reverse(c.nodes)
	var inputs []ir.Value
	for _, n := range c.nodes {
		for _, v := range n.Inputs {
			if !slices.Contains(c.nodes, v.Node) && !slices.Contains(inputs, v) {
				inputs = append(inputs, v)
			}
		}
	}
	program := backend.Program{Inputs: len(inputs)}
	for _, n := range c.nodes {
		step := backend.Step{Op: n.Op.Name(), DType: n.Op.DType()}
		for _, v := range n.Inputs {
			arg := slices.Index(inputs, v)
			if arg < 0 {
				arg = len(inputs) + slices.Index(c.nodes, v.Node)
			}
			step.Args = append(step.Args, arg)
		}
		program.Steps = append(program.Steps, step)
	}
	last.Op, last.Inputs, last.Device = backend.NewOp("Fused", program), inputs, last.Outputs[0].Device
}
