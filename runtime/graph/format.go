package graph

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A header describes a saved function. Everything in it refers to earlier things by
// their index, so no file holds a cycle.
//
// The format grows by new ops, attributes and fields, which are written only where they are
// needed. A reader refuses any that it does not know, so it never runs a function wrongly.
type header struct {
	// Tensors have their elements in the file's data, in this order.
	Tensors []savedTensor `json:"tensors"`
	// Functions ends with the one that was saved.
	Functions []savedFunction `json:"functions"`
	// Notes is for what a reader may ignore.
	Notes json.RawMessage `json:"notes,omitempty"`
}

type savedSpec struct {
	DType   string `json:"dtype"`
	Shape   []int  `json:"shape,omitempty"`
	AnyRank bool   `json:"anyRank,omitempty"`
}

type savedTensor struct {
	savedSpec
	Variable bool   `json:"variable,omitempty"`
	Frozen   bool   `json:"frozen,omitempty"`
	Name     string `json:"name,omitempty"`
}

type savedFunction struct {
	Name    string        `json:"name"`
	Nodes   []savedNode   `json:"nodes"` // the inputs first
	Outputs []savedOutput `json:"outputs"`
}

type savedNode struct {
	Name   string        `json:"name"`
	Op     string        `json:"op"`
	Inputs []savedOutput `json:"inputs,omitempty"`
	// Attrs has a dtype as its name, and a tensor or a function as its index.
	Attrs    map[string]json.RawMessage `json:"attrs,omitempty"`
	After    []int                      `json:"after,omitempty"`
	Colocate *int                       `json:"colocate,omitempty"`
}

type savedOutput [2]int // the node, and which of its outputs

// An encoder lists each tensor and function once, however many nodes hold it.
type encoder struct {
	header
	data    []byte
	indices map[any]int
}

func encode(f *Function) (text, data []byte) {
	e := encoder{indices: map[any]int{}}
	e.function(f)
	return jsonOf("the header", e.header), e.data
}

func jsonOf(what string, value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		failf("Save", "%s: %v", what, err)
	}
	return text
}

func (e *encoder) function(f *Function) int {
	if index, ok := e.indices[f]; ok {
		return index
	}
	saved, places := savedFunction{Name: f.name}, make([]int, len(f.body.nodes))
	outputs := func(outputs []Output) (list []savedOutput) {
		for _, o := range outputs {
			list = append(list, savedOutput{places[o.Node.id], o.Index})
		}
		return list
	}
	for id, n := range f.body.nodes {
		if n.reportsToGo() {
			continue
		}
		s := e.node(n)
		s.Inputs = outputs(n.def.Inputs)
		for _, other := range n.def.After {
			if !other.reportsToGo() {
				s.After = append(s.After, places[other.id])
			}
		}
		if other := n.def.ColocateWith; other != nil {
			s.Colocate = &places[other.id]
		}
		places[id], saved.Nodes = len(saved.Nodes), append(saved.Nodes, s)
	}
	saved.Outputs = outputs(f.outputs)
	e.indices[f], e.Functions = len(e.Functions), append(e.Functions, saved)
	return e.indices[f]
}

// reportsToGo reports whether all that the node does is to tell a Go value, such as an optimiser
// or a watched run, what the graph has done. A file holds no such value, and no tensor depends on it.
func (n *Node) reportsToGo() bool { return n.traced != nil && n.traced.Kind == ir.Effect }

func (e *encoder) node(n *Node) savedNode {
	s, attrs := savedNode{Name: n.Name(), Op: n.def.Op, Attrs: map[string]json.RawMessage{}}, n.def.Attrs
	switch def := n.primitive.Def(); {
	case n.traced != nil:
		refuseToSave(n, "it is part of a random draw under Recompute")
	case n.primitive.Def() != nil && n.primitive.Attr("program") != nil:
		refuseToSave(n, "it is optimised; save the function as it was traced")
	case n.def.Op == "Transfer":
		s.Op, attrs = "Identity", nil
	case def != nil:
		attrs = map[string]any{}
		for _, attr := range def.Attrs {
			attrs[attr.Name] = n.primitive.Attr(attr.Name)
		}
	case n.call != nil && nestedAttrs[s.Op] == nil: // a later op could take the name of a library's function
		s.Op, attrs = callOp, map[string]any{"function": n.functions[0]}
	}
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		value := attrs[name]
		switch known := value.(type) {
		case tensor.DType:
			value = known.String()
		case Spec:
			value = savedSpec{known.DType.String(), known.Shape, known.AnyRank}
		case *Function:
			value = e.function(known)
		case *tensor.Tensor:
			value = e.tensor(n, known)
		}
		s.Attrs[name] = jsonOf("attribute "+name+" of node "+n.Name(), value)
	}
	return s
}

func refuseToSave(n *Node, reason string) {
	panic(status.Errorf(status.Unimplemented, "Save", "node %q, a %s, cannot be saved: %s", n.Name(), n.def.Op, reason))
}

func (e *encoder) tensor(n *Node, x *tensor.Tensor) int {
	if index, ok := e.indices[x]; ok {
		return index
	}
	var err error
	if e.data, err = binary.Append(e.data, binary.LittleEndian, raw.Inner(x).Read("Save", nil)); err != nil || x.DType() == tensor.String {
		refuseToSave(n, "it holds strings")
	}
	saved := savedTensor{savedSpec: savedSpec{DType: x.DType().String(), Shape: x.Shape()}}
	if x.IsVariable() {
		saved.Variable, saved.Frozen, saved.Name = true, !x.Trainable(), x.Name()
	}
	e.indices[x], e.Tensors = len(e.Tensors), append(e.Tensors, saved)
	return e.indices[x]
}

// A decoder holds what has been read so far.
type decoder struct {
	tensors   []*tensor.Tensor
	functions []*Function
}

func decode(text, data []byte) *Function {
	h := parse[header]("the header", text)
	var d decoder
	for _, saved := range h.Tensors {
		d.tensors = append(d.tensors, saved.take(&data))
	}
	if len(data) > 0 {
		failf("", "%d bytes of data belong to no tensor", len(data))
	}
	for _, saved := range h.Functions {
		d.functions = append(d.functions, d.function(saved))
	}
	return earlier("function", d.functions, len(d.functions)-1)
}

func parse[V any](what string, text []byte) (value V) {
	parseInto(what, text, &value)
	return value
}

func parseInto(what string, text []byte, pointer any) {
	reader := json.NewDecoder(bytes.NewReader(text))
	reader.DisallowUnknownFields()
	if err := reader.Decode(pointer); err != nil {
		failf("", "%s is not valid, or needs a newer gonabla: %v", what, err)
	}
}

func earlier[V any](kind string, defined []V, index int) V {
	if index < 0 || index >= len(defined) {
		failf("", "%s %d is used before it is defined, as in a cycle", kind, index)
	}
	return defined[index]
}

func (d *decoder) function(saved savedFunction) *Function {
	f := newFunction(saved.Name, nil)
	resolve := func(saved []savedOutput) (outputs []Output) {
		for _, s := range saved {
			outputs = append(outputs, earlier("node", f.body.nodes, s[0]).Output(s[1]))
		}
		return outputs
	}
	for _, s := range saved.Nodes {
		def := NodeDef{Name: s.Name, Op: s.Op, Inputs: resolve(s.Inputs), Attrs: map[string]any{}}
		for _, id := range s.After {
			def.After = append(def.After, earlier("node", f.body.nodes, id))
		}
		if s.Colocate != nil {
			def.ColocateWith = earlier("node", f.body.nodes, *s.Colocate)
		}
		for name, text := range s.Attrs {
			def.Attrs[name] = d.attr(s.Op, name, text)
		}
		if n := f.body.add(def); s.Op == inputOp {
			if len(f.inputs) < n.id {
				failf("", "input %q comes after other nodes", s.Name)
			}
			f.inputs = append(f.inputs, n.Output(0))
		}
	}
	f.outputs = resolve(saved.Outputs)
	f.body.needOutputs("", f.outputs)
	return f
}

func (d *decoder) attr(op, name string, text []byte) any {
	what := "attribute " + name + " of a " + op
	switch {
	case op == inputOp:
		saved := parse[savedSpec](what, text)
		return Spec{dtypeNamed(saved.DType), saved.Shape, saved.AnyRank}
	case op == constantOp:
		return earlier("tensor", d.tensors, parse[int](what, text))
	case op == pullBackOp && name != "function":
		return parse[[]int](what, text)
	case nestedAttrs[op] != nil:
		return earlier("function", d.functions, parse[int](what, text))
	}
	switch model := backend.NewOp(op).Attr(name).(type) {
	case nil, backend.Program:
		failf(op, "has no attribute %q that a file can hold; the file may need a newer gonabla", name)
		return nil
	case tensor.DType:
		return dtypeNamed(parse[string](what, text))
	default:
		value := reflect.New(reflect.TypeOf(model))
		parseInto(what, text, value.Interface())
		return value.Elem().Interface()
	}
}

func dtypeNamed(name string) tensor.DType {
	dtype := tensor.Bool
	for ; dtype.String() != name; dtype++ {
		if dtype == tensor.String {
			failf("", "there is no dtype %q", name)
		}
	}
	return dtype
}

// take makes the tensor from the start of data, which it shortens.
func (s savedTensor) take(data *[]byte) *tensor.Tensor {
	spec := backend.Spec{DType: dtypeNamed(s.DType), Shape: s.Shape}
	eager.CheckSpec(constantOp, spec)
	n := spec.Shape.Size() * spec.DType.Size()
	if spec.DType == tensor.String || n > len(*data) {
		failf("", "the file lacks the data of a %v", spec)
	}
	elements := spec.DType.MakeSlice(spec.Shape.Size())
	if _, err := binary.Decode((*data)[:n], binary.LittleEndian, elements); err != nil {
		failf("", "a %v: %v", spec, err)
	}
	*data = (*data)[n:]
	value := raw.Public(eager.FromHost("", eager.DefaultDevice(), spec, elements))
	if s.Variable {
		value = tensor.Variable(value)
		value.SetName(s.Name)
		value.SetTrainable(!s.Frozen)
	}
	return value
}
