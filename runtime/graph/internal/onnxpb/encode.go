package onnxpb

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gonabla/gonabla/internal/format/protomsg"
)

type message = protomsg.Message

// The kinds of attribute, by their numbers in the file.
const (
	floatKind = 1 + iota
	intKind
	stringKind
	tensorKind
	graphKind
	floatsKind
	intsKind
	stringsKind
)

// Encode returns the model as a file. It leaves out Functions, which the reader expands and the writer never makes.
func (m *Model) Encode() []byte {
	out := withStrings(message{}.WithInts(1, m.IRVersion), 2, m.Producer).With(7, m.Graph.encode())
	for _, domain := range slices.Sorted(maps.Keys(m.Opsets)) {
		out = out.With(8, withStrings(nil, 1, domain).WithInts(2, m.Opsets[domain]))
	}
	for _, key := range slices.Sorted(maps.Keys(m.Metadata)) {
		out = out.With(14, entry(key, m.Metadata[key]))
	}
	return out
}

func withStrings(m message, field protowire.Number, texts ...string) message {
	for _, text := range texts {
		m = m.With(field, []byte(text))
	}
	return m
}

func entry(key, value string) message { return withStrings(withStrings(nil, 1, key), 2, value) }

func (g *Graph) encode() (out message) {
	for _, n := range g.Nodes {
		out = out.With(1, n.encode())
	}
	out = withStrings(out, 2, cmp.Or(g.Name, "graph"))
	for _, t := range g.Initializers {
		out = out.With(5, t.encode())
	}
	for _, v := range g.Inputs {
		out = out.With(11, v.encode())
	}
	for _, v := range g.Outputs {
		out = out.With(12, v.encode())
	}
	return out
}

func (n *Node) encode() message {
	out := withStrings(withStrings(nil, 1, n.Inputs...), 2, n.Outputs...)
	out = withStrings(withStrings(out, 3, n.Name), 4, n.Op)
	for _, name := range slices.Sorted(maps.Keys(n.Attrs)) {
		out = out.With(5, encodeAttr(name, n.Attrs[name]))
	}
	if n.Domain != "" {
		out = withStrings(out, 7, n.Domain)
	}
	return out
}

func encodeAttr(name string, value any) message {
	out := withStrings(nil, 1, name)
	switch value := value.(type) {
	case float64:
		return out.WithFloat(2, float32(value)).WithInts(20, floatKind)
	case int:
		return out.WithInts(3, value).WithInts(20, intKind)
	case string:
		return withStrings(out, 4, value).WithInts(20, stringKind)
	case *Tensor:
		return out.With(5, value.encode()).WithInts(20, tensorKind)
	case *Graph:
		return out.With(6, value.encode()).WithInts(20, graphKind)
	case []float64:
		for _, x := range value {
			out = out.WithFloat(7, float32(x))
		}
		return out.WithInts(20, floatsKind)
	case []int:
		return out.WithInts(8, value...).WithInts(20, intsKind)
	case []string:
		return withStrings(out, 9, value...).WithInts(20, stringsKind)
	}
	panic(fmt.Sprintf("onnxpb: attribute %s is a %T", name, value))
}

func (v Value) encode() message {
	out := withStrings(nil, 1, v.Name)
	if v.Type == 0 {
		return out
	}
	tensorType, shape := message{}.WithInts(1, int(v.Type)), message{}
	for _, d := range v.Shape {
		var dim message
		if d.Name != "" {
			dim = withStrings(dim, 2, d.Name)
		} else if d.Length >= 0 {
			dim = dim.WithInts(1, d.Length)
		}
		shape = shape.With(1, dim)
	}
	if !v.AnyRank {
		tensorType = tensorType.With(2, shape)
	}
	return out.With(2, message{}.With(1, tensorType))
}

func (t *Tensor) encode() message {
	out := withStrings(message{}.WithInts(1, t.Shape...).WithInts(2, int(t.Type)), 8, t.Name)
	if t.External == nil {
		return out.With(9, t.Data)
	}
	out = out.With(13, entry("location", t.External.Location)).With(13, entry("offset", strconv.FormatInt(t.External.Offset, 10)))
	if t.External.Length >= 0 {
		out = out.With(13, entry("length", strconv.FormatInt(t.External.Length, 10)))
	}
	return out.WithInts(14, 1)
}
