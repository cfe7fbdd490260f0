package batching

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A call is one op on examples, as its batching rule sees it.
type call struct {
	op   backend.Op
	size int
	// in holds the batch of each input that is batched, and any other input as it is.
	in      []T
	batched []bool
	// out describes the outputs of one example.
	out []backend.Spec
}

// A rule returns the batches of a call's outputs as new tensors, or nil to leave the call to the loop.
// They need only have their elements in the right order: run reshapes them.
type rule func(*call) []T

// table is written only during initialisation.
var table = map[*backend.Def]rule{}

func define(r rule, ops ...string) {
	for _, op := range ops {
		def := backend.Lookup(op)
		if def == nil || table[def] != nil {
			panic("batching: op " + op + " is unknown, or has two rules")
		}
		table[def] = r
	}
}

func (c *call) run() (outputs []T) {
	if r := table[c.op.Def()]; r != nil {
		outputs = r(c)
	}
	if outputs == nil {
		return c.loop()
	}
	for i, y := range outputs {
		outputs[i] = reshape(y, prepend(c.size, c.out[i].Shape))
	}
	return outputs
}

// loop runs the op for each example.
func (c *call) loop() []T {
	parts, outputs := make([][]T, len(c.out)), make([]T, len(c.out))
	first := c.in[slices.Index(c.batched, true)]
	c.eachExample(c.in, first.Dim(0), func(inputs []T) {
		for i, y := range raw.ApplyAll(c.op, inputs...) {
			parts[i] = append(parts[i], y)
		}
	})
	for i, spec := range c.out {
		if c.size > 0 {
			outputs[i] = tensor.Stack(0, parts[i]...)
		} else {
			spec.Shape = prepend(0, spec.Shape)
			outputs[i] = raw.FromHost(vmapOp, raw.Inner(first).Device(), spec, spec.DType.MakeSlice(0))
		}
	}
	return outputs
}

// eachExample calls f with the inputs of each example in turn. It halves the batches again and again, since
// the gradient of a slice is as large as what was sliced: one slice for each row would take quadratic time.
func (c *call) eachExample(batches []T, rows int, f func(inputs []T)) {
	picked := func(pick func(T) T) []T {
		inputs := slices.Clone(batches)
		for i, x := range inputs {
			if c.batched[i] {
				inputs[i] = pick(x)
			}
		}
		return inputs
	}
	if half := rows / 2; half > 0 {
		c.eachExample(picked(func(x T) T { return x.Slice(0, 0, half) }), half, f)
		c.eachExample(picked(func(x T) T { return x.Slice(0, half, rows) }), rows-half, f)
	} else if rows == 1 {
		f(picked(func(x T) T { return reshape(x, raw.Shape(x)[1:]) }))
	}
}

// shape returns that of one example's input i.
func (c *call) shape(i int) tensor.Shape {
	if c.batched[i] {
		return raw.Shape(c.in[i])[1:]
	}
	return raw.Shape(c.in[i])
}

// whole returns the batch of input i, even if that is the same for all examples.
func (c *call) whole(i int) T {
	if c.batched[i] {
		return c.in[i]
	}
	return repeated(c.in[i], c.size)
}

// aligned returns input i such that it broadcasts against the batch of the first output.
func (c *call) aligned(i int) T {
	if !c.batched[i] {
		return c.in[i]
	}
	ones := slices.Repeat([]int{1}, len(c.out[0].Shape)-len(c.shape(i)))
	return reshape(c.in[i], slices.Concat([]int{c.size}, ones, c.shape(i)))
}

// merged returns the batch of input i with its first two axes made one, for an op that takes a batch anyway.
func (c *call) merged(i int) T { return mergeAxes(c.whole(i), 0) }

// all returns a form of each input.
func (c *call) all(form func(i int) T) []T {
	inputs := make([]T, len(c.in))
	for i := range inputs {
		inputs[i] = form(i)
	}
	return inputs
}

// onlyFirst reports whether the first input alone is batched.
func (c *call) onlyFirst() bool { return !slices.Contains(c.batched[1:], true) }

// leading is the rule of an op that leaves all but its last axes alone.
func leading(c *call) []T { return raw.ApplyAll(c.op, c.all(c.whole)...) }

// nextAxis is the rule of an op that works along the axis of its attribute "axis", in all its inputs.
func nextAxis(c *call) []T {
	return raw.ApplyAll(with(c.op, "axis", c.op.Int("axis")+1), c.all(c.whole)...)
}

// with returns an op with one attribute changed.
func with(op backend.Op, name string, value any) backend.Op {
	values := make([]any, len(op.Def().Attrs))
	for i, attr := range op.Def().Attrs {
		if values[i] = op.Attr(attr.Name); attr.Name == name {
			values[i] = value
		}
	}
	return backend.NewOp(op.Name(), values...)
}

func prepend(n int, shape []int) []int { return slices.Concat([]int{n}, shape) }

// shifted returns what the axes of an example are in its batch.
func shifted(axes []int) []int {
	return lists.Map(axes, func(axis int) int { return axis + 1 })
}

func repeated(x T, times int) T {
	return raw.Apply(backend.NewOp("BroadcastTo", prepend(times, raw.Shape(x))), x)
}

func reshape(x T, shape []int) T {
	if raw.Shape(x).Equal(shape) {
		return x
	}
	return raw.Apply(backend.NewOp("Reshape", shape), x)
}

// mergeAxes makes one of an axis and the next.
func mergeAxes(x T, axis int) T {
	shape := raw.Shape(x)
	return reshape(x, slices.Concat(shape[:axis], tensor.Shape{shape[axis : axis+2].Size()}, shape[axis+2:]))
}
