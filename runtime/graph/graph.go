package graph

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
)

// A Graph is named nodes in the order that they were added, which is the order that they run
// in, and a library of functions. The zero Graph is empty. Several goroutines may run one
// while none changes it.
type Graph struct {
	nodes     []*Node
	byName    map[string]*Node
	suffixes  map[string]int // the next one to try for each name
	functions map[string]*Function
	// These say of a function's body whether a node is stateful, whether one is from
	// AddGradients, and how deep functions nest in it.
	stateful, differentiates bool
	nesting                  int
}

// Add checks a node, infers the specs of its outputs and appends it. After an error the graph is as it was.
func (g *Graph) Add(def NodeDef) (n *Node, err error) {
	defer status.Catch(&err)
	return g.add(def), nil
}

func (g *Graph) add(def NodeDef) *Node {
	const op = "Add"
	if g.byName[def.Name] != nil {
		failf(op, "there is already a node named %q", def.Name)
	}
	n := &Node{graph: g, id: len(g.nodes), def: def.clone()}
	g.needOutputs(op, def.Inputs)
	g.needNodes(op, def.After)
	if other := def.ColocateWith; other != nil {
		g.needOutputs(op, []Output{{Node: other}})
		if def.Device != "" {
			failf(op, "node %q has both a device and a node to be colocated with", def.Name)
		}
	}
	n.resolve()
	for _, f := range n.functions {
		if f.body.nesting >= mostNesting {
			failf(def.Op, "functions are nested more than %d deep", mostNesting)
		}
		g.nesting = max(g.nesting, f.body.nesting+1)
		g.differentiates = g.differentiates || f.body.differentiates || def.Op == gradientOp
	}
	g.stateful = g.stateful || n.Stateful()
	if def.Name == "" {
		n.def.Name = g.freshName(def.Op)
	}
	if g.byName == nil {
		g.byName = map[string]*Node{}
	}
	g.nodes, g.byName[n.def.Name] = append(g.nodes, n), n
	return n
}

// freshName returns base, or else base with the first free suffix of _1, _2 and so on.
func (g *Graph) freshName(base string) string {
	if g.suffixes == nil {
		g.suffixes = map[string]int{}
	}
	name := base
	for g.byName[name] != nil {
		g.suffixes[base]++
		name = base + "_" + strconv.Itoa(g.suffixes[base])
	}
	return name
}

func (g *Graph) needNodes(op string, nodes []*Node) {
	for _, n := range nodes {
		if n == nil || n.graph != g || n.id >= len(g.nodes) || g.nodes[n.id] != n {
			failf(op, "a node is nil, or belongs to another graph")
		}
	}
}

func (g *Graph) needOutputs(op string, outputs []Output) {
	for _, o := range outputs {
		g.needNodes(op, []*Node{o.Node})
		if o.Index < 0 || o.Index >= len(o.Node.outputs) {
			panic(status.Errorf(status.OutOfRange, op, "node %q has %d outputs, so none with the index %d", o.Node.Name(), len(o.Node.outputs), o.Index))
		}
	}
}

// Node returns the named node, or nil.
func (g *Graph) Node(name string) *Node { return g.byName[name] }

// Nodes returns the nodes in order.
func (g *Graph) Nodes() []*Node { return slices.Clone(g.nodes) }

// Refine adds to what is known of an output, for the nodes that are added later.
// It is an error to contradict what was known.
func (g *Graph) Refine(o Output, spec Spec) (err error) {
	const op = "Refine"
	defer status.Catch(&err)
	g.needOutputs(op, []Output{o})
	merged, ok := o.Spec().merge(spec.checked(op))
	if !ok {
		failf(op, "%v is %v, which contradicts %v", o, o.Spec(), spec)
	}
	o.Node.outputs[o.Index] = merged
	return nil
}

// String returns the graph as debug text: a line for each node, and then the library.
func (g *Graph) String() string {
	var lines []string
	for _, n := range g.nodes {
		lines = append(lines, n.String())
	}
	for _, name := range slices.Sorted(maps.Keys(g.functions)) {
		lines = append(lines, g.functions[name].String())
	}
	return strings.Join(lines, "\n")
}
