package onnxread

import (
	"maps"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A source is the model that a function was read from, which has given its tensors' data to the function.
type source struct {
	model   *onnxpb.Model
	tensors map[*onnxpb.Tensor]*tensor.Tensor
	// moved has, for a tensor that is kept as our kernels take it, the axis of the file's that has been moved last.
	moved map[*onnxpb.Tensor]int
}

// CanWrite reports whether a function is just as Read returned it, apart from the values of its weights.
func CanWrite(f *ir.Graph) bool { return ir.Memo[source](f).model != nil }

// Write saves the model that a function was read from, with the present values of its weights.
func Write(f *ir.Graph, uri string) (err error) {
	s, bytes := ir.Memo[source](f), 0
	for _, x := range s.tensors {
		bytes += x.Size() * x.DType().Size()
	}
	raw.Unhandled(func() {
		err = onnxpb.Save(uri, bytes, func(store onnxpb.Store) *onnxpb.Model {
			model := *s.model
			model.Graph = s.filled(model.Graph, store)
			return &model
		})
	})
	return err
}

// filled returns a copy of a graph in which store has given the tensors their data.
func (s *source) filled(g *onnxpb.Graph, store onnxpb.Store) *onnxpb.Graph {
	fill := func(t *onnxpb.Tensor) *onnxpb.Tensor {
		x := s.tensors[t]
		if x == nil {
			return t
		}
		if axis, ok := s.moved[t]; ok {
			x = x.MoveAxis(-1, axis)
		}
		t, err := store(t.Name, x)
		if err != nil {
			panic(err)
		}
		return t
	}
	copied := *g
	copied.Initializers, copied.Nodes = lists.Map(g.Initializers, fill), nil
	for _, n := range g.Nodes {
		node := *n
		node.Attrs = maps.Clone(n.Attrs)
		for name, value := range n.Attrs {
			switch value := value.(type) {
			case *onnxpb.Tensor:
				node.Attrs[name] = fill(value)
			case *onnxpb.Graph:
				node.Attrs[name] = s.filled(value, store)
			}
		}
		copied.Nodes = append(copied.Nodes, &node)
	}
	return &copied
}
