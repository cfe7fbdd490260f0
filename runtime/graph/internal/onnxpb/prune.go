package onnxpb

import "slices"

// Prune drops the nodes that no output needs, in the graphs within g too. It marks the names that the rest use.
func (g *Graph) Prune(used map[string]bool) {
	for _, output := range g.Outputs {
		used[output.Name] = true
	}
	var kept []*Node
	for _, n := range slices.Backward(g.Nodes) {
		if !slices.ContainsFunc(n.Outputs, func(name string) bool { return name != "" && used[name] }) {
			continue
		}
		kept = append(kept, n)
		for _, name := range n.Inputs {
			used[name] = true
		}
		for _, attr := range n.Attrs {
			if inner, ok := attr.(*Graph); ok {
				inner.Prune(used)
			}
		}
	}
	slices.Reverse(kept)
	g.Nodes = kept
}
