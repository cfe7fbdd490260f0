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

// fuse replaces each chain by one Fused op, which makes one pass over memory. A chain
// that follows a matrix product becomes its epilogue, and then makes no pass of its own.
func fuse(g *ir.Graph) {
	shared := new(chain)
	users := make([]*chain, len(g.Nodes)) // the one chain that uses each node, or else shared
	uses := make([]int, len(g.Nodes))
	for _, v := range g.Results {
		users[v.Node.ID] = shared
		uses[v.Node.ID]++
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
			uses[v.Node.ID]++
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
		var product []*ir.Node
		if !small {
			product = c.product(users, uses)
		}
		if len(c.nodes) >= leastSmallSteps || len(c.nodes) > 1 && !small || product != nil {
			for _, n := range slices.Concat(c.nodes[1:], product) {
				kept[n.ID] = false
			}
			c.merge(product)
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

// product returns a MatMul whose result only the chain uses, after any reshape of that, or else nil.
// It takes only the CPU's, since elsewhere a library multiplies, and the chain is a kernel anyway.
func (c *chain) product(users []*chain, uses []int) []*ir.Node {
	last := c.nodes[0].Outputs[0]
	if !last.Device.IsCPU() || last.DType != backend.Float32 && last.DType != backend.Float64 {
		return nil
	}
	for _, n := range c.nodes {
		for _, v := range n.Inputs {
			if users[v.Node.ID] != c || !v.Output().Equal(last) {
				continue
			}
			if v.Node.Is("MatMul") {
				return []*ir.Node{v.Node}
			}
			if v.Node.Is("Reshape") && v.Node.Inputs[0].Node.Is("MatMul") && uses[v.Node.Inputs[0].Node.ID] == 1 {
				return []*ir.Node{v.Node, v.Node.Inputs[0].Node}
			}
		}
	}
	return nil
}

// merge makes the chain's last node compute all of it, and the product if there is one.
func (c *chain) merge(product []*ir.Node) {
	last := c.nodes[0]
	slices.Reverse(c.nodes)
	var inputs []ir.Value
	if product != nil {
		inputs = []ir.Value{{Node: product[0]}}
	}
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
	if product != nil {
		last.Op = backend.NewOp("FusedMatMul", program, []int(last.Outputs[0].Shape))
		last.Inputs = slices.Concat(product[len(product)-1].Inputs, inputs[1:])
	}
}
