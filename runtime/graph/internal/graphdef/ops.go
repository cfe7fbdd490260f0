package graphdef

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/protomsg"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A sourceNode is a node of a GraphDef, whose inputs have been translated.
type sourceNode struct {
	*reader
	name, op string
	inputs   []operand
	attrs    map[string]protomsg.Message
}

func (n *sourceNode) add(op string, attrs map[string]any, inputs ...ir.Value) ir.Value {
	added := n.graph.Append(ir.Def{Name: n.graph.FreshName(n.name), Op: op, Inputs: inputs, Attrs: attrs})
	n.inheritBatch(added)
	return ir.Value{Node: added}
}

// apply adds an elementwise op, in the dtype of its last input.
func (n *sourceNode) apply(op string, inputs ...ir.Value) ir.Value {
	return n.add(op, map[string]any{"dtype": inputs[len(inputs)-1].Spec().DType}, inputs...)
}

// number adds a constant in the dtype of the node's first input.
func (n *sourceNode) number(value float64, shape ...int) ir.Value {
	return n.add(ir.ConstantOp, map[string]any{"value": tensor.Of(value).As(n.input(0).Spec().DType).BroadcastTo(shape...)})
}

func (n *sourceNode) permuted(x ir.Value, order ...int) ir.Value {
	return n.add("Permute", map[string]any{"order": order}, x)
}

// input returns an input as a tensor.
func (n *sourceNode) input(i int) ir.Value {
	if i >= len(n.inputs) || n.inputs[i].Node == nil && !n.inputs[i].isList {
		raw.Failf("", "input %d is missing", i)
	}
	return n.tensorOf(n.inputs[i])
}

func (n *sourceNode) all(count int) (inputs []ir.Value) {
	for i := range max(1, count) {
		inputs = append(inputs, n.input(i))
	}
	return inputs
}

func (r *reader) tensorOf(o operand) ir.Value {
	if o.Node != nil || !o.isList {
		return o.Value
	}
	value := tensor.Of((&sourceNode{inputs: []operand{o}}).ints(0)).As(tensor.Int32)
	if o.isScalar {
		value = value.Reshape()
	}
	return ir.Value{Node: r.graph.Append(ir.Def{Op: ir.ConstantOp, Attrs: map[string]any{"value": value}})}
}

func (n *sourceNode) flag(name string) bool { return n.attrs[name].Int(attrBool) != 0 }
func (n *sourceNode) attr(name string) int  { return n.attrs[name].Int(attrInt) }

func (n *sourceNode) float(name string, otherwise float64) float64 {
	if values := n.attrs[name].Floats(attrFloat); len(values) > 0 {
		return values[len(values)-1]
	}
	return otherwise
}

// translate returns the node's outputs.
func (n *sourceNode) translate() []operand {
	if format := string(n.attrs["data_format"].Get(attrString)); format != "" && format != "NHWC" {
		unsupportedf("only channels-last data is supported")
	}
	switch n.op {
	case "NoOp":
		return []operand{{}}
	case "Identity", "IdentityN":
		return n.inputs
	case "Const":
		return []operand{n.constantOperand(decodeTensor(n.attrs["value"].Get(attrTensor)))}
	}
	if list, ok := n.computeList(); ok {
		return []operand{list}
	}
	for _, family := range []func() ir.Value{n.arrangement, n.layer, n.arithmetic} {
		if y := family(); y.Node != nil {
			return []operand{{Value: y}}
		}
	}
	unsupportedf("this op is not supported")
	return nil
}

// arrangement translates the ops that compute nothing. Like the other families, it returns no node for any other op.
func (n *sourceNode) arrangement() ir.Value {
	switch n.op {
	case "Placeholder":
		spec := decodeSpec(n.attrs["dtype"].Int(attrType), n.attrs["shape"].Get(attrShape))
		spec.AnyRank = spec.AnyRank || n.attrs["shape"] == nil
		return n.add(ir.InputOp, map[string]any{"spec": spec})
	case "Reshape":
		return n.reshaped(n.input(0), n.list(1))
	case "Transpose":
		return n.permuted(n.input(0), n.ints(1)...)
	case "ExpandDims":
		return n.expanded(n.input(0), n.scalar(1))
	case "Squeeze":
		return n.squeezed()
	case "StridedSlice":
		return n.stridedSlice()
	case "Pad":
		return n.padded()
	case "ConcatV2":
		parts := n.all(len(n.inputs) - 1)
		return n.concatenated(parts, n.scalar(len(parts)))
	case "Pack":
		parts := n.all(len(n.inputs))
		for i, part := range parts {
			parts[i] = n.expanded(part, n.attr("axis"))
		}
		return n.concatenated(parts, n.attr("axis"))
	}
	return ir.Value{}
}

func (n *sourceNode) scalar(i int) int {
	if len(n.list(i)) != 1 {
		raw.Failf("", "input %d must be one number", i)
	}
	return n.ints(i)[0]
}

func (n *sourceNode) concatenated(parts []ir.Value, axis int) ir.Value {
	return n.add("Concat", map[string]any{"axis": axisIn(axis, len(n.shapeOf(parts[0])))}, parts...)
}

func (n *sourceNode) arithmetic() ir.Value {
	switch n.op {
	case "Cast":
		return n.add("Cast", map[string]any{"dtype": decodeDType(n.attrs["DstT"].Int(attrType))}, n.input(0))
	case "Sum", "Mean", "Max", "Min":
		axes, spec := n.ints(1), n.input(0).Spec()
		if spec.AnyRank || len(axes) == 0 || !spec.DType.Is(backend.Floats) {
			unsupportedf("it must reduce at least one axis of floats whose rank is known")
		}
		for i, axis := range axes {
			axes[i] = axisIn(axis, len(spec.Shape))
		}
		slices.Sort(axes)
		return n.add(n.op, map[string]any{"axes": axes, "keep": n.flag("keep_dims")}, n.input(0))
	case "AddN":
		sum := n.input(0)
		for _, term := range n.all(len(n.inputs))[1:] {
			sum = n.apply("Add", sum, term)
		}
		return sum
	case "SquaredDifference":
		return n.apply("Square", n.apply("Sub", n.all(2)...))
	case "Relu6":
		return n.apply("Minimum", n.apply("ReLU", n.input(0)), n.number(6))
	case "LeakyRelu":
		return n.rectified(n.apply("Mul", n.input(0), n.number(n.float("alpha", 0.2))))
	case "Elu":
		return n.rectified(n.apply("Expm1", n.input(0)))
	case "Selu":
		const alpha, scale = 1.6732632423543772, 1.0507009873554805
		return n.apply("Mul", n.rectified(n.apply("Mul", n.apply("Expm1", n.input(0)), n.number(alpha))), n.number(scale))
	}
	i := slices.IndexFunc(alike, func(pair [2]string) bool { return pair[0] == n.op })
	if i < 0 {
		return ir.Value{}
	}
	if backend.Lookup(alike[i][1]).Elementwise() != 0 {
		return n.apply(alike[i][1], n.all(len(n.inputs))...)
	}
	return n.add(alike[i][1], nil, n.all(len(n.inputs))...)
}

// rectified returns the input where it is positive, and elsewhere another value.
func (n *sourceNode) rectified(elsewhere ir.Value) ir.Value {
	return n.apply("Where", n.apply("Greater", n.input(0), n.number(0)), n.input(0), elsewhere)
}

func (n *sourceNode) layer() ir.Value {
	switch n.op {
	case "MatMul", "BatchMatMulV2":
		operands := n.all(2)
		for i, names := range [][2]string{{"transpose_a", "adj_x"}, {"transpose_b", "adj_y"}} {
			if n.flag(names[0]) || n.flag(names[1]) {
				operands[i] = n.transposed(operands[i])
			}
		}
		return n.add("MatMul", nil, operands...)
	case "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3":
		if n.attrs["is_training"] == nil || n.flag("is_training") {
			unsupportedf("only inference is supported; freeze the model with training off")
		}
		deviation := n.apply("Rsqrt", n.apply("Add", n.input(4), n.number(n.float("epsilon", 1e-4))))
		return n.apply("Add", n.apply("Mul", n.apply("Sub", n.input(0), n.input(3)), n.apply("Mul", deviation, n.input(1))), n.input(2))
	case "Conv2D", "DepthwiseConv2dNative":
		filter, image := n.input(1), n.images(0)
		kernel := n.images(1)
		if slices.Min(kernel) < 1 {
			unsupportedf("the filter's shape must be known, and not empty")
		}
		groups := max(1, image[3]/kernel[2])
		if n.op != "Conv2D" {
			filter, groups = n.reshaped(filter, knownLengths(kernel[0], kernel[1], 1, kernel[2]*kernel[3])), kernel[2]
		}
		attrs := n.window(image, kernel)
		attrs["groups"] = groups
		return n.add("Conv", attrs, n.input(0), n.permuted(filter, 3, 0, 1, 2))
	case "Conv2DBackpropInput":
		result := n.list(0)
		if len(result) != 4 || !result[1].isKnown() || !result[2].isKnown() {
			unsupportedf("the height and width of the result must be known")
		}
		image := []int{ir.Unknown, result[1].times, result[2].times}
		attrs := n.window(image, n.images(1))
		attrs["size"] = image[1:]
		return n.add("ConvTranspose", attrs, n.input(2), n.permuted(n.input(1), 3, 0, 1, 2))
	case "MaxPool", "AvgPool":
		size, image := n.spatial("ksize"), n.images(0)
		attrs := n.window(image, size)
		attrs["window"] = size
		y := n.add(n.op, attrs, n.input(0))
		if n.op == "AvgPool" && slices.Max(attrs["padding"].([]int)) > 0 { // TensorFlow does not count the padding
			y = n.apply("Div", y, n.add(n.op, attrs, n.number(1, 1, image[1], image[2], 1)))
		}
		return y
	}
	return ir.Value{}
}

func (n *sourceNode) transposed(x ir.Value) ir.Value {
	order := lists.Span(0, max(2, len(n.shapeOf(x))))
	slices.Reverse(order[len(order)-2:])
	return n.permuted(x, order...)
}

// images returns the shape of an input that has four axes.
func (n *sourceNode) images(i int) []int {
	spec, ok := n.input(i).Spec().Merge(ir.Spec{DType: n.input(i).Spec().DType, Shape: slices.Repeat([]int{ir.Unknown}, 4)})
	if !ok {
		raw.Failf("", "input %d must have 4 axes, but is %v", i, spec)
	}
	return spec.Shape
}

// spatial returns the height's and the width's entries in an attribute that has one for each axis.
func (n *sourceNode) spatial(name string) []int {
	values := whole(n.attrs[name].Get(attrList)).Ints(attrInt)
	if values == nil && name == "dilations" {
		return []int{1, 1}
	}
	if len(values) != 4 || values[0] != 1 || values[3] != 1 || min(values[1], values[2]) < 1 {
		unsupportedf("%s must be [1 height width 1], not %v", name, values)
	}
	return values[1:3]
}

// window returns the attributes of a convolution or a pool, whose kernel's shape begins with its height and width.
func (n *sourceNode) window(image, kernel []int) map[string]any {
	stride, dilation, padding := n.spatial("strides"), n.spatial("dilations"), []int{0, 0, 0, 0}
	explicit := whole(n.attrs["explicit_paddings"].Get(attrList)).Ints(attrInt)
	switch kind := string(n.attrs["padding"].Get(attrString)); {
	case kind == "VALID":
	case kind == "EXPLICIT" && len(explicit) == 8 && explicit[0]|explicit[1]|explicit[6]|explicit[7] == 0:
		padding = explicit[2:6]
	case kind == "SAME" && min(kernel[0], kernel[1]) > 0 && (min(image[1], image[2]) > 0 || slices.Max(stride) == 1):
		for axis := range 2 {
			length := max(1, image[axis+1]) // which makes no difference at a stride of 1
			total := max(0, (length-1)/stride[axis]*stride[axis]+(kernel[axis]-1)*dilation[axis]+1-length)
			padding[2*axis], padding[2*axis+1] = total/2, total-total/2
		}
	default:
		unsupportedf("padding %q is not supported for images of shape %v", kind, image)
	}
	return map[string]any{"stride": stride, "dilation": dilation, "padding": padding}
}
