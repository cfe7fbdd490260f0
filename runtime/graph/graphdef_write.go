package graph

import (
	"maps"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/runtime/graph/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// graphDefVersion is that of TensorFlow 2.5, which has every op and attribute that is written.
const graphDefVersion = 716

// SaveGraphDef writes the function as a frozen TensorFlow graph, with its variables as constants.
// Its inputs are named input_0, input_1 and so on, and its outputs output_0 and so on.
func (f *Function) SaveGraphDef(uri string) error {
	w := writer{names: map[Output]string{}}
	for _, n := range f.body.nodes {
		if err := tensor.Try(func() { w.names[n.Output(0)] = w.translate(n) }); err != nil {
			return status.Errorf(status.CodeOf(err), "SaveGraphDef", "node %q, a %s: %w", n.Name(), n.def.Op, err)
		}
	}
	err := tensor.Try(func() {
		for i, o := range f.outputs {
			w.addNamed("output_"+strconv.Itoa(i), "Identity", graphDefAttrs{"T": typeAttr(o.Spec().DType)}, w.nameOf(o))
		}
		if len(w.file) > mostGraphDef {
			unsupportedf("a GraphDef cannot take more than %d bytes", mostGraphDef)
		}
	})
	if err != nil {
		return status.Errorf(status.CodeOf(err), "SaveGraphDef", "%w", err)
	}
	return vfs.WriteFile(uri, w.file.With(graphVersions, wire.Message{}.WithInts(versionProducer, graphDefVersion)))
}

type writer struct {
	file  wire.Message
	count int
	names map[Output]string
}

type graphDefAttrs = map[string]wire.Message

func typeAttr(dtype tensor.DType) wire.Message {
	return wire.Message{}.WithInts(attrType, encodeDType(dtype))
}

func intsAttr(lists ...[]int) wire.Message {
	return wire.Message{}.With(attrList, wire.Message{}.WithInts(attrInt, slices.Concat(lists...)...))
}

func (w *writer) addNamed(name, op string, attrs graphDefAttrs, inputs ...string) string {
	node := wire.Message{}.With(nodeName, []byte(name)).With(nodeOp, []byte(op))
	for _, input := range inputs {
		node = node.With(nodeInput, []byte(input))
	}
	for _, key := range slices.Sorted(maps.Keys(attrs)) {
		node = node.With(nodeAttr, wire.Message{}.With(entryKey, []byte(key)).With(entryValue, attrs[key]))
	}
	w.file, w.count = w.file.With(graphNode, node), w.count+1
	return name
}

func (w *writer) add(op string, attrs graphDefAttrs, inputs ...string) string {
	return w.addNamed(op+"_"+strconv.Itoa(w.count), op, attrs, inputs...)
}

func (w *writer) constant(x *tensor.Tensor) string {
	return w.add("Const", graphDefAttrs{"dtype": typeAttr(x.DType()), "value": wire.Message{}.With(attrTensor, encodeTensor(x))})
}

func (w *writer) ints(values []int) string { return w.constant(tensor.Of(values).As(tensor.Int32)) }

func (w *writer) nameOf(o Output) string {
	if o.Index > 0 {
		unsupportedf("only a node's first output is supported, not %v", o)
	}
	return w.names[o]
}

// translate writes the nodes that give n's first output, and returns the last one's name.
func (w *writer) translate(n *Node) string {
	if n.Stateful() || len(n.outputs) == 0 || n.traced != nil || n.call != nil {
		unsupportedf("this op is not supported")
	}
	op, dtype := n.primitive, n.outputs[0].DType
	attrs := graphDefAttrs{"T": typeAttr(dtype)}
	var inputs []string
	for _, o := range n.def.Inputs {
		name := w.nameOf(o)
		if from := o.Spec().DType; from != dtype {
			name = w.add("Cast", graphDefAttrs{"SrcT": typeAttr(from), "DstT": typeAttr(dtype)}, name)
		}
		inputs = append(inputs, name)
	}
	switch n.def.Op {
	case inputOp:
		shape := wire.Message{}.With(attrShape, encodeShape(n.outputs[0]))
		return w.addNamed("input_"+strconv.Itoa(n.id), "Placeholder", graphDefAttrs{"dtype": attrs["T"], "shape": shape})
	case constantOp:
		return w.constant(n.def.Attrs["value"].(*tensor.Tensor))
	case "ReadVariable", "Cast", "Transfer":
		return inputs[0]
	case "Reshape":
		return w.add("Reshape", attrs, inputs[0], w.ints(op.Ints("shape")))
	case "Permute":
		return w.add("Transpose", attrs, inputs[0], w.ints(op.Ints("order")))
	case "Concat":
		attrs["N"] = wire.Message{}.WithInts(attrInt, len(inputs))
		return w.add("ConcatV2", attrs, append(inputs, w.constant(tensor.Of(int32(op.Int("axis")))))...)
	case "Sum", "Mean", "Max", "Min":
		if op.Bool("keep") {
			attrs["keep_dims"] = wire.Message{}.WithInts(attrBool, 1)
		}
		return w.add(n.def.Op, attrs, inputs[0], w.ints(op.Ints("axes")))
	case "Conv", "MaxPool", "AvgPool":
		return w.window(n, attrs, inputs)
	}
	program, isElementwise := op.Program()
	if !isElementwise {
		return w.add(counterpart(n.def.Op), attrs, inputs...)
	}
	// An op that TensorFlow lacks, such as GELU, is written as its formula.
	for _, step := range program.Expand(func(op string, _ tensor.DType) bool { return indexAmongAlike(op) >= 0 }).Steps {
		if step.DType != dtype || step.Result() != dtype {
			unsupportedf("this op is not supported")
		}
		if step.Op == "" {
			inputs = append(inputs, w.constant(tensor.Of(step.Value).As(dtype)))
			continue
		}
		var arguments []string
		for _, arg := range step.Args {
			arguments = append(arguments, inputs[arg])
		}
		inputs = append(inputs, w.add(counterpart(step.Op), attrs, arguments...))
	}
	return inputs[len(inputs)-1]
}

func indexAmongAlike(op string) int {
	return slices.IndexFunc(alike, func(pair [2]string) bool { return pair[1] == op })
}

// counterpart returns TensorFlow's name for one of our ops.
func counterpart(op string) string {
	if indexAmongAlike(op) < 0 {
		unsupportedf("this op is not supported")
	}
	return alike[indexAmongAlike(op)][0]
}

// window writes a convolution or a pool.
func (w *writer) window(n *Node, typed graphDefAttrs, inputs []string) string {
	op, attrs, one := n.primitive, maps.Clone(typed), []int{1}
	padded := slices.Max(op.Ints("padding")) > 0
	attrs["strides"], attrs["padding"] = intsAttr(one, op.Ints("stride"), one), wire.Message{}.With(attrString, []byte("VALID"))
	padding := slices.Concat([]int{0, 0}, op.Ints("padding"), []int{0, 0})
	if padded && op.Name() == "Conv" && op.Int("groups") > 1 {
		// With oneDNN, as on Intel processors, TensorFlow aborts on a depthwise convolution with explicit padding.
		inputs[0] = w.add("Pad", typed, inputs[0], w.constant(tensor.Of(padding).As(tensor.Int32).Reshape(-1, 2)))
	} else if padded {
		attrs["padding"], attrs["explicit_paddings"] = wire.Message{}.With(attrString, []byte("EXPLICIT")), intsAttr(padding)
	}
	if op.Name() != "Conv" {
		if slices.Max(op.Ints("dilation")) > 1 || padded && op.Name() == "AvgPool" {
			unsupportedf("dilated pools and padded averages are not supported")
		}
		attrs["ksize"] = intsAttr(one, op.Ints("window"), one)
		return w.add(op.Name(), attrs, inputs[0])
	}
	attrs["dilations"] = intsAttr(one, op.Ints("dilation"), one)
	kind, filter := "Conv2D", w.add("Transpose", typed, inputs[1], w.ints([]int{1, 2, 3, 0}))
	if groups, shape, stride := op.Int("groups"), n.def.Inputs[1].Spec().Shape, op.Ints("stride"); groups > 1 {
		if len(shape) != 4 || shape[3] != 1 || stride[0] != stride[1] || slices.Max(op.Ints("dilation")) > 1 {
			unsupportedf("groups are supported only with one input channel each, equal strides and no dilation")
		}
		kind, filter = "DepthwiseConv2dNative", w.add("Reshape", typed, filter, w.ints([]int{shape[1], shape[2], groups, unknown}))
	}
	name := w.add(kind, attrs, inputs[0], filter)
	if len(inputs) == 3 {
		name = w.add("BiasAdd", typed, name, inputs[2])
	}
	return name
}
