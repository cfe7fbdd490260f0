package ir

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Def describes a node by the names of its op and attributes, as users and files do. See graph.NodeDef.
// Among its Attrs, a spec is a [Spec] and a function a *[Graph].
type Def struct {
	Name, Op string
	Inputs   []Value
	Attrs    map[string]any
	Constraints
}

// The ops of a Def that are not primitives, beside those of Control nodes.
const (
	InputOp    = "Input"
	ConstantOp = "Constant"
	CallOp     = "Call"
	LengthOp   = "OpenLength"
)

// The attributes that users can copy and cannot make.
const (
	OpaqueAttr   = "traced"   // the *Node itself, if it is opaque
	GradientAttr = "gradient" // the rule of a gradients.Custom
)

// Append checks a Def, infers its outputs and adds its node. If it panics, the graph is as it was.
func (g *Graph) Append(def Def) *Node {
	const op = "Add"
	if g.byName[def.Name] != nil {
		raw.Failf(op, "there is already a node named %q", def.Name)
	}
	g.NeedValues(op, def.Inputs)
	g.NeedNodes(op, def.After)
	if other := def.ColocateWith; other != nil {
		g.NeedValues(op, []Value{{Node: other}})
		if def.DeviceName != "" {
			raw.Failf(op, "node %q has both a device and a node to be colocated with", def.Name)
		}
	}
	n := g.resolve(def)
	n.Inputs, n.Constraints = slices.Clone(def.Inputs), def.Constraints
	n.After = slices.Clone(n.After)
	n.infer()
	g.name(g.Add(n), def.Name)
	return n
}

// resolve returns a node that does what the Def's op and attributes say.
func (g *Graph) resolve(def Def) *Node {
	opaque, _ := def.Attrs[OpaqueAttr].(*Node)
	switch function := g.Library[def.Op]; {
	case opaque != nil:
		n := *opaque
		n.Outputs = slices.Clone(n.Outputs)
		return &n
	case NestedAttrs[def.Op] != nil:
		return resolveNested(def)
	case def.Op == InputOp:
		spec := onlyAttr[Spec](def, "spec", "graph.Spec").Checked(InputOp)
		return &Node{Kind: Parameter, Label: InputOp, Outputs: []Output{{Spec: spec}}}
	case def.Op == ConstantOp:
		value := onlyAttr[*tensor.Tensor](def, "value", "*tensor.Tensor")
		spec := Spec{DType: value.DType(), Shape: value.Shape()}
		raw.Inner(value).Retain()
		n := NodeFor(raw.Inner(value))
		n.Outputs[0].Spec = spec
		return n
	case def.Op == LengthOp:
		return LengthNode(onlyAttr[int](def, "length", "int"))
	case function != nil:
		if len(def.Attrs) > 0 {
			raw.Failf(def.Op, "a function takes no attributes")
		}
		return &Node{Kind: Call, Label: def.Op, Functions: []*Graph{function}}
	}
	return resolvePrimitive(def)
}

func onlyAttr[V any](def Def, name, typeName string) V {
	value, ok := def.Attrs[name].(V)
	if !ok || len(def.Attrs) > 1 || len(def.Inputs) > 0 {
		raw.Failf(def.Op, "takes no inputs, and only the attribute %q, of type %s", name, typeName)
	}
	return value
}

func resolvePrimitive(def Def) *Node {
	n, defaults := &Node{Kind: Primitive}, backend.NewOp(def.Op)
	n.Gradient, _ = def.Attrs[GradientAttr].(*rules.Rule)
	for name := range def.Attrs {
		if defaults.Attr(name) == nil && (name != GradientAttr || n.Gradient == nil) {
			raw.Failf(def.Op, "has no attribute %q", name)
		}
	}
	var values []any
	for i, attr := range defaults.Def().Attrs {
		value, given := def.Attrs[attr.Name]
		if !given {
			value, n.defaulted = attr.Default, n.defaulted|1<<i
		}
		values = append(values, raw.CloneAttr(value))
	}
	n.Op = backend.NewOp(def.Op, values...)
	return n
}

// infer works out the node's outputs from its inputs, unless it holds them itself.
func (n *Node) infer() {
	var specs []Spec
	switch {
	case n.Kind == Call || n.Kind == Control:
		specs = n.inferNested(specsOf(n.Inputs))
	case n.Kind == Primitive && !n.IsOpaque():
		specs = infer(n.Op, specsOf(n.Inputs))
	default:
		return
	}
	n.Outputs = make([]Output, len(specs))
	for i, spec := range specs {
		n.Outputs[i].Spec = spec
	}
}

// Def returns a description that Append makes the same node from. It shares no list with the node.
func (n *Node) Def() Def {
	def := Def{n.Name, n.OpName(), slices.Clone(n.Inputs), map[string]any{}, n.Constraints}
	def.After = slices.Clone(n.After)
	switch {
	case n.IsOpaque():
		def.Attrs[OpaqueAttr] = n
	case n.Kind == Parameter:
		def.Attrs["spec"] = n.Outputs[0].Checked(InputOp)
	case n.Kind == Length:
		def.Attrs["length"] = n.Length
	case n.Tensor != nil:
		def.Attrs["value"] = raw.Public(n.Tensor)
	case n.Kind == Primitive:
		for i, attr := range n.Op.Def().Attrs {
			if n.defaulted>>i&1 == 0 {
				def.Attrs[attr.Name] = raw.CloneAttr(n.Op.Attr(attr.Name))
			}
		}
		if n.Gradient != nil {
			def.Attrs[GradientAttr] = n.Gradient
		}
		if n.Device != nil {
			def.DeviceName = n.Device.Name()
		}
	default:
		n.describeNested(def.Attrs)
	}
	return def
}

// Named readies a function that was made by Add for users to see: its
// parameters come first, and each node is named after its op. It returns g.
func (g *Graph) Named(name string) *Graph {
	others := slices.DeleteFunc(g.Nodes, func(n *Node) bool { return n.Kind == Parameter })
	g.Name, g.Nodes, g.byName, g.suffixes = name, nil, nil, nil
	for _, n := range slices.Concat(g.Parameters, others) {
		g.name(g.Add(n), "")
	}
	return g
}

func (g *Graph) name(n *Node, name string) {
	if g.byName == nil {
		g.byName = map[string]*Node{}
	}
	if n.Name = name; name == "" {
		n.Name = g.FreshName(n.OpName())
	}
	g.byName[n.Name] = n
}

// FreshName returns base, or else base with the first free suffix of _1, _2 and so on.
func (g *Graph) FreshName(base string) string {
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

// Node returns the named node, or nil.
func (g *Graph) Node(name string) *Node { return g.byName[name] }

// NeedNodes panics in the name of op unless the nodes are the graph's.
func (g *Graph) NeedNodes(op string, nodes []*Node) {
	for _, n := range nodes {
		if n == nil || n.ID >= len(g.Nodes) || g.Nodes[n.ID] != n {
			raw.Failf(op, "a node is nil, or belongs to another graph")
		}
	}
}

// NeedValues panics in the name of op unless the values are the graph's.
func (g *Graph) NeedValues(op string, values []Value) {
	for _, v := range values {
		g.NeedNodes(op, []*Node{v.Node})
		if v.Index < 0 || v.Index >= len(v.Node.Outputs) {
			panic(status.Errorf(status.OutOfRange, op, "node %q has %d outputs, so none with the index %d", v.Node.Name, len(v.Node.Outputs), v.Index))
		}
	}
}

// AddFunction puts a function in the library. Adding it again does nothing.
func (g *Graph) AddFunction(f *Graph) {
	switch {
	case f == nil || f.Name == "":
		raw.Failf("AddFunction", "the function is nil, or has no name")
	case f.Name == InputOp || f.Name == ConstantOp || f.Name == LengthOp || NestedAttrs[f.Name] != nil || backend.Lookup(f.Name) != nil || cmp.Or(g.Library[f.Name], f) != f:
		raw.Failf("AddFunction", "there is already an op or another function named %q", f.Name)
	case g.Library == nil:
		g.Library = map[string]*Graph{}
	}
	g.Library[f.Name] = f
}

// Undoable calls change, and if that panics with an error, takes back what it added and returns the error.
func (g *Graph) Undoable(change func()) error {
	count, library := len(g.Nodes), maps.Clone(g.Library)
	err := raw.Try(change)
	if err != nil {
		for _, n := range g.Nodes[count:] {
			delete(g.byName, n.Name)
		}
		g.Nodes, g.Library = g.Nodes[:count], library
	}
	return err
}
