package graph

import (
	"os"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// LoadGraphDef reads a frozen TensorFlow graph as a function that gives the named nodes' results.
// Its inputs are the placeholders that those need, in the file's order.
func LoadGraphDef(path string, outputs ...string) (*Function, error) {
	return loading("LoadGraphDef", path, func() (*Function, error) {
		if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > mostGraphDef) {
			failf("", "this is not a regular file of at most %d bytes", mostGraphDef)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if len(outputs) == 0 {
			failf("", "name at least one output")
		}
		r := reader{sources: map[string]wire.Message{}, made: map[string]Output{}, visiting: map[string]bool{}}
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
			results = append(results, r.output(name))
		}
		for _, name := range names {
			if o := r.made[name]; o.Node != nil && o.Node.def.Op == inputOp {
				inputs = append(inputs, o)
			}
		}
		return r.graph.Function("graphdef", inputs, results)
	})
}

// A reader translates the nodes of a GraphDef as they are asked for.
type reader struct {
	graph    Graph
	sources  map[string]wire.Message
	made     map[string]Output
	visiting map[string]bool
}

// longestPath bounds the recursion of a reader.
const longestPath = 100_000

// output returns what a reference such as "dense:0" or "^dense" names.
func (r *reader) output(reference string) Output {
	name, index, _ := strings.Cut(strings.TrimPrefix(reference, "^"), ":")
	source := r.sources[name]
	o, done := r.made[name]
	switch {
	case source == nil:
		panic(status.Errorf(status.NotFound, "", "there is no node %q", name))
	case r.visiting[name] || len(r.visiting) > longestPath:
		failf("", "node %q lies on a cycle, or on a path of more than %d nodes", name, longestPath)
	case !done:
		r.visiting[name] = true
		n := sourceNode{graph: &r.graph, name: name, op: string(source.Get(nodeOp)), attrs: map[string]wire.Message{}}
		for _, reference := range source.All(nodeInput) {
			// No op that can be read has effects, so a control input need only be readable.
			if input := r.output(string(reference)); !strings.HasPrefix(string(reference), "^") {
				n.inputs = append(n.inputs, input)
			}
		}
		for _, entry := range source.All(nodeAttr) {
			n.attrs[string(entry.Get(entryKey))] = entry.Get(entryValue)
		}
		if err := tensor.Try(func() { o = n.translate() }); err != nil {
			panic(status.Errorf(status.CodeOf(err), "", "node %q, a %s: %w", name, n.op, err))
		}
		r.made[name] = o
		delete(r.visiting, name)
	}
	if index != "" && index != "0" {
		failf("", "node %q has no output %s", name, index)
	}
	return o
}

type sourceNode struct {
	graph    *Graph
	name, op string
	inputs   []Output
	attrs    map[string]wire.Message
}

func (n *sourceNode) add(op string, attrs map[string]any, inputs ...Output) Output {
	return n.graph.add(NodeDef{Name: n.graph.freshName(n.name), Op: op, Inputs: inputs, Attrs: attrs}).Output(0)
}

func (n *sourceNode) permuted(x Output, order ...int) Output {
	def := NodeDef{Name: n.graph.freshName(n.name + "/permuted"), Op: "Permute", Inputs: []Output{x}, Attrs: map[string]any{"order": order}}
	return n.graph.add(def).Output(0)
}

func (n *sourceNode) input(i int) Output {
	if i >= len(n.inputs) || n.inputs[i].Node == nil {
		failf("", "input %d is missing", i)
	}
	return n.inputs[i]
}

// constantInts returns an input that is an attribute of our op.
func (n *sourceNode) constantInts(i int) []int {
	source := n.input(i).Node
	for source.def.Op == "Identity" {
		source = source.def.Inputs[0].Node
	}
	value, ok := source.def.Attrs["value"].(*tensor.Tensor)
	if !ok || value.Size() > 254 {
		unsupportedf("input %d must be a short constant", i)
	}
	return value.Ints()
}

func (n *sourceNode) flag(name string) bool { return n.attrs[name].Int(attrBool) != 0 }

func (n *sourceNode) translate() Output {
	if format := string(n.attrs["data_format"].Get(attrString)); format != "" && format != "NHWC" || n.flag("adj_x") || n.flag("adj_y") {
		unsupportedf("only channels-last data is supported, and no adjoint operands")
	}
	switch n.op {
	case "NoOp":
		return Output{}
	case "Placeholder":
		spec := decodeSpec(n.attrs["dtype"].Int(attrType), n.attrs["shape"].Get(attrShape))
		spec.AnyRank = spec.AnyRank || n.attrs["shape"] == nil
		return n.add(inputOp, map[string]any{"spec": spec})
	case "Const":
		return n.add(constantOp, map[string]any{"value": decodeTensor(n.attrs["value"].Get(attrTensor))})
	case "Cast":
		return n.add("Cast", map[string]any{"dtype": decodeDType(n.attrs["DstT"].Int(attrType))}, n.input(0))
	case "MatMul":
		operands := []Output{n.input(0), n.input(1)}
		for i, name := range []string{"transpose_a", "transpose_b"} {
			if n.flag(name) {
				operands[i] = n.permuted(operands[i], 1, 0)
			}
		}
		return n.add("MatMul", nil, operands...)
	case "Reshape":
		return n.add("Reshape", map[string]any{"shape": n.constantInts(1)}, n.input(0))
	case "Transpose":
		return n.add("Permute", map[string]any{"order": n.constantInts(1)}, n.input(0))
	case "Sum", "Mean":
		axes, spec := n.constantInts(1), n.input(0).Spec()
		if spec.AnyRank || len(axes) == 0 || !spec.DType.Is(backend.Floats) {
			unsupportedf("it must reduce at least one axis of floats whose rank is known")
		}
		for i, axis := range axes {
			if axis < 0 {
				axes[i] += len(spec.Shape)
			}
		}
		slices.Sort(axes)
		return n.add(n.op, map[string]any{"axes": axes, "keep": n.flag("keep_dims")}, n.input(0))
	case "Conv2D":
		weight := n.permuted(n.input(1), 3, 0, 1, 2)
		return n.add("Conv", n.window(weight.Spec().Shape), n.input(0), weight)
	case "MaxPool", "AvgPool":
		size := n.spatial("ksize")
		attrs := n.window([]int{1, size[0], size[1], 1})
		if attrs["window"] = size; n.op == "AvgPool" && slices.Max(attrs["padding"].([]int)) > 0 {
			unsupportedf("padding is not supported")
		}
		return n.add(n.op, attrs, n.input(0))
	}
	i := slices.IndexFunc(alike, func(pair [2]string) bool { return pair[0] == n.op })
	if i < 0 {
		unsupportedf("this op is not supported")
	}
	var attrs map[string]any
	if backend.Lookup(alike[i][1]).Elementwise() != 0 {
		attrs = map[string]any{"dtype": n.input(0).Spec().DType}
	}
	return n.add(alike[i][1], attrs, n.inputs...)
}

// spatial returns the height's and the width's entries in an attribute that has one for each axis.
func (n *sourceNode) spatial(name string) []int {
	values := n.attrs[name].Get(attrList).Ints(attrInt)
	if values == nil && name == "dilations" {
		return []int{1, 1}
	}
	if len(values) != 4 || values[0] != 1 || values[3] != 1 || min(values[1], values[2]) < 1 {
		unsupportedf("%s must be [1 height width 1], not %v", name, values)
	}
	return values[1:3]
}

// window returns the attributes of a convolution or a pool, whose height and width are kernel's axes 1 and 2.
func (n *sourceNode) window(kernel []int) map[string]any {
	stride, dilation, padding := n.spatial("strides"), n.spatial("dilations"), []int{0, 0, 0, 0}
	explicit := n.attrs["explicit_paddings"].Get(attrList).Ints(attrInt)
	switch kind, image := string(n.attrs["padding"].Get(attrString)), n.input(0).Spec().Shape; {
	case kind == "VALID":
	case kind == "EXPLICIT" && len(explicit) == 8 && explicit[0]|explicit[1]|explicit[6]|explicit[7] == 0:
		padding = explicit[2:6]
	case kind == "SAME" && len(image) == 4 && len(kernel) == 4 && min(image[1], image[2], kernel[1], kernel[2]) > 0:
		for axis := range 2 {
			length := image[axis+1]
			total := max(0, (length-1)/stride[axis]*stride[axis]+(kernel[axis+1]-1)*dilation[axis]+1-length)
			padding[2*axis], padding[2*axis+1] = total/2, total-total/2
		}
	default:
		unsupportedf("padding %q is not supported for images of shape %v", kind, image)
	}
	return map[string]any{"stride": stride, "dilation": dilation, "padding": padding}
}
