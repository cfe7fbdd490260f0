package graph

import (
	"fmt"
	"path"
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/fnfile"
	"github.com/gonabla/gonabla/runtime/graph/internal/graphdef"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxread"
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxwrite"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// Save writes the function to a file, with the present values of its variables but without devices.
// Of an optimiser's step it keeps the updates and the state, but not the reports to watchers.
//
// If the name ends in ".onnx", the file is an ONNX model, with the names input_0 and output_0 onwards
// and with its open lengths named. The error then lists every op that ONNX lacks.
func (f *Function) Save(uri string) (err error) {
	const op = "Save"
	defer status.Catch(&err)
	g := &f.graph
	if isONNX(uri) && onnxread.CanWrite(g) {
		return onnxread.Write(g, uri)
	}
	if g.Imports || isONNX(uri) && !g.Traced {
		g = f.retraced(op)
	}
	if !isONNX(uri) {
		return vfs.WriteFile(uri, fnfile.Encode(g))
	}
	raw.Unhandled(func() { err = onnxwrite.Write(g, uri) })
	return err
}

// Load reads a function that [Function.Save] wrote, whatever its name, or an ONNX model if the name ends in ".onnx".
// Its variables are new, and on the default device.
//
// An ONNX model takes its inputs in the file's order, and its [Function.Weights] begin frozen.
// If it uses any ops, dtypes or attributes that are not supported, the error names them all.
func Load(uri string) (*Function, error) {
	return load("Load", uri, func(file *vfs.File) (*ir.Graph, error) {
		if isONNX(uri) && !fnfile.Is(file) {
			return onnxread.Read(file)
		}
		return fnfile.Read(file)
	})
}

func isONNX(uri string) bool { return strings.EqualFold(path.Ext(vfs.Base(uri)), ".onnx") }

// SaveGraphDef writes the function as a frozen TensorFlow graph, with its variables as constants.
// Its inputs are named input_0, input_1 and so on, and its outputs output_0 and so on.
func (f *Function) SaveGraphDef(uri string) error {
	var file []byte
	if err := raw.Try(func() { file = graphdef.Encode(&f.graph) }); err != nil {
		return status.Errorf(status.CodeOf(err), "SaveGraphDef", "%w", err)
	}
	return vfs.WriteFile(uri, file)
}

// LoadGraphDef reads a frozen TensorFlow graph as a function that gives the named nodes' results.
// Its inputs are the placeholders that those need, in the file's order.
func LoadGraphDef(uri string, outputs ...string) (*Function, error) {
	return load("LoadGraphDef", uri, func(file *vfs.File) (*ir.Graph, error) { return graphdef.Read(file, outputs) })
}

// load opens a file for read, and puts the op and the uri on any error that that returns or panics with.
func load(op, uri string, read func(*vfs.File) (*ir.Graph, error)) (*Function, error) {
	var f *ir.Graph
	file, err := vfs.Open(uri)
	if err == nil {
		defer file.Close()
		if failure := raw.Try(func() { f, err = read(file) }); failure != nil {
			err = failure
		}
	}
	switch {
	case err == nil:
		return viewFunction(f), nil
	case file == nil && isFolder(uri):
		return nil, status.Errorf(status.FailedPrecondition, op, "%s is a folder; %s", uri, adviceForFolder(uri))
	case strings.Contains(err.Error(), uri+": "): // as the errors of vfs do
		return nil, status.Errorf(status.CodeOf(err), op, "%w", err)
	}
	return nil, status.Errorf(status.CodeOf(err), op, "%s: %w", uri, err)
}

func isFolder(uri string) bool {
	info, err := vfs.Stat(uri)
	return err == nil && info.IsDir
}

// adviceForFolder says what to load in place of a folder, by the files that published models have.
func adviceForFolder(uri string) string {
	for _, known := range [][2]string{
		{"model.onnx", "load the model in it with graph.Load(%q)"},
		{"onnx/model.onnx", "load the model in it with graph.Load(%q)"},
		{"saved_model.pb", "%q is a SavedModel, which cannot be read; freeze it in TensorFlow for LoadGraphDef, or convert it to ONNX"},
	} {
		file := vfs.Join(uri, known[0])
		if _, err := vfs.Stat(file); err == nil {
			return fmt.Sprintf(known[1], file)
		}
	}
	return "name one file in it, or for a model with a config.json and safetensors, use pretrained.Load"
}
