package ir

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// String returns the node's name, followed by ":1" and so on for any output but the first.
func (v Value) String() string {
	switch {
	case v.Node == nil:
		return "<nil>"
	case v.Index == 0:
		return v.Node.Name
	}
	return v.Node.Name + ":" + strconv.Itoa(v.Index)
}

func names(values []Value) []string { return lists.Map(values, Value.String) }

// String returns a line such as "Sum = Sum[axes=[0]](x, ^update) float32[3] on CPU:1".
func (n *Node) String() string {
	var attrs []string
	def, inputs := n.Def(), names(n.Inputs)
	for _, name := range slices.Sorted(maps.Keys(def.Attrs)) {
		if text := attrText(def.Attrs[name]); text != "" {
			attrs = append(attrs, name+"="+text)
		}
	}
	for _, other := range n.After {
		inputs = append(inputs, "^"+other.Name)
	}
	text := n.Name + " = " + def.Op
	if len(attrs) > 0 {
		text += "[" + strings.Join(attrs, " ") + "]"
	}
	text += "(" + strings.Join(inputs, ", ") + ")"
	for _, output := range n.Outputs {
		text += " " + output.String()
	}
	if n.ColocateWith != nil {
		text += " beside " + n.ColocateWith.Name
	} else if def.DeviceName != "" {
		text += " on " + def.DeviceName
	}
	return text
}

// attrText returns an attribute in brief, or "" if the rest of its node's line says enough.
func attrText(value any) string {
	switch value := value.(type) {
	case Spec, *Node, *Graph:
		return ""
	case int:
		return dims.String(value)
	case []int:
		return dims.List(value)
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

// Listing returns a function as text, with the functions of each branch and loop under their first node.
func (g *Graph) Listing() string { return g.listing(map[*Graph]bool{}) }

func (g *Graph) listing(shown map[*Graph]bool) string {
	var text strings.Builder
	var inputs []string
	for _, v := range Values(g.Parameters) {
		inputs = append(inputs, fmt.Sprint(v, " ", v.Spec()))
	}
	fmt.Fprintf(&text, "func %s(%s) {\n", g.Name, strings.Join(inputs, ", "))
	for _, n := range g.Nodes[len(g.Parameters):] {
		fmt.Fprintf(&text, "\t%v\n", n)
		for _, inner := range n.Functions {
			if (n.Label == Cond || n.Label == While || n.Label == Scan) && !shown[inner] {
				shown[inner] = true
				text.WriteString("\t\t" + strings.ReplaceAll(inner.listing(shown), "\n", "\n\t\t") + "\n")
			}
		}
	}
	return text.String() + strings.TrimRight("\treturn "+strings.Join(names(g.Results), ", "), " ") + "\n}"
}
