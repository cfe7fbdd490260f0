package graph

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// AddFunction puts a function in the graph's library, where its name is then an op. Adding it again does nothing.
func (g *Graph) AddFunction(f *Function) error {
	switch {
	case f == nil || f.name == "":
		return status.Errorf(status.InvalidArgument, "AddFunction", "the function is nil, or has no name")
	case f.name == inputOp || f.name == constantOp || nestedAttrs[f.name] != nil || backend.Lookup(f.name) != nil || cmp.Or(g.functions[f.name], f) != f:
		return status.Errorf(status.InvalidArgument, "AddFunction", "there is already an op or another function named %q", f.name)
	case g.functions == nil:
		g.functions = map[string]*Function{}
	}
	g.functions[f.name] = f
	return nil
}

// RemoveFunction takes a function that no node calls out of the library.
func (g *Graph) RemoveFunction(name string) error {
	if g.functions[name] == nil || slices.ContainsFunc(g.nodes, func(n *Node) bool { return n.def.Op == name }) {
		return status.Errorf(status.InvalidArgument, "RemoveFunction", "there is no function %q, or a node calls it", name)
	}
	delete(g.functions, name)
	return nil
}

// Functions returns the library, by name.
func (g *Graph) Functions() map[string]*Function { return maps.Clone(g.functions) }
