package onnxops

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/status"
)

// Check prepares a graph to run. It panics with all that the graph has and this package
// does not support, or with the first sign of damage. It reads no tensor's data.
func Check(g *onnxpb.Graph, opset int) *Graph {
	c := &checker{opset: opset, refused: map[string]bool{}}
	if opset < firstOpset || opset > lastOpset {
		panic(status.Errorf(status.Unimplemented, "", "the model has opset %d, and only %d to %d are supported; convert it with onnx.version_converter", opset, firstOpset, lastOpset))
	}
	checked := c.nodes(c.open(g, nil, nil), g)
	if len(c.refused) > 0 {
		panic(status.Errorf(status.Unimplemented, "", "the model uses what is not supported: %s", strings.Join(slices.Sorted(maps.Keys(c.refused)), "; ")))
	}
	checked.fold()
	return checked
}

type checker struct {
	opset   int
	refused map[string]bool
}

func (c *checker) refuse(format string, args ...any) { c.refused[fmt.Sprintf(format, args...)] = true }

func invalid(format string, args ...any) {
	panic(status.Errorf(status.DataLoss, "", "the model is not valid: "+format, args...))
}

// A scope has the values of one graph by name.
type scope struct {
	parent   *scope
	graph    *Graph
	values   map[string]*Value
	captured map[*Value]bool
}

func (s *scope) find(name string) *Value {
	if s == nil {
		invalid("%q is used, but nothing before that gives it", name)
	}
	if v := s.values[name]; v != nil {
		return v
	}
	v := s.parent.find(name)
	if !s.captured[v] {
		s.captured[v], s.graph.captured = true, append(s.graph.captured, v)
	}
	return v
}

func (c *checker) declare(s *scope, v *Value) *Value {
	if s.values[v.Name] != nil {
		invalid("two values are named %q", v.Name)
	}
	if v.Type != 0 && v.Type.DType() == 0 {
		c.refuse("dtype %v", v.Type)
	}
	s.values[v.Name] = v
	return v
}

// open declares a graph's inputs and initializers. One that is an attribute has a parent, and is told the types of its inputs.
func (c *checker) open(g *onnxpb.Graph, parent *scope, inputs []onnxpb.Type) *scope {
	s := &scope{parent, new(Graph), map[string]*Value{}, map[*Value]bool{}}
	if g.Sparse > 0 {
		panic(status.Errorf(status.Unimplemented, "", "the model has sparse initializers, which are not supported"))
	}
	for _, t := range g.Initializers {
		c.constant(s, t.Name, t)
	}
	for _, declared := range slices.Concat(g.Inputs, g.Outputs) {
		if declared.Container != "" {
			c.refuse("an input or output that is a %s", declared.Container)
		}
	}
	for _, declared := range g.Inputs {
		if v := s.values[declared.Name]; v != nil && v.Stored != nil { // old files list their weights as inputs
			continue
		}
		v := &Value{Name: declared.Name, Type: declared.Type}
		if i := len(s.graph.Inputs); i < len(inputs) {
			v.Type = inputs[i]
		} else if v.Type == 0 && declared.Container == "" && parent == nil {
			invalid("input %q has no type", v.Name)
		}
		s.graph.Inputs = append(s.graph.Inputs, c.declare(s, v))
	}
	return s
}

// nodes checks the rest of a graph.
func (c *checker) nodes(s *scope, g *onnxpb.Graph) *Graph {
	for _, n := range g.Nodes {
		if stored := ConstantOf(n); stored != nil {
			c.constant(s, n.Outputs[0], stored)
		} else {
			s.graph.Nodes = append(s.graph.Nodes, c.node(s, n))
		}
	}
	for _, declared := range g.Outputs {
		v := s.find(declared.Name)
		if declared.Type != 0 && v.Type != declared.Type && len(c.refused) == 0 {
			invalid("output %q is declared as %v, but is computed as %v", v.Name, declared.Type, v.Type)
		}
		s.graph.Outputs = append(s.graph.Outputs, v)
	}
	return s.graph
}

func (c *checker) constant(s *scope, name string, t *onnxpb.Tensor) {
	if t.Type == 0 {
		invalid("tensor %q has no type", name)
	}
	s.graph.Constants = append(s.graph.Constants, c.declare(s, &Value{Name: name, Type: t.Type, Stored: t, static: true}))
}

func (c *checker) node(s *scope, source *onnxpb.Node) *Node {
	n := &Node{
		Label: source.Name, Name: cmp.Or(source.Name, strings.Join(source.Outputs, ",")), Op: source.Op, Attrs: source.Attrs,
		def: lookup(source.Op), opset: c.opset, explicit: len(source.Inputs),
	}
	for _, name := range source.Inputs {
		var v *Value
		if name != "" {
			v = s.find(name)
		}
		n.Inputs = append(n.Inputs, v)
	}
	for _, name := range source.Outputs {
		var v *Value
		if name != "" {
			v = &Value{Name: name}
		}
		n.Outputs = append(n.Outputs, v)
	}
	types := make([]onnxpb.Type, len(n.Outputs)) // which stay unknown if the node is refused
	switch {
	case source.Domain != "":
		c.refuse("op %s.%s", source.Domain, source.Op)
	case source.Op == "Constant":
		c.refuse("Constant with the attributes %v", slices.Sorted(maps.Keys(source.Attrs)))
	case n.def == nil:
		c.refuse("op %s", source.Op)
	case c.accepts(n):
		types = c.types(s, n)
	}
	static := n.def != nil && !n.def.random && n.bodies == nil && !slices.ContainsFunc(Present(n.Inputs), func(v *Value) bool { return !v.static })
	fromShape := slices.ContainsFunc(Present(n.Inputs), func(v *Value) bool { return v.fromShape })
	for i, v := range n.Outputs {
		if v != nil {
			v.Type, v.static, v.fromShape = types[i], static || n.takesOnlyShape(), static && fromShape || n.takesOnlyShape()
			c.declare(s, v)
		}
	}
	return n
}

// accepts checks the counts of a node's inputs and outputs, and its attributes.
func (c *checker) accepts(n *Node) (ok bool) {
	def := n.def
	if len(n.Inputs) < def.least || len(n.Inputs) > def.most || slices.Contains(n.Inputs[:def.least], nil) ||
		def.most == variadic && n.Op != "Loop" && n.Op != "Scan" && slices.Contains(n.Inputs, nil) {
		invalid("node %q, a %s, has too few inputs or too many", n.Name, n.Op)
	}
	ok = true
	refuse := func(format string, args ...any) {
		c.refuse(n.Op+" with "+format, args...)
		ok = false
	}
	for name, value := range n.Attrs {
		choices, isChoice := def.attrs[name].(oneOf)
		switch text, isText := value.(string); {
		case def.attrs[name] == nil:
			refuse("the attribute %s", name)
		case isChoice && isText:
			if !slices.Contains(choices, text) {
				refuse("%s %q", name, text)
			}
		case reflect.TypeOf(value) != reflect.TypeOf(def.attrs[name]):
			invalid("attribute %s of node %q, a %s, has the wrong type", name, n.Name, n.Op)
		}
	}
	for _, name := range def.required {
		if !n.has(name) {
			invalid("node %q, a %s, lacks the attribute %s", n.Name, n.Op, name)
		}
	}
	if def.refuse != nil {
		if what := def.refuse(n); what != "" {
			refuse("%s", what)
		}
	}
	if ok && len(n.Outputs) > def.outputs {
		invalid("node %q, a %s, has too many outputs", n.Name, n.Op)
	}
	return ok
}

// types returns those of a node's outputs.
func (c *checker) types(s *scope, n *Node) (types []onnxpb.Type) {
	if n.Op == "If" || n.Op == "Loop" || n.Op == "Scan" {
		return c.control(s, n)
	}
	for i := range n.Outputs {
		types = append(types, n.def.types[min(i, len(n.def.types)-1)](n))
	}
	if !slices.Contains(types, 0) || len(c.refused) > 0 {
		return types
	}
	invalid("node %q, a %s, gives no type", n.Name, n.Op)
	return nil
}

// control checks the graphs of an If, a Loop or a Scan, and returns the types of its outputs.
func (c *checker) control(s *scope, n *Node) []onnxpb.Type {
	var inputs []onnxpb.Type
	for i := range n.Inputs {
		inputs = append(inputs, like(i)(n))
	}
	names, first, state := []string{"body"}, 0, 0 // first is the body's output that is the node's first
	switch n.Op {
	case "If":
		names, inputs = []string{"then_branch", "else_branch"}, nil
	case "Loop":
		inputs = append([]onnxpb.Type{int64s(n), bools(n)}, inputs[min(2, len(inputs)):]...)
		first, state = 1, len(inputs)-2
	case "Scan":
		if state = len(inputs) - n.Int("num_scan_inputs"); state < 0 || state >= len(inputs) {
			invalid("node %q has %d inputs, and cannot scan %d", n.Name, len(inputs), n.Int("num_scan_inputs"))
		}
	}
	n.bodies = map[string]*Graph{}
	types := make([]onnxpb.Type, len(n.Outputs))
	for _, name := range names {
		source := n.Attrs[name].(*onnxpb.Graph)
		body := c.body(s, source, inputs, n.Op == "Loop")
		if len(c.refused) > 0 {
			continue
		}
		if len(body.Inputs) != len(inputs) || len(body.Outputs) < first+max(state, len(n.Outputs)) || n.Op == "If" && len(body.Outputs) != len(n.Outputs) {
			invalid("the %s of node %q, a %s, has the wrong number of inputs or outputs", name, n.Name, n.Op)
		}
		for i := range types {
			types[i] = body.Outputs[first+i].Type
		}
		n.bodies[name], n.Inputs = body, append(n.Inputs, body.captured...)
	}
	return types
}

// body checks a graph that is an attribute. A Loop's count and condition are static, so what it computes from them can be folded.
func (c *checker) body(parent *scope, g *onnxpb.Graph, inputs []onnxpb.Type, isLoop bool) *Graph {
	s := c.open(g, parent, inputs)
	if isLoop {
		for _, v := range s.graph.Inputs[:min(2, len(s.graph.Inputs))] {
			v.static = true
		}
	}
	return c.nodes(s, g)
}

// AllConstants returns those of the graphs within g too.
func (g *Graph) AllConstants() []*Value {
	all := slices.Clone(g.Constants)
	for _, n := range g.Nodes {
		for _, body := range n.bodies {
			all = append(all, body.AllConstants()...)
		}
	}
	return all
}
