package fnfile

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// An encoder lists each tensor and function once, however many nodes hold it.
type encoder struct {
	header
	data    []byte
	indices map[any]int
}

func encode(f *ir.Graph) (text, data []byte) {
	e := encoder{indices: map[any]int{}}
	e.function(f)
	return jsonOf("the header", e.header), e.data
}

func jsonOf(what string, value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		raw.Failf("Save", "%s: %v", what, err)
	}
	return text
}

func (e *encoder) function(f *ir.Graph) int {
	if index, ok := e.indices[f]; ok {
		return index
	}
	saved, places := savedFunction{Name: f.Name}, make([]int, len(f.Nodes))
	outputs := func(outputs []ir.Value) (list []savedOutput) {
		for _, o := range outputs {
			list = append(list, savedOutput{places[o.Node.ID], o.Index})
		}
		return list
	}
	for id, n := range f.Nodes {
		if reportsToGo(n) {
			continue
		}
		s := e.node(n)
		s.Inputs = outputs(n.Inputs)
		for _, other := range n.After {
			if !reportsToGo(other) {
				s.After = append(s.After, places[other.ID])
			}
		}
		if other := n.ColocateWith; other != nil {
			s.Colocate = &places[other.ID]
		}
		places[id], saved.Nodes = len(saved.Nodes), append(saved.Nodes, s)
	}
	saved.Outputs = outputs(f.Results)
	e.indices[f], e.Functions = len(e.Functions), append(e.Functions, saved)
	return e.indices[f]
}

// reportsToGo reports whether all that the node does is to tell a Go value, such as an optimiser
// or a watched run, what the graph has done. A file holds no such value, and no tensor depends on it.
func reportsToGo(n *ir.Node) bool { return n.Kind == ir.Effect }

func (e *encoder) node(n *ir.Node) savedNode {
	s, attrs := savedNode{Name: n.Name, Op: n.OpName(), Attrs: map[string]json.RawMessage{}, CustomGradient: n.Gradient != nil}, n.Def().Attrs
	switch {
	case n.IsOpaque():
		refuseToSave(n, "it is part of a random draw under Recompute")
	case n.Kind == ir.Primitive && n.Op.Attr("program") != nil:
		refuseToSave(n, "it is optimised; save the function as it was traced")
	case n.OpName() == "Transfer":
		s.Op, attrs = "Identity", nil
	case n.Kind == ir.Primitive:
		attrs = map[string]any{}
		for _, attr := range n.Op.Def().Attrs {
			attrs[attr.Name] = n.Op.Attr(attr.Name)
		}
	case n.Kind == ir.Call: // a later op could take the name of a library's function
		s.Op, attrs = ir.CallOp, map[string]any{"function": n.Functions[0]}
	}
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		value := attrs[name]
		switch known := value.(type) {
		case tensor.DType:
			value = known.String()
		case int:
			value = savedLength(known)
		case []int:
			value = converted[savedLength](known)
		case ir.Spec:
			value = savedSpec{known.DType.String(), converted[savedLength](known.Shape), known.AnyRank}
		case *ir.Graph:
			value = e.function(known)
		case *tensor.Tensor:
			value = e.tensor(n, known)
		}
		s.Attrs[name] = jsonOf("attribute "+name+" of node "+n.Name, value)
	}
	return s
}

func refuseToSave(n *ir.Node, reason string) {
	panic(status.Errorf(status.Unimplemented, "Save", "node %q, a %s, cannot be saved: %s", n.Name, n.OpName(), reason))
}

func (e *encoder) tensor(n *ir.Node, x *tensor.Tensor) int {
	if index, ok := e.indices[x]; ok {
		return index
	}
	var err error
	if e.data, err = binary.Append(e.data, binary.LittleEndian, raw.Inner(x).Read("Save", nil)); err != nil || x.DType() == tensor.String {
		refuseToSave(n, "it holds strings")
	}
	saved := savedTensor{savedSpec: savedSpec{DType: x.DType().String(), Shape: converted[savedLength](x.Shape())}}
	if x.IsVariable() {
		saved.Variable, saved.Frozen, saved.Name = true, !x.Trainable(), x.Name()
	}
	e.indices[x], e.Tensors = len(e.Tensors), append(e.Tensors, saved)
	return e.indices[x]
}
