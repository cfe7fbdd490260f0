package fnfile

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"reflect"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A decoder holds what has been read so far.
type decoder struct {
	tensors   []*tensor.Tensor
	functions []*ir.Graph
}

func decode(text, data []byte) *ir.Graph {
	h := parse[header]("the header", text)
	var d decoder
	for _, saved := range h.Tensors {
		d.tensors = append(d.tensors, saved.take(&data))
	}
	if len(data) > 0 {
		raw.Failf("", "%d bytes of data belong to no tensor", len(data))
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
		raw.Failf("", "%s is not valid, or needs a newer gonabla: %v", what, err)
	}
}

func earlier[V any](kind string, defined []V, index int) V {
	if index < 0 || index >= len(defined) {
		raw.Failf("", "%s %d is used before it is defined, as in a cycle", kind, index)
	}
	return defined[index]
}

func (d *decoder) function(saved savedFunction) *ir.Graph {
	f := ir.NewFunction(saved.Name)
	resolve := func(saved []savedOutput) (outputs []ir.Value) {
		for _, s := range saved {
			outputs = append(outputs, ir.Value{Node: earlier("node", f.Nodes, s[0]), Index: s[1]})
		}
		return outputs
	}
	for _, s := range saved.Nodes {
		def := ir.Def{Name: s.Name, Op: s.Op, Inputs: resolve(s.Inputs), Attrs: map[string]any{}}
		for _, id := range s.After {
			def.After = append(def.After, earlier("node", f.Nodes, id))
		}
		if s.Colocate != nil {
			def.ColocateWith = earlier("node", f.Nodes, *s.Colocate)
		}
		for name, text := range s.Attrs {
			def.Attrs[name] = d.attr(s.Op, name, text)
		}
		if s.CustomGradient && s.Op == "IdentityN" && len(s.Inputs) > 0 {
			def.Attrs[ir.GradientAttr] = lostGradient
		}
		if n := f.Append(def); s.Op == ir.InputOp {
			if len(f.Parameters) < n.ID {
				raw.Failf("", "input %q comes after other nodes", s.Name)
			}
			f.Parameters = append(f.Parameters, n)
		}
	}
	f.Results = resolve(saved.Outputs)
	f.NeedValues("", f.Results)
	return f
}

// lostGradient stands for a custom rule, since the ops' own would give another gradient.
var lostGradient = &rules.Rule{Label: "Custom", User: true, Results: 1, Backward: func(*rules.Node) {
	panic(status.Errorf(status.FailedPrecondition, "Custom",
		"this loaded function had a custom gradient, which is Go code and is not saved; trace the original function, or save a trace of its gradient"))
}}

func (d *decoder) attr(op, name string, text []byte) any {
	what := "attribute " + name + " of a " + op
	switch {
	case op == ir.InputOp:
		saved := parse[savedSpec](what, text)
		return ir.Spec{DType: dtypeNamed(saved.DType), Shape: converted[int](saved.Shape), AnyRank: saved.AnyRank}
	case op == ir.ConstantOp:
		return earlier("tensor", d.tensors, parse[int](what, text))
	case op == ir.LengthOp:
		return int(parse[savedLength](what, text))
	case op == ir.PullBack && name != "function":
		return parse[[]int](what, text)
	case ir.NestedAttrs[op] != nil:
		return earlier("function", d.functions, parse[int](what, text))
	}
	switch model := backend.NewOp(op).Attr(name).(type) {
	case nil, backend.Program:
		raw.Failf(op, "has no attribute %q that a file can hold; the file may need a newer gonabla", name)
		return nil
	case int:
		return int(parse[savedLength](what, text))
	case []int:
		return converted[int](parse[[]savedLength](what, text))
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
			raw.Failf("", "there is no dtype %q", name)
		}
	}
	return dtype
}

// take makes the tensor from the start of data, which it shortens.
func (s savedTensor) take(data *[]byte) *tensor.Tensor {
	spec := backend.Spec{DType: dtypeNamed(s.DType), Shape: converted[int](s.Shape)}
	raw.CheckSpec(ir.ConstantOp, spec)
	n := spec.Shape.Size() * spec.DType.Size()
	if spec.DType == tensor.String || n > len(*data) {
		raw.Failf("", "the file lacks the data of a %v", spec)
	}
	elements := spec.DType.MakeSlice(spec.Shape.Size())
	if _, err := binary.Decode((*data)[:n], binary.LittleEndian, elements); err != nil {
		raw.Failf("", "a %v: %v", spec, err)
	}
	*data = (*data)[n:]
	value := raw.FromHost("", devices.Default(), spec, elements)
	if s.Variable {
		value = tensor.Variable(value)
		value.SetName(s.Name)
		value.SetTrainable(!s.Frozen)
	}
	return value
}
