package ir

import (
	"maps"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
)

// Lengths gives values to the names of open lengths, for one call of a function. A value
// is itself open if the call is being traced, and Unknown if it is a node of a hand-built graph.
type Lengths map[string]int

// Bind panics unless the function can take arguments of those specs, and returns what they make of its open
// lengths. The function of a Control node may also use those of the function around it, which are outer.
func (g *Graph) Bind(specs []Spec, outer Lengths) Lengths {
	if len(specs) != len(g.Parameters) {
		raw.Failf(g.Name, "takes %d inputs, not %d", len(g.Parameters), len(specs))
	}
	return Bind(g.Name, Values(g.Parameters), specs, outer)
}

// Bind is Graph.Bind for any values that are given, in the name of op.
func Bind(op string, values []Value, specs []Spec, outer Lengths) (lengths Lengths) {
	for i, v := range values {
		for axis, n := range v.Spec().Shape {
			name := dims.NameOf(n)
			if bound, ok := lengths[name]; name == "" || ok && bound != Unknown {
				continue
			}
			if lengths == nil {
				lengths = Lengths{}
			}
			if lengths[name] = Unknown; len(specs[i].Shape) == len(v.Spec().Shape) {
				lengths[name] = specs[i].Shape[axis]
			}
		}
	}
	if lengths == nil {
		lengths = outer
	} else if outer != nil {
		own := lengths
		lengths = maps.Clone(outer)
		maps.Copy(lengths, own)
	}
	for i, v := range values {
		want := lengths.Spec(v.Spec())
		if _, ok := want.Merge(specs[i]); ok {
			continue
		}
		if dims.AnyOpen(v.Spec().Shape...) {
			raw.Failf(op, "%v is %v, but was given %v; its lengths are %v, here %v", v, v.Spec().Unnamed(), specs[i], v.Spec().Shape, want.Shape)
		}
		raw.Failf(op, "%v is %v, but was given %v", v, v.Spec(), specs[i])
	}
	return lengths
}

// Of returns the value of a length. A name that has none stays open.
func (l Lengths) Of(n int) int {
	known := true
	n = dims.Substitute(n, func(name string) int {
		value, ok := l[name]
		if known = known && value != Unknown; !ok || !known {
			return dims.Named(name)
		}
		return value
	})
	if !known {
		return Unknown
	}
	return n
}

func (l Lengths) list(lengths []int) []int {
	if !dims.AnyOpen(lengths...) {
		return lengths
	}
	return lists.Map(lengths, l.Of)
}

// Spec returns a spec with values for its open lengths.
func (l Lengths) Spec(s Spec) Spec {
	s.Shape = l.list(s.Shape)
	return s
}

// Op returns an op with values for the open lengths among its attributes.
func (l Lengths) Op(op backend.Op) backend.Op {
	if len(l) == 0 || !HasOpenAttrs(op) {
		return op
	}
	attrs := make([]any, len(op.Def().Attrs))
	for i, attr := range op.Def().Attrs {
		switch attrs[i] = op.Attr(attr.Name); value := attrs[i].(type) {
		case int:
			attrs[i] = l.Of(value)
		case []int:
			attrs[i] = l.list(value)
		}
	}
	return backend.NewOp(op.Name(), attrs...)
}

// HasOpenAttrs reports whether an open length is among an op's attributes.
func HasOpenAttrs(op backend.Op) bool {
	return slices.ContainsFunc(op.Def().Attrs, func(attr backend.Attr) bool {
		switch value := op.Attr(attr.Name).(type) {
		case int:
			return dims.IsOpen(value)
		case []int:
			return dims.AnyOpen(value...)
		}
		return false
	})
}

// Opaque returns a copy of an opaque node with values for its open lengths.
func (l Lengths) Opaque(n *Node) *Node {
	if len(l) == 0 {
		return n
	}
	copied := *n
	if copied.Outputs = slices.Clone(n.Outputs); n.Kind == Primitive {
		copied.Op = l.Op(n.Op)
	}
	for i, output := range n.Outputs {
		copied.Outputs[i].Spec = l.Spec(output.Spec)
	}
	return &copied
}

// Unnamed returns a copy of a spec with Unknown for each open length.
func (s Spec) Unnamed() Spec {
	s.Shape = slices.Clone(s.Shape)
	for axis, n := range s.Shape {
		if dims.IsOpen(n) {
			s.Shape[axis] = Unknown
		}
	}
	return s
}

// LengthNode returns a node that gives an open length as a tensor.
func LengthNode(n int) *Node {
	return &Node{Kind: Length, Label: LengthOp, Length: n, Outputs: []Output{{Spec: Spec{DType: backend.Int64}}}}
}
