package graphdef

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/protomsg"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// Read returns a file's graph as a function from its placeholders to the named outputs.
func Read(file *vfs.File, outputs []string) (*ir.Graph, error) {
	if file.Size() > mostGraphDef {
		raw.Failf("", "a GraphDef cannot take more than %d bytes", mostGraphDef)
	}
	data, err := file.ReadRange(0, file.Size())
	if err != nil {
		return nil, err
	}
	if len(outputs) == 0 {
		raw.Failf("", "name at least one output")
	}
	r := reader{sources: map[string]protomsg.Message{}, made: map[string][]operand{}, visiting: map[string]bool{}, batches: map[ir.Value]length{}}
	var names []string
	for source := range whole(data).All(graphNode) {
		name := string(whole(source).Get(nodeName))
		if r.sources[name] != nil {
			raw.Failf("", "two nodes are named %q", name)
		}
		r.sources[name], names = source, append(names, name)
	}
	var inputs, results []ir.Value
	for _, name := range outputs {
		results = append(results, r.tensorOf(r.output(name)))
	}
	for _, name := range names {
		if made := r.made[name]; made != nil && string(r.sources[name].Get(nodeOp)) == "Placeholder" {
			inputs = append(inputs, made[0].Value)
		}
	}
	r.graph.NeedValues("", results)
	return r.graph.Extract("graphdef", inputs, results, r.graph.Needed(inputs, results, nil), nil), nil
}

// A reader translates the nodes of a GraphDef as they are asked for.
type reader struct {
	graph    ir.Graph
	sources  map[string]protomsg.Message
	made     map[string][]operand
	visiting map[string]bool
	// batches has the outputs whose unknown first length follows from another's.
	batches map[ir.Value]length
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
		raw.Failf("", "node %q lies on a cycle, or on a path of more than %d nodes", name, longestPath)
	case !done:
		r.visiting[name] = true
		n := sourceNode{reader: r, name: name, op: string(source.Get(nodeOp)), attrs: map[string]protomsg.Message{}}
		for reference := range source.All(nodeInput) {
			// No op that can be read has effects, so a control input need only be readable.
			if input := r.output(string(reference)); !strings.HasPrefix(string(reference), "^") {
				n.inputs = append(n.inputs, input)
			}
		}
		for entry := range source.All(nodeAttr) {
			n.attrs[string(whole(entry).Get(entryKey))] = whole(entry.Get(entryValue))
		}
		if err := raw.Try(func() { outputs = n.translate() }); err != nil {
			panic(status.Errorf(status.CodeOf(err), "", "node %q, a %s: %w", name, n.op, err))
		}
		r.made[name] = outputs
		delete(r.visiting, name)
	}
	i, err := strconv.Atoi(cmp.Or(index, "0"))
	if err != nil || i < 0 || i >= len(outputs) {
		raw.Failf("", "node %q has no output %s that can be read", name, index)
	}
	return outputs[i]
}
