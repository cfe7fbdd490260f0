package partition

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// Split returns a graph that does what a placed one does, with a Call node for each part.
//
// A part holds only ops that change nothing, so it can wait until one of its values
// is needed. All that reads or writes state stays outside, in its order. A device
// has several parts if it needs, between them, what another device makes of its values.
func Split(g *ir.Graph) *ir.Graph {
	s := &splitter{outer: newCopy(), partOf: map[*ir.Node]*part{}, uses: map[ir.Value]int{}}
	for _, n := range g.Nodes {
		if !isView(n) {
			s.count(n.Inputs, 1)
		}
	}
	s.count(g.Results, 1)
	for _, n := range g.Nodes {
		switch {
		case isView(n):
		case belongsInPart(n):
			s.join(n)
		default:
			s.prepare(g.Nodes[n.ID:])
			s.outer.add(n, s.valueOf)
		}
	}
	s.closeAll()
	for _, n := range g.Parameters {
		s.outer.Parameters = append(s.outer.Parameters, s.outer.nodes[n])
	}
	for _, v := range g.Results {
		s.outer.Results = append(s.outer.Results, s.valueOf(v))
	}
	return s.outer.Graph
}

// isView reports whether a node is a view on a remote device. It is made again
// wherever it is needed, since what enters or leaves a part is dense.
func isView(n *ir.Node) bool {
	return n.Kind == ir.Primitive && n.Op.Def().View != nil && n.Outputs[0].Device.IsRemote()
}

// base returns the value that v is a view of, or else v.
func base(v ir.Value) ir.Value {
	for isView(v.Node) {
		v = v.Node.Inputs[0]
	}
	return v
}

func belongsInPart(n *ir.Node) bool {
	return launches(n) && n.Outputs[0].Device.IsRemote() && !slices.ContainsFunc(n.Inputs, func(v ir.Value) bool {
		return v.Output().DType == backend.String || v.Output().Device != n.Outputs[0].Device && !v.Node.IsLiteral()
	})
}

// A graphCopy is a graph that is being built from the nodes of another.
type graphCopy struct {
	*ir.Graph
	nodes map[*ir.Node]*ir.Node
	// given holds the values that come from elsewhere: a part's arguments, or the results of parts.
	given map[ir.Value]ir.Value
}

func newCopy() *graphCopy {
	return &graphCopy{ir.NewFunction(""), map[*ir.Node]*ir.Node{}, map[ir.Value]ir.Value{}}
}

func (c *graphCopy) find(v ir.Value) (ir.Value, bool) {
	if n := c.nodes[v.Node]; n != nil {
		return ir.Value{Node: n, Index: v.Index}, true
	}
	given, ok := c.given[v]
	return given, ok
}

func (c *graphCopy) add(n *ir.Node, valueOf func(ir.Value) ir.Value) ir.Value {
	copied := *n
	copied.Inputs = make([]ir.Value, len(n.Inputs))
	for i, v := range n.Inputs {
		copied.Inputs[i] = valueOf(v)
	}
	c.nodes[n] = c.Add(&copied)
	return ir.Value{Node: &copied}
}

type part struct {
	device  *devices.Device
	members []*ir.Node
}

type splitter struct {
	outer  *graphCopy
	open   []*part
	partOf map[*ir.Node]*part
	// uses counts a value's users, but for those in its own part.
	uses map[ir.Value]int
}

func (s *splitter) count(values []ir.Value, by int) {
	for _, v := range values {
		s.uses[base(v)] += by
	}
}

func (s *splitter) join(n *ir.Node) {
	i := slices.IndexFunc(s.open, func(p *part) bool { return p.device == n.Outputs[0].Device })
	if i < 0 {
		i, s.open = len(s.open), append(s.open, &part{device: n.Outputs[0].Device})
	}
	p := s.open[i]
	p.members, s.partOf[n] = append(p.members, n), p
	for j, v := range n.Inputs {
		if s.partOf[base(v).Node] == p {
			s.count(n.Inputs[j:j+1], -1)
		}
	}
}

// prepare closes the open parts if the first of the nodes must not overtake them: an
// update, which an earlier op's failure must stop, or whatever keeps the host waiting.
func (s *splitter) prepare(nodes []*ir.Node) {
	n := nodes[0]
	switch {
	case n.Kind == ir.Control, n.Is("Transfer") && !n.Outputs[0].Device.IsRemote():
		s.closeAll()
	case n.HasEffects() && (len(n.Outputs) == 0 || len(n.Inputs) > 1): // not a random draw
		s.closeAll()
		// A row of updates is all or nothing only if no view comes between them.
		for _, next := range nodes {
			if len(next.Outputs) > 0 && next.Tensor == nil && !next.Is("ReadVariable") {
				break
			}
			for _, v := range next.Inputs {
				if v.Node.ID < n.ID {
					s.valueOf(v)
				}
			}
		}
	}
}

// valueOf returns a value in the outer graph, and has it computed if it is not yet.
func (s *splitter) valueOf(v ir.Value) ir.Value {
	if found, ok := s.outer.find(v); ok {
		return found
	}
	if isView(v.Node) {
		return s.outer.add(v.Node, s.valueOf)
	}
	s.close(s.partOf[v.Node])
	return s.outer.given[v]
}

func (s *splitter) closeAll() {
	for len(s.open) > 0 {
		s.close(s.open[0])
	}
}

// close adds a part to the outer graph.
func (s *splitter) close(p *part) {
	s.open = slices.DeleteFunc(s.open, func(other *part) bool { return other == p })
	inner, call := newCopy(), &ir.Node{Kind: ir.Call, Label: "Part", Position: p.members[0].Position}
	var innerValue func(ir.Value) ir.Value
	innerValue = func(v ir.Value) ir.Value {
		if found, ok := inner.find(v); ok {
			return found
		}
		if device := v.Output().Device; isView(v.Node) || v.Node.Kind == ir.Constant && (device == p.device || device == devices.Host) {
			return inner.add(v.Node, innerValue)
		}
		// A literal of another device is as good as one of this.
		parameter := inner.AddParameter(ir.Output{Spec: v.Spec(), Device: p.device})
		inner.given[v], call.Inputs = ir.Value{Node: parameter}, append(call.Inputs, s.valueOf(v))
		return inner.given[v]
	}
	for _, n := range p.members {
		copied := inner.add(n, innerValue).Node
		copied.Device = p.device
		for i, output := range n.Outputs {
			if v := (ir.Value{Node: n, Index: i}); s.uses[v] > 0 {
				s.outer.given[v] = ir.Value{Node: call, Index: len(call.Outputs)}
				inner.Results, call.Outputs = append(inner.Results, ir.Value{Node: copied, Index: i}), append(call.Outputs, output)
			}
		}
	}
	call.Functions = []*ir.Graph{inner.Graph}
	s.outer.Add(call)
}
