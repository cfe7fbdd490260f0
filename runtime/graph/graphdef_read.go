package graph

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/runtime/graph/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// LoadGraphDef reads a frozen TensorFlow graph as a function that gives the named nodes' results.
// Its inputs are the placeholders that those need, in the file's order.
func LoadGraphDef(uri string, outputs ...string) (*Function, error) {
	return loading("LoadGraphDef", uri, func() (*Function, error) {
		file, err := vfs.Open(uri)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if file.Size() > mostGraphDef {
			failf("", "a GraphDef cannot take more than %d bytes", mostGraphDef)
		}
		data, err := file.ReadRange(0, file.Size())
		if err != nil {
			return nil, err
		}
		if len(outputs) == 0 {
			failf("", "name at least one output")
		}
		r := reader{sources: map[string]wire.Message{}, made: map[string][]operand{}, visiting: map[string]bool{}, batches: map[Output]length{}}
		var names []string
		for _, source := range wire.Message(data).All(graphNode) {
			name := string(source.Get(nodeName))
			if r.sources[name] != nil {
				failf("", "two nodes are named %q", name)
			}
			r.sources[name], names = source, append(names, name)
		}
		var inputs, results []Output
		for _, name := range outputs {
			results = append(results, r.tensorOf(r.output(name)))
		}
		for _, name := range names {
			if made := r.made[name]; made != nil && string(r.sources[name].Get(nodeOp)) == "Placeholder" {
				inputs = append(inputs, made[0].Output)
			}
		}
		return r.graph.Function("graphdef", inputs, results)
	})
}

// A reader translates the nodes of a GraphDef as they are asked for.
type reader struct {
	graph    Graph
	sources  map[string]wire.Message
	made     map[string][]operand
	visiting map[string]bool
	// batches has the outputs whose unknown first length follows from another's.
	batches map[Output]length
}

// longestPath bounds the recursion of a reader.
const longestPath = 100_000

// output returns what a reference such as "dense:0" or "^dense" names.
func (r *reader) output(reference string) operand {
	name, index, _ := strings.Cut(strings.TrimPrefix(reference, "^"), ":")
	source := r.sources[name]
	outputs, done := r.made[name]
	switch {
	case source == nil:
		panic(status.Errorf(status.NotFound, "", "there is no node %q", name))
	case r.visiting[name] || len(r.visiting) > longestPath:
		failf("", "node %q lies on a cycle, or on a path of more than %d nodes", name, longestPath)
	case !done:
		r.visiting[name] = true
		n := sourceNode{reader: r, name: name, op: string(source.Get(nodeOp)), attrs: map[string]wire.Message{}}
		for _, reference := range source.All(nodeInput) {
			// No op that can be read has effects, so a control input need only be readable.
			if input := r.output(string(reference)); !strings.HasPrefix(string(reference), "^") {
				n.inputs = append(n.inputs, input)
			}
		}
		for _, entry := range source.All(nodeAttr) {
			n.attrs[string(entry.Get(entryKey))] = entry.Get(entryValue)
		}
		if err := tensor.Try(func() { outputs = n.translate() }); err != nil {
			panic(status.Errorf(status.CodeOf(err), "", "node %q, a %s: %w", name, n.op, err))
		}
		r.made[name] = outputs
		delete(r.visiting, name)
	}
	i, err := strconv.Atoi(cmp.Or(index, "0"))
	if err != nil || i < 0 || i >= len(outputs) {
		failf("", "node %q has no output %s that can be read", name, index)
	}
	return outputs[i]
}
