// Package partition prepares an optimised graph for devices in other processes.
//
// Placing gives each op its device, and each edge between two devices a Transfer,
// which workers carry out as a send and a receive. Splitting then gathers each
// remote device's ops into parts. A worker is given a part once, and from then on
// runs it at one short command.
package partition

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// Spans reports whether a graph has values on a remote device, and also on another.
func Spans(g *ir.Graph) bool {
	devices, remote := map[*devices.Device]bool{}, false
	for _, n := range g.Nodes {
		for _, output := range n.Outputs {
			if !n.IsLiteral() {
				devices[output.Device], remote = true, remote || output.Device.IsRemote()
			}
		}
	}
	return remote && len(devices) > 1
}

// launches reports whether a node is an op that its device runs by a kernel of its own, and that changes nothing.
func launches(n *ir.Node) bool {
	if n.Kind != ir.Primitive || n.HasEffects() || len(n.Outputs) == 0 || n.Op.Def().View != nil {
		return false
	}
	in := make([]backend.Spec, len(n.Inputs))
	for i, v := range n.Inputs {
		in[i] = v.Spec().Known()
	}
	device := n.Outputs[0].Device
	return !device.IsParallel() && device.Supports(n.Op, in)
}

// Place returns a copy of a graph in which a value goes to or from a remote device
// once, however many ops need it there.
func Place(g *ir.Graph) *ir.Graph {
	type edge struct {
		value ir.Value
		to    *devices.Device
	}
	g = g.Clone()
	nodes, sent := g.Nodes, map[edge]ir.Value{}
	g.Nodes = nil
	for _, n := range nodes {
		if n.Is("Transfer") {
			sent[edge{n.Inputs[0], n.Outputs[0].Device}] = ir.Value{Node: n}
		}
		if launches(n) {
			to := n.Outputs[0].Device
			for i, v := range slices.Clone(n.Inputs) {
				from := v.Output().Device
				if from == to || v.Node.IsLiteral() || !from.IsRemote() && !to.IsRemote() {
					continue
				}
				if sent[edge{v, to}].Node == nil {
					sent[edge{v, to}] = ir.Value{Node: g.Add(&ir.Node{
						Kind: ir.Primitive, Op: backend.NewOp("Transfer", to.Name()), Inputs: []ir.Value{v},
						Outputs: []ir.Output{{Spec: v.Output().Spec, Device: to}}, Position: n.Position, Backward: n.Backward,
					})}
				}
				n.Inputs[i], n.Device = sent[edge{v, to}], to
			}
		}
		g.Add(n)
	}
	return g
}
