package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A NodeDef describes a node.
type NodeDef struct {
	// Name must be new to the graph. If it is empty, one is made from Op.
	Name string
	// Op is a primitive (see package ops), a function of the library, or one of:
	//	Input     is fed; its attribute "spec" is a Spec
	//	Constant  gives its attribute "value", a tensor or a variable
	//	Call      calls its attribute "function", a *Function
	//	Cond      calls "then" or "otherwise", as its first input says, with the other inputs
	//	While     calls "condition" and "body" with its inputs, of which body's results replace the first
	// Reshape takes one length of -1.
	Op     string
	Inputs []Output
	// Attrs holds attributes by name. Those that are left out take their defaults.
	Attrs map[string]any
	// After lists nodes that must run whenever this one does, and before it.
	After []*Node
	// Device is where the node runs. If it is empty, ColocateWith or else the inputs decide.
	Device tensor.Device
	// ColocateWith is a node whose first output is on the device that this one runs on.
	ColocateWith *Node
}

// A Node is one op in a graph.
type Node struct {
	graph   *Graph
	id      int
	def     NodeDef
	outputs []Spec
	// At most one of primitive, call and traced is set.
	primitive backend.Op
	call      func([]*tensor.Tensor) []*tensor.Tensor
	traced    *ir.Node    // a node of a trace that has no public form
	gradient  *rules.Rule // if it is set, it replaces the primitive's own
	functions []*Function // those that call runs
}

// An Output is one result of a node.
type Output struct {
	Node  *Node
	Index int
}

const (
	inputOp, constantOp = "Input", "Constant"
	// These are attributes that only this package can make. The second is the rule of a gradients.Custom.
	tracedAttr, gradientAttr = "traced", "gradient"
)

func (d NodeDef) clone() NodeDef {
	d.Inputs, d.After, d.Attrs = slices.Clone(d.Inputs), slices.Clone(d.After), maps.Clone(d.Attrs)
	for name, value := range d.Attrs {
		switch value := value.(type) {
		case []int:
			d.Attrs[name] = slices.Clone(value)
		case []float64:
			d.Attrs[name] = slices.Clone(value)
		case Spec:
			value.Shape = slices.Clone(value.Shape)
			d.Attrs[name] = value
		}
	}
	return d
}

// resolve finds what the node's op is, and what it gives.
func (n *Node) resolve() {
	def := &n.def
	traced, _ := def.Attrs[tracedAttr].(*ir.Node)
	switch function := n.graph.functions[def.Op]; {
	case traced != nil:
		for _, output := range traced.Outputs {
			n.outputs = append(n.outputs, knownSpec(output.Spec))
		}
		n.traced = traced
	case nestedAttrs[def.Op] != nil:
		n.resolveNested()
	case def.Op == inputOp:
		n.outputs = []Spec{onlyAttr[Spec](def, "spec").checked(inputOp)}
	case def.Op == constantOp:
		value := onlyAttr[*tensor.Tensor](def, "value")
		n.outputs = []Spec{{DType: value.DType(), Shape: value.Shape()}}
		raw.Inner(value).Retain()
	case function != nil:
		if len(def.Attrs) > 0 {
			failf(def.Op, "a function takes no attributes")
		}
		function.needSpecs(specsOf(def.Inputs))
		n.functions = []*Function{function}
		n.setCall(function)
	default:
		attrs := def.Attrs
		if n.gradient, _ = attrs[gradientAttr].(*rules.Rule); n.gradient != nil {
			attrs = maps.Clone(attrs)
			delete(attrs, gradientAttr)
		}
		n.primitive = primitiveOf(def.Op, attrs)
		n.outputs = infer(n.primitive, specsOf(def.Inputs))
	}
}

func onlyAttr[V any](def *NodeDef, name string) V {
	value, ok := def.Attrs[name].(V)
	if !ok || len(def.Attrs) > 1 || len(def.Inputs) > 0 {
		failf(def.Op, "takes no inputs, and only the attribute %q, of type %T", name, value)
	}
	return value
}

func primitiveOf(name string, attrs map[string]any) backend.Op {
	declared := backend.NewOp(name).Def().Attrs
	values := make([]any, len(declared))
	for i, attr := range declared {
		values[i] = attr.Default
	}
	for attrName, value := range attrs {
		i := slices.IndexFunc(declared, func(attr backend.Attr) bool { return attr.Name == attrName })
		if i < 0 {
			failf(name, "has no attribute %q", attrName)
		}
		values[i] = value
	}
	return backend.NewOp(name, values...)
}

// Name returns the node's name.
func (n *Node) Name() string { return n.def.Name }

// Def returns a copy of the node's description.
func (n *Node) Def() NodeDef { return n.def.clone() }

// Output returns the node's result i.
func (n *Node) Output(i int) Output { return Output{n, i} }

// Outputs returns all of the node's results.
func (n *Node) Outputs() []Output {
	outputs := make([]Output, len(n.outputs))
	for i := range outputs {
		outputs[i] = Output{n, i}
	}
	return outputs
}

// Stateful reports whether running the node may update a variable or other state.
func (n *Node) Stateful() bool {
	switch {
	case n.traced != nil:
		return n.traced.HasEffects()
	case n.call != nil:
		return slices.ContainsFunc(n.functions, func(f *Function) bool { return f.body.stateful })
	}
	return n.primitive.Def() != nil && n.primitive.Def().Writes != nil
}

// Spec returns what is known of the output.
func (o Output) Spec() Spec {
	spec := o.Node.outputs[o.Index]
	spec.Shape = slices.Clone(spec.Shape)
	return spec
}

// String returns the node's name, followed by ":1" and so on for any output but the first.
func (o Output) String() string {
	switch {
	case o.Node == nil:
		return "<nil>"
	case o.Index == 0:
		return o.Node.Name()
	}
	return o.Node.Name() + ":" + strconv.Itoa(o.Index)
}

// String returns the node as one line of debug text.
func (n *Node) String() string {
	var attrs, inputs []string
	for _, name := range slices.Sorted(maps.Keys(n.def.Attrs)) {
		if text := attrText(n.def.Attrs[name]); text != "" {
			attrs = append(attrs, name+"="+text)
		}
	}
	for _, o := range n.def.Inputs {
		inputs = append(inputs, o.String())
	}
	for _, other := range n.def.After {
		inputs = append(inputs, "^"+other.Name())
	}
	text := n.Name() + " = " + n.def.Op
	if len(attrs) > 0 {
		text += "[" + strings.Join(attrs, " ") + "]"
	}
	text += "(" + strings.Join(inputs, ", ") + ")"
	for _, spec := range n.outputs {
		text += " " + spec.String()
	}
	if other := n.def.ColocateWith; other != nil {
		text += " beside " + other.Name()
	} else if n.def.Device != "" {
		text += " on " + string(n.def.Device)
	}
	return text
}

// attrText returns an attribute in brief, or "" if the rest of its node's line says enough.
func attrText(value any) string {
	switch value := value.(type) {
	case Spec, *ir.Node, *Function:
		return ""
	case *rules.Rule:
		return "custom"
	case *tensor.Tensor:
		if value.IsVariable() {
			return cmp.Or(value.Name(), "variable")
		}
		if value.Rank() > 0 {
			return ""
		}
	case backend.Program:
		var steps []string
		for _, step := range value.Steps {
			steps = append(steps, cmp.Or(step.Op, fmt.Sprint(step.Value)))
		}
		return strings.Join(steps, ",")
	}
	return fmt.Sprint(value)
}
