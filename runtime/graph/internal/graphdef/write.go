package graphdef

import (
	"maps"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/protomsg"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// graphDefVersion is that of TensorFlow 2.5, which has every op and attribute that is written.
const graphDefVersion = 716

// Encode returns a function as a frozen graph, with the names input_0 and output_0 onwards.
func Encode(f *ir.Graph) []byte {
	w := writer{names: map[ir.Value]string{}}
	for _, n := range f.Nodes {
		if err := raw.Try(func() { w.names[ir.Value{Node: n}] = w.translate(n) }); err != nil {
			panic(status.Errorf(status.CodeOf(err), "", "node %q, a %s: %w", n.Name, n.OpName(), err))
		}
	}
	for i, v := range f.Results {
		w.addNamed("output_"+strconv.Itoa(i), "Identity", graphDefAttrs{"T": typeAttr(v.Spec().DType)}, w.nameOf(v))
	}
	if len(w.file) > mostGraphDef {
		unsupportedf("a GraphDef cannot take more than %d bytes", mostGraphDef)
	}
	return w.file.With(graphVersions, protomsg.Message{}.WithInts(versionProducer, graphDefVersion))
}

type writer struct {
	file  protomsg.Message
	count int
	names map[ir.Value]string
}

type graphDefAttrs = map[string]protomsg.Message

func typeAttr(dtype tensor.DType) protomsg.Message {
	return protomsg.Message{}.WithInts(attrType, encodeDType(dtype))
}

func intsAttr(lists ...[]int) protomsg.Message {
	return protomsg.Message{}.With(attrList, protomsg.Message{}.WithInts(attrInt, slices.Concat(lists...)...))
}

func (w *writer) addNamed(name, op string, attrs graphDefAttrs, inputs ...string) string {
	node := protomsg.Message{}.With(nodeName, []byte(name)).With(nodeOp, []byte(op))
	for _, input := range inputs {
		node = node.With(nodeInput, []byte(input))
	}
	for _, key := range slices.Sorted(maps.Keys(attrs)) {
		node = node.With(nodeAttr, protomsg.Message{}.With(entryKey, []byte(key)).With(entryValue, attrs[key]))
	}
	w.file, w.count = w.file.With(graphNode, node), w.count+1
	return name
}

func (w *writer) add(op string, attrs graphDefAttrs, inputs ...string) string {
	return w.addNamed(op+"_"+strconv.Itoa(w.count), op, attrs, inputs...)
}

func (w *writer) constant(x *tensor.Tensor) string {
	return w.add("Const", graphDefAttrs{"dtype": typeAttr(x.DType()), "value": protomsg.Message{}.With(attrTensor, encodeTensor(x))})
}

func (w *writer) ints(values []int) string { return w.constant(tensor.Of(values).As(tensor.Int32)) }

// shape writes the shape of a Reshape, which can work out one open length.
func (w *writer) shape(lengths []int) string {
	shape := ir.Spec{Shape: lengths}.Unnamed().Shape
	if slices.Contains(shape[slices.Index(shape, ir.Unknown)+1:], ir.Unknown) {
		unsupportedf("the shape %s has more than one open length; leave only one axis open, or save as ONNX", dims.List(lengths))
	}
	return w.ints(shape)
}

// normalize writes LayerNorm or RMSNorm as its formula.
func (w *writer) normalize(n *ir.Node, typed graphDefAttrs, inputs []string) string {
	x, last, kept := inputs[0], w.ints([]int{-1}), maps.Clone(typed)
	kept["keep_dims"] = protomsg.Message{}.WithInts(attrBool, 1)
	if n.Op.Bool("center") {
		for range 2 { // the second removes the rounding error of the first
			x = w.add("Sub", typed, x, w.add("Mean", kept, x, last))
		}
	}
	epsilon := w.constant(tensor.Of(n.Op.Float("epsilon")).As(n.Outputs[0].DType))
	variance := w.add("AddV2", typed, w.add("Mean", kept, w.add("Square", typed, x), last), epsilon)
	y := w.add("Mul", typed, w.add("Mul", typed, x, w.add("Rsqrt", typed, variance)), inputs[1])
	if len(inputs) == 3 {
		y = w.add("AddV2", typed, y, inputs[2])
	}
	return y
}

func (w *writer) nameOf(o ir.Value) string {
	if o.Index > 0 {
		unsupportedf("only a node's first output is supported, not %v", o)
	}
	return w.names[o]
}

// translate writes the nodes that give n's first output, and returns the last one's name.
func (w *writer) translate(n *ir.Node) string {
	if n.Stateful() || len(n.Outputs) == 0 || n.IsOpaque() || n.Kind == ir.Length || n.Functions != nil {
		unsupportedf("this op is not supported")
	}
	op, dtype := n.Op, n.Outputs[0].DType
	attrs := graphDefAttrs{"T": typeAttr(dtype)}
	var inputs []string
	for _, o := range n.Inputs {
		name := w.nameOf(o)
		if from := o.Spec().DType; from != dtype {
			name = w.add("Cast", graphDefAttrs{"SrcT": typeAttr(from), "DstT": typeAttr(dtype)}, name)
		}
		inputs = append(inputs, name)
	}
	switch n.OpName() {
	case ir.InputOp:
		shape := protomsg.Message{}.With(attrShape, encodeShape(n.Outputs[0].Spec))
		return w.addNamed("input_"+strconv.Itoa(n.ID), "Placeholder", graphDefAttrs{"dtype": attrs["T"], "shape": shape})
	case ir.ConstantOp:
		return w.constant(raw.Public(n.Tensor))
	case "ReadVariable", "Cast", "Transfer":
		return inputs[0]
	case "Reshape":
		return w.add("Reshape", attrs, inputs[0], w.shape(op.Ints("shape")))
	case "Normalize":
		return w.normalize(n, attrs, inputs)
	case "Permute":
		return w.add("Transpose", attrs, inputs[0], w.ints(op.Ints("order")))
	case "Concat":
		attrs["N"] = protomsg.Message{}.WithInts(attrInt, len(inputs))
		return w.add("ConcatV2", attrs, append(inputs, w.constant(tensor.Of(int32(op.Int("axis")))))...)
	case "Sum", "Mean", "Max", "Min":
		if op.Bool("keep") {
			attrs["keep_dims"] = protomsg.Message{}.WithInts(attrBool, 1)
		}
		return w.add(n.OpName(), attrs, inputs[0], w.ints(op.Ints("axes")))
	case "Conv", "MaxPool", "AvgPool":
		return w.window(n, attrs, inputs)
	}
	program, isElementwise := op.Program()
	if !isElementwise {
		return w.add(counterpart(n.OpName()), attrs, inputs...)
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
func (w *writer) window(n *ir.Node, typed graphDefAttrs, inputs []string) string {
	op, attrs, one := n.Op, maps.Clone(typed), []int{1}
	padded := slices.Max(op.Ints("padding")) > 0
	attrs["strides"], attrs["padding"] = intsAttr(one, op.Ints("stride"), one), protomsg.Message{}.With(attrString, []byte("VALID"))
	padding := slices.Concat([]int{0, 0}, op.Ints("padding"), []int{0, 0})
	if padded && op.Name() == "Conv" && op.Int("groups") > 1 {
		// With oneDNN, as on Intel processors, TensorFlow aborts on a depthwise convolution with explicit padding.
		inputs[0] = w.add("Pad", typed, inputs[0], w.constant(tensor.Of(padding).As(tensor.Int32).Reshape(-1, 2)))
	} else if padded {
		attrs["padding"], attrs["explicit_paddings"] = protomsg.Message{}.With(attrString, []byte("EXPLICIT")), intsAttr(padding)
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
	if groups, shape, stride := op.Int("groups"), n.Inputs[1].Spec().Shape, op.Ints("stride"); groups > 1 {
		if len(shape) != 4 || shape[3] != 1 || stride[0] != stride[1] || slices.Max(op.Ints("dilation")) > 1 {
			unsupportedf("groups are supported only with one input channel each, equal strides and no dilation")
		}
		kind, filter = "DepthwiseConv2dNative", w.add("Reshape", typed, filter, w.ints([]int{shape[1], shape[2], groups, ir.Unknown}))
	}
	name := w.add(kind, attrs, inputs[0], filter)
	if len(inputs) == 3 {
		name = w.add("BiasAdd", typed, name, inputs[2])
	}
	return name
}
