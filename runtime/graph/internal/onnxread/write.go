package onnxread

import (
	"io"
	"maps"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A source is the model that a function was read from, which has given its tensors' data to the function.
type source struct {
	model   *onnxpb.Model
	tensors map[*onnxpb.Tensor]*tensor.Tensor
	// filters marks those whose channels have been moved last.
	filters map[*onnxpb.Tensor]bool
}

// mostInline is how many bytes of tensors a file is given itself. A protocol buffer may have 2 GiB in all.
var mostInline = 2000 << 20

// CanWrite reports whether a function is just as Read returned it, apart from the values of its weights.
func CanWrite(f *ir.Graph) bool { return ir.Memo[source](f).model != nil }

// Write saves the model that a function was read from, with the present values of its
// weights. Those of a large model go in a second file, whose name has ".data" added.
func Write(f *ir.Graph, uri string) (err error) {
	raw.Unhandled(func() { err = ir.Memo[source](f).write(uri) })
	return err
}

func (s *source) write(uri string) error {
	total := 0
	for _, x := range s.tensors {
		total += x.Size() * x.DType().Size()
	}
	model := *s.model
	if total <= mostInline {
		model.Graph = s.filled(model.Graph, onnxpb.NewTensor)
		return vfs.WriteFile(uri, model.Encode())
	}
	err := vfs.Replace(uri+".data", func(w io.Writer) error {
		offset := int64(0)
		return raw.Try(func() {
			model.Graph = s.filled(model.Graph, func(name string, x *tensor.Tensor) (*onnxpb.Tensor, error) {
				if x.Size() <= 256 { // ONNX's shape inference must be able to read the small ones
					return onnxpb.NewTensor(name, x)
				}
				where := &onnxpb.External{Location: vfs.Base(uri) + ".data", Offset: offset, Length: int64(x.Size() * x.DType().Size())}
				offset += where.Length
				return &onnxpb.Tensor{Name: name, Type: onnxpb.TypeOf(x.DType()), Shape: x.Shape(), External: where}, tensorbytes.Write(w, x)
			})
		})
	})
	if err != nil {
		return err
	}
	return vfs.WriteFile(uri, model.Encode())
}

// filled returns a copy of a graph in which store has given the tensors their data.
func (s *source) filled(g *onnxpb.Graph, store func(name string, x *tensor.Tensor) (*onnxpb.Tensor, error)) *onnxpb.Graph {
	fill := func(t *onnxpb.Tensor) *onnxpb.Tensor {
		x := s.tensors[t]
		if x == nil {
			return t
		}
		if s.filters[t] {
			x = x.MoveAxis(-1, 1)
		}
		t, err := store(t.Name, x)
		if err != nil {
			panic(err)
		}
		return t
	}
	copied := *g
	copied.Initializers, copied.Nodes = nil, nil
	for _, t := range g.Initializers {
		copied.Initializers = append(copied.Initializers, fill(t))
	}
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
