// Package onnxread turns an ONNX file into a function. That has an ir.Imported node for each of
// the file's, which package onnxops runs, and a frozen variable for each weight.
//
// Before that, the graph is rewritten: the file's own functions are expanded, layer normalisations
// that were exported as formulas are put together again, and what no output needs is dropped.
package onnxread

import (
	"cmp"
	"go/token"
	"io"
	"math"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxops"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// Read returns a file's model, with its weights on the default device. It may panic with an error too.
func Read(file *vfs.File) (*ir.Graph, error) {
	model, err := decode(file)
	if err != nil {
		return nil, err
	}
	expandFunctions(model)
	model.Graph = pruned(model.Graph)
	graph := onnxops.Check(pruned(withLayerNorms(model.Graph)), model.Opsets[""])
	device := devices.Default()
	var stored *source
	raw.Unhandled(func() { stored = loadTensors(model, graph, file.URI(), device) })
	f := build(model.Graph, graph, stored.moved)
	*ir.Memo[source](f) = *stored
	return f, nil
}

func decode(file *vfs.File) (*onnxpb.Model, error) {
	if file.Size() > math.MaxInt32 {
		return nil, status.Errorf(status.InvalidArgument, "", "an ONNX file has at most 2 GiB, and a larger model keeps its weights as external data")
	}
	devices.NeedGoRoom("", int(file.Size()), 1)
	data := make([]byte, file.Size())
	if err := tensorbytes.ReadFull(io.NewSectionReader(file, 0, file.Size()), data); err != nil {
		return nil, err
	}
	if strings.HasPrefix(string(data[:min(len(data), 64)]), "version https://git-lfs") {
		return nil, status.Errorf(status.DataLoss, "", "this is a Git LFS pointer, not the model; fetch that with git lfs pull")
	}
	return onnxpb.Decode(data)
}

// specOf returns what a file declares of an input or an output.
func specOf(declared onnxpb.Value, v *onnxops.Value) ir.Spec {
	spec := ir.Spec{DType: v.Type.DType(), AnyRank: declared.AnyRank}
	for _, d := range declared.Shape {
		spec.Shape = append(spec.Shape, d.Length)
	}
	return spec.Checked("")
}

func build(file *onnxpb.Graph, graph *onnxops.Graph, moved map[*onnxpb.Tensor]int) *ir.Graph {
	f, values := ir.NewFunction(cmp.Or(file.Name, "model")), map[*onnxops.Value]ir.Value{}
	declared := map[string]onnxpb.Value{}
	for _, v := range file.Inputs {
		declared[v.Name] = v
	}
	for _, v := range graph.Inputs {
		spec := specOf(declared[v.Name], v)
		for axis, d := range declared[v.Name].Shape {
			if d.Length < 0 && token.IsIdentifier(d.Name) && d.Name != "None" { // some exporters write "?" or "None" for any unknown length
				spec.Shape[axis] = dims.Named(d.Name)
			}
		}
		n := f.Append(ir.Def{Name: f.FreshName(v.Name), Op: ir.InputOp, Attrs: map[string]any{"spec": spec}})
		f.Parameters, values[v] = append(f.Parameters, n), ir.Value{Node: n}
	}
	valueOf := func(v *onnxops.Value) ir.Value {
		if _, ok := values[v]; !ok { // a constant, which is put beside its first use
			values[v] = addConstant(f, v, moved)
		}
		return values[v]
	}
	for _, n := range graph.Nodes {
		inputs := lists.Map(onnxops.Present(n.Inputs), valueOf)
		var outputs []ir.Output
		for _, v := range onnxops.Present(n.Outputs) {
			outputs = append(outputs, ir.Output{Spec: ir.Spec{DType: v.Type.DType(), AnyRank: true}})
		}
		added := addImported(f, cmp.Or(n.Label, n.Op), n.Op, inputs, outputs, n.Run)
		for i, v := range onnxops.Present(n.Outputs) {
			values[v] = ir.Value{Node: added, Index: i}
		}
	}
	for i, v := range graph.Outputs { // each gets a node of its name
		run := func(in []onnxops.T) []onnxops.T { return []onnxops.T{v.AsData(in[0])} }
		n := addImported(f, v.Name, "Identity", []ir.Value{valueOf(v)}, []ir.Output{{Spec: specOf(file.Outputs[i], v)}}, run)
		f.Results = append(f.Results, ir.Value{Node: n})
	}
	return f
}

func addImported(f *ir.Graph, name, op string, inputs []ir.Value, outputs []ir.Output, run func([]onnxops.T) []onnxops.T) *ir.Node {
	n := &ir.Node{Kind: ir.Imported, Label: op, Outputs: outputs, Go: func(inputs []*eager.Tensor) []*eager.Tensor {
		return raw.Inners(run(raw.Publics(inputs)))
	}}
	return f.Append(ir.Def{Name: f.FreshName(name), Op: op, Inputs: inputs, Attrs: map[string]any{ir.OpaqueAttr: n}})
}

// addConstant gives a constant or a weight in the shape that the file has.
func addConstant(f *ir.Graph, v *onnxops.Value, moved map[*onnxpb.Tensor]int) ir.Value {
	value := ir.Value{Node: f.Append(ir.Def{Name: f.FreshName(v.Name), Op: ir.ConstantOp, Attrs: map[string]any{"value": v.Tensor}})}
	axis, ok := moved[v.Stored]
	if !ok {
		return value
	}
	output := ir.Output{Spec: ir.Spec{DType: v.Type.DType(), Shape: v.Stored.Shape}}
	return ir.Value{Node: addImported(f, v.Name+"/Transpose", "Transpose", []ir.Value{value}, []ir.Output{output}, func(in []onnxops.T) []onnxops.T {
		return []onnxops.T{in[0].MoveAxis(-1, axis)}
	})}
}
