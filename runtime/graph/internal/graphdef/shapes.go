package graphdef

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// TensorFlow computes shapes with ops, as the graph runs. Our ops take them as attributes,
// so a reader works them out, as multiples of the lengths that it cannot know.

// A length is a number, times an unknown length unless of is the zero axisOf.
type length struct {
	times int
	of    axisOf
}

type axisOf struct {
	output ir.Value
	axis   int
}

func (l length) isKnown() bool { return l.of.output.Node == nil }

func product(lengths ...length) length {
	total := length{times: 1}
	for _, l := range lengths {
		if total.times *= l.times; !l.isKnown() {
			if !total.isKnown() {
				unsupportedf("a product of two unknown lengths is not supported")
			}
			total.of = l.of
		}
	}
	return total
}

func knownLengths(values ...int) []length {
	return lists.Map(values, func(value int) length { return length{times: value} })
}

// An operand is an output of a GraphDef's node: a tensor, a short list of integers, or both.
type operand struct {
	ir.Value
	list             []length
	isList, isScalar bool
}

// shapeOf returns the lengths of an output's axes.
func (r *reader) shapeOf(o ir.Value) []length {
	spec := o.Spec()
	if spec.AnyRank {
		unsupportedf("the rank of %v must be known", o)
	}
	lengths := knownLengths(spec.Shape...)
	for axis, n := range spec.Shape {
		if batch, ok := r.batches[o]; ok && axis == 0 {
			lengths[0] = batch
		} else if n == ir.Unknown {
			lengths[axis] = length{1, axisOf{o, axis}}
		}
	}
	return lengths
}

func onlyBatchIsUnknown(spec ir.Spec) bool {
	return len(spec.Shape) > 0 && spec.Shape[0] == ir.Unknown && !slices.Contains(spec.Shape[1:], ir.Unknown)
}

// inheritBatch notes the unknown first length of a node's result, if it is that of its inputs.
func (r *reader) inheritBatch(n *ir.Node) {
	if !onlyBatchIsUnknown(n.Outputs[0].Spec) || n.OpName() == "Reshape" || n.OpName() == "Concat" && n.Op.Int("axis") == 0 {
		return
	}
	var batches []length
	for _, o := range n.Inputs {
		if spec := o.Spec(); onlyBatchIsUnknown(spec) {
			batches = append(batches, r.shapeOf(o)[0])
		} else if spec.IsPartial() {
			return
		}
	}
	if len(slices.Compact(batches)) == 1 {
		r.batches[ir.Value{Node: n}] = batches[0]
	}
}

// reshaped gives x a shape, in which one known length may be -1.
func (n *sourceNode) reshaped(x ir.Value, lengths []length) ir.Value {
	lengths = slices.Clone(lengths)
	free := slices.Index(lengths, length{times: ir.Unknown})
	if free >= 0 && (onlyBatchIsUnknown(x.Spec()) || !x.Spec().IsPartial()) {
		all, others := product(n.shapeOf(x)...), product(slices.Concat(lengths[:free], lengths[free+1:])...)
		switch divides := others.times > 0 && all.times%others.times == 0; {
		case divides && others.of == all.of:
			lengths[free] = length{times: all.times / others.times}
		case divides && others.isKnown():
			lengths[free] = length{all.times / others.times, all.of}
		}
	}
	shape := make([]int, len(lengths))
	for axis, l := range lengths {
		if shape[axis] = l.times; !l.isKnown() {
			shape[axis] = ir.Unknown
		}
		if shape[axis] == ir.Unknown && slices.Index(shape, ir.Unknown) < axis {
			unsupportedf("a shape with two unknown lengths is not supported")
		}
	}
	y := n.add("Reshape", map[string]any{"shape": shape}, x)
	if onlyBatchIsUnknown(y.Spec()) && !lengths[0].isKnown() {
		n.batches[y] = lengths[0]
	}
	return y
}

// list returns an input that is a shape, or a part of one.
func (n *sourceNode) list(i int) []length {
	if i >= len(n.inputs) || !n.inputs[i].isList {
		unsupportedf("input %d must be a short constant, or be made of shapes", i)
	}
	return n.inputs[i].list
}

// ints returns an input that is an attribute of our op.
func (n *sourceNode) ints(i int) []int {
	values := []int{}
	for _, l := range n.list(i) {
		if !l.isKnown() {
			unsupportedf("input %d must not depend on an unknown length", i)
		}
		values = append(values, l.times)
	}
	return values
}

// constantOperand adds a constant, which is a list too if it could be one.
func (n *sourceNode) constantOperand(value *tensor.Tensor) operand {
	o := operand{Value: n.add(ir.ConstantOp, map[string]any{"value": value}), isScalar: value.Rank() == 0}
	if o.isList = value.DType().Is(backend.Integers) && value.Size() <= 2*ir.MostAxes; o.isList {
		o.list = knownLengths(value.Ints()...)
	}
	return o
}

// computeList carries out an op on shapes, and reports whether the node is one.
func (n *sourceNode) computeList() (result operand, ok bool) {
	if n.op != "Shape" && (len(n.inputs) == 0 || slices.ContainsFunc(n.inputs, func(o operand) bool {
		return !o.isList || o.Node != nil && len(o.Spec().Shape) > 1
	})) {
		return result, false
	}
	switch last := len(n.inputs) - 1; {
	case n.op == "Shape":
		result.list = n.shapeOf(n.input(0))
	case n.op == "Pack" && n.inputs[0].isScalar, n.op == "ConcatV2":
		for _, part := range n.inputs[:last+ints.OneIf(n.op == "Pack")] {
			result.list = append(result.list, part.list...)
		}
	case n.op == "GatherV2":
		for _, index := range n.ints(1) {
			result.list = append(result.list, n.list(0)[axisIn(index, len(n.list(0)))])
		}
		result.isScalar = n.inputs[1].isScalar
	case n.op == "Prod" && len(n.list(1)) == 1:
		result.list, result.isScalar = []length{product(n.list(0)...)}, !n.flag("keep_dims")
	case n.op == "Mul" && last == 1 && n.inputs[0].isScalar && n.inputs[1].isScalar:
		result.list, result.isScalar = []length{product(n.list(0)[0], n.list(1)[0])}, true
	case n.op == "StridedSlice" && len(n.list(1)) == 1 && n.attr("new_axis_mask")|n.attr("ellipsis_mask") == 0:
		start, step, size := n.cut(0, len(n.list(0)))
		for i := range size {
			result.list = append(result.list, n.list(0)[start+i*step])
		}
		result.isScalar = n.masked("shrink_axis_mask", 0)
	default:
		return result, false
	}
	if len(result.list) > ir.MostAxes || result.isScalar && len(result.list) != 1 {
		raw.Failf("", "%d lengths do not make such a shape", len(result.list))
	}
	result.isList = true
	return result, true
}

// axisIn returns an index that may count from the end.
func axisIn(index, size int) int {
	if index < -size || index >= size {
		raw.Failf("", "%d is out of range for a length or a rank of %d", index, size)
	}
	return (index + size) % size
}

func (n *sourceNode) masked(mask string, entry int) bool { return n.attr(mask)>>entry&1 != 0 }

// cut returns the positions that one entry of a StridedSlice picks from an axis, as in Python.
func (n *sourceNode) cut(entry, length int) (start, step, size int) {
	begins, ends, steps := n.ints(1), n.ints(2), n.ints(3)
	if len(ends) != len(begins) || len(steps) != len(begins) || steps[entry] == 0 {
		raw.Failf("", "the bounds and strides %v, %v and %v are not valid", begins, ends, steps)
	}
	if n.masked("shrink_axis_mask", entry) {
		return axisIn(begins[entry], length), 1, 1
	}
	step = steps[entry]
	back := ints.OneIf(step < 0)
	bound := func(mask string, index int, atEnd bool) int {
		if n.masked(mask, entry) {
			index = ints.OneIf(atEnd)*(length+1) - 1
		} else if index < 0 {
			index += length
		}
		return min(max(index, -back), length-back)
	}
	start = bound("begin_mask", begins[entry], step < 0)
	if span := bound("end_mask", ends[entry], step > 0) - start; span != 0 && span < 0 == (step < 0) {
		return start, step, (span-1+2*back)/step + 1
	}
	return 0, 1, 0
}

func (n *sourceNode) stridedSlice() ir.Value {
	x, entries := n.input(0), len(n.list(1))
	lengths, axis := n.shapeOf(x), 0
	var shape []length
	for entry := range entries {
		switch {
		case n.masked("ellipsis_mask", entry):
			end := len(lengths)
			for later := entry + 1; later < entries; later++ {
				end -= ints.OneIf(!n.masked("new_axis_mask", later))
			}
			shape, axis = append(shape, lengths[axis:max(axis, end)]...), max(axis, end)
			continue
		case n.masked("new_axis_mask", entry):
			shape = append(shape, length{times: 1})
			continue
		}
		whole, shrinks := lengths[axisIn(axis, len(lengths))], n.masked("shrink_axis_mask", entry)
		if !whole.isKnown() {
			const long = 1 << 40
			if start, step, size := n.cut(entry, long); start != 0 || step != 1 || size != long {
				unsupportedf("a slice of an axis of unknown length is not supported")
			}
		} else if start, step, size := n.cut(entry, whole.times); step != 1 || size != whole.times {
			x, whole.times = n.add("Slice", map[string]any{"axis": axis, "start": start, "step": step, "count": size}, x), size
		}
		if axis++; !shrinks {
			shape = append(shape, whole)
		}
	}
	if n.attr("shrink_axis_mask")|n.attr("new_axis_mask") == 0 {
		return x
	}
	return n.reshaped(x, append(shape, lengths[axis:]...))
}

func (n *sourceNode) expanded(x ir.Value, axis int) ir.Value {
	lengths := n.shapeOf(x)
	return n.reshaped(x, slices.Insert(lengths, axisIn(axis, len(lengths)+1), length{times: 1}))
}

func (n *sourceNode) squeezed() ir.Value {
	lengths, axes := n.shapeOf(n.input(0)), whole(n.attrs["squeeze_dims"].Get(attrList)).Ints(attrInt)
	var kept []length
	for axis, l := range lengths {
		named := slices.Contains(axes, axis) || slices.Contains(axes, axis-len(lengths))
		switch isOne := l == (length{times: 1}); {
		case named && !isOne, len(axes) == 0 && !l.isKnown():
			unsupportedf("axis %d must be known to have the length 1, or be left alone", axis)
		case !named && (len(axes) > 0 || !isOne):
			kept = append(kept, l)
		}
	}
	return n.reshaped(n.input(0), kept)
}

func (n *sourceNode) padded() ir.Value {
	x, widths := n.input(0), n.ints(1)
	lengths := n.shapeOf(x)
	if len(widths) != 2*len(lengths) {
		raw.Failf("", "the widths %v do not suit %v", widths, x.Spec())
	}
	for axis, l := range lengths {
		before, after := widths[2*axis], widths[2*axis+1]
		if before == 0 && after == 0 {
			continue
		}
		if !l.isKnown() {
			unsupportedf("padding of an axis of unknown length is not supported")
		}
		x = n.add("Unslice", map[string]any{"axis": axis, "start": before, "length": before + l.times + after}, x)
	}
	return x
}
