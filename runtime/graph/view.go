package graph

import (
	"unsafe"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Graph, a Function and a Node each hold nothing but their counterpart in package ir, whose
// fields they hide. So a pointer to one is a pointer to the other, and no graph is ever converted.

func viewGraph(g *ir.Graph) *Graph       { return (*Graph)(unsafe.Pointer(g)) }
func viewFunction(g *ir.Graph) *Function { return (*Function)(unsafe.Pointer(g)) }
func viewNode(n *ir.Node) *Node          { return (*Node)(unsafe.Pointer(n)) }
func viewOutput(v ir.Value) Output       { return Output{viewNode(v.Node), v.Index} }

func (f *Function) inner() *ir.Graph { return (*ir.Graph)(unsafe.Pointer(f)) }
func (n *Node) inner() *ir.Node      { return (*ir.Node)(unsafe.Pointer(n)) }
func (o Output) inner() ir.Value     { return ir.Value{Node: o.Node.inner(), Index: o.Index} }

func viewNodes(nodes []*ir.Node) []*Node      { return lists.Map(nodes, viewNode) }
func viewOutputs(values []ir.Value) []Output  { return lists.Map(values, viewOutput) }
func innerNodes(nodes []*Node) []*ir.Node     { return lists.Map(nodes, (*Node).inner) }
func innerValues(outputs []Output) []ir.Value { return lists.Map(outputs, Output.inner) }

// viewDef takes over d's attributes.
func viewDef(d ir.Def) NodeDef {
	for name, value := range d.Attrs {
		switch value := value.(type) {
		case ir.Spec:
			d.Attrs[name] = Spec(value)
		case *ir.Graph:
			d.Attrs[name] = viewFunction(value)
		}
	}
	return NodeDef{d.Name, d.Op, viewOutputs(d.Inputs), d.Attrs, viewNodes(d.After), tensor.Device(d.DeviceName), viewNode(d.ColocateWith)}
}

func (d NodeDef) inner() ir.Def {
	attrs := map[string]any{}
	for name, value := range d.Attrs {
		switch known := value.(type) {
		case Spec:
			value = ir.Spec(known)
		case *Function:
			value = known.inner()
		}
		attrs[name] = value
	}
	return ir.Def{
		Name: d.Name, Op: d.Op, Inputs: innerValues(d.Inputs), Attrs: attrs,
		Constraints: ir.Constraints{After: innerNodes(d.After), DeviceName: string(d.Device), ColocateWith: d.ColocateWith.inner()},
	}
}

func viewSpec(s ir.Spec) Spec { return Spec(s.Unnamed()) }
