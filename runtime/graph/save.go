package graph

import (
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/fnfile"
	"github.com/gonabla/gonabla/runtime/graph/internal/graphdef"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// Save writes the function to a file, with the present values of its variables but without devices.
// Of an optimiser's step it keeps the updates and the state, but not the reports to watchers.
func (f *Function) Save(uri string) (err error) {
	defer status.Catch(&err)
	return vfs.WriteFile(uri, fnfile.Encode(&f.graph))
}

// Load reads a function that [Function.Save] wrote. Its variables are new, and on the default device.
func Load(uri string) (*Function, error) { return load("Load", uri, fnfile.Read) }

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
	case strings.Contains(err.Error(), uri+": "): // as the errors of vfs do
		return nil, status.Errorf(status.CodeOf(err), op, "%w", err)
	}
	return nil, status.Errorf(status.CodeOf(err), op, "%s: %w", uri, err)
}
