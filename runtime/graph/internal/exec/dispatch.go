package exec

import (
	"maps"
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/trainstep"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
)

// An Inliner is a tracer that may record a call of a function as one node. A compiled call is one.
type Inliner interface {
	Inline(f *ir.Graph, inputs []*eager.Tensor) (outputs []*eager.Tensor, ok bool)
}

// A callable is what Call keeps of a function.
type callable struct {
	once    sync.Once
	program *Program
	held    []*eager.Tensor // the variables that a call may write, among others
}

// Call runs a function through dispatch.
func Call(f *ir.Graph, inputs []*eager.Tensor) []*eager.Tensor { return call(f, inputs, nil) }

// call is Call within a function whose open lengths are outer.
func call(f *ir.Graph, inputs []*eager.Tensor, outer ir.Lengths) (outputs []*eager.Tensor) {
	specs := make([]ir.Spec, len(inputs))
	for i, x := range inputs {
		raw.Need(f.Name, raw.Public(x))
		specs[i] = ir.SpecOf(x.Spec())
	}
	lengths := f.Bind(specs, outer)
	if inliner, ok := eager.OpenTracer().(Inliner); ok && outer == nil {
		if outputs, ok = inliner.Inline(f, inputs); ok {
			return outputs
		}
	}
	c := ir.Memo[callable](f)
	c.once.Do(func() { c.program, c.held = NewProgram(f, nil), f.Holdings().Mutable })
	if !f.Stateful {
		return c.program.dispatch(inputs, lengths)
	}
	trainstep.Run(slices.Concat(inputs, c.held), func() { outputs = c.program.dispatch(inputs, lengths) })
	return outputs
}

// Caller returns Call for one function.
func Caller(f *ir.Graph) trace.Function {
	return func(inputs []*eager.Tensor) []*eager.Tensor { return Call(f, inputs) }
}

// Fetch runs through dispatch the part of a graph that fetches and targets need, given the feeds.
func Fetch(g *ir.Graph, feeds map[ir.Value]*eager.Tensor, fetches []ir.Value, targets []*ir.Node) []*eager.Tensor {
	fed := slices.Collect(maps.Keys(feeds))
	arguments, specs := make([]*eager.Tensor, len(fed)), make([]ir.Spec, len(fed))
	for i, v := range fed {
		arguments[i], specs[i] = feeds[v], ir.SpecOf(feeds[v].Spec())
	}
	lengths := ir.Bind("Run", fed, specs, nil)
	return newProgram(g, g.Needed(fed, fetches, targets), fed, fetches).dispatch(arguments, lengths)
}

func (p *Program) dispatch(arguments []*eager.Tensor, lengths ir.Lengths) []*eager.Tensor {
	r := p.start(arguments)
	r.dispatches, r.lengths = true, lengths
	return trace.Values("Run", p.finish(&r))
}

// dispatch runs a node on the device that it asks for.
func (s *step) dispatch(operands []*eager.Tensor, lengths ir.Lengths) (outputs []*eager.Tensor) {
	var device *devices.Device
	switch {
	case s.ColocateWith != nil:
		device = operands[len(s.Inputs)].Device()
	case s.DeviceName != "":
		device = devices.Open(s.OpName(), s.DeviceName)
	case s.Device != nil && !s.IsOpaque():
		device = devices.Open(s.OpName(), s.Device.Name())
	default:
		return dispatchNode(s.Node, operands, lengths)
	}
	devices.On(device, func() { outputs = dispatchNode(s.Node, operands[:len(s.Inputs)], lengths) })
	return outputs
}

func dispatchNode(n *ir.Node, inputs []*eager.Tensor, lengths ir.Lengths) []*eager.Tensor {
	switch {
	case n.Kind == ir.Imported:
		return n.Go(inputs)
	case n.IsOpaque():
		return trace.Reissue(lengths.Opaque(n), inputs)
	case n.Kind == ir.Length:
		if slices.Contains(slices.Collect(maps.Values(lengths)), ir.Unknown) {
			raw.Failf("Len", "needs one length, but the components of a parallel input differ in theirs; use parallel.Unpack or Gather")
		}
		return []*eager.Tensor{raw.Inner(raw.LengthTensor(lengths.Of(n.Length)))}
	case n.Kind == ir.Call:
		return Call(n.Functions[0], inputs)
	case n.Kind == ir.Control:
		return dispatchControl(n, inputs, lengths)
	case n.Is("ReadVariable"): // which may have been fed a value
		return trace.Values("ReadVariable", inputs)
	case n.Gradient != nil:
		return eager.ApplyWithGradient(n.Op, n.Gradient, inputs...)
	}
	op := lengths.Op(n.Op)
	if n.Is("Reshape") && slices.Contains(n.Op.Ints("shape"), ir.Unknown) { // and not an open length that comes to -1
		op = ir.Settled(op, inputs[0].Spec().Shape)
	}
	outputs := eager.ApplyAll(op, inputs...)
	if lengths != nil {
		needInferred(n, outputs, lengths)
	}
	return outputs
}

// needInferred panics if an op gave other shapes than its rule did for open lengths. A user's rule
// may have treated one as a number, and the nodes after it would then be wrong.
func needInferred(n *ir.Node, outputs []*eager.Tensor, lengths ir.Lengths) {
	for i, y := range outputs {
		if _, ok := lengths.Spec(n.Outputs[i].Spec).Merge(ir.SpecOf(y.Spec())); !ok {
			raw.Failf(n.OpName(), "gives %v, but its shape rule gave %v for open lengths; trace with those axes fixed", y.Spec(), n.Outputs[i].Spec)
		}
	}
}

func dispatchControl(n *ir.Node, inputs []*eager.Tensor, lengths ir.Lengths) []*eager.Tensor {
	// with returns a function whose last arguments are given.
	with := func(f *ir.Graph, rest []*eager.Tensor) trace.Function {
		return func(first []*eager.Tensor) []*eager.Tensor { return call(f, slices.Concat(first, rest), lengths) }
	}
	switch f := n.Functions; n.Label {
	case ir.Cond:
		return trace.Cond(inputs[0], with(f[0], inputs[1:]), with(f[1], inputs[1:]))
	case ir.While:
		state, rest := inputs[:len(n.Outputs)], inputs[len(n.Outputs):]
		return trace.While(with(f[0], rest), with(f[1], rest), state)
	case ir.Scan:
		count := len(f[0].Results)
		return trace.Scan(inputs[count], inputs[:count], with(f[0], inputs[count+1:]))
	case ir.Gradient:
		return trace.Gradient(with(f[0], nil), inputs)
	}
	return trace.PullBack(n, with(n.Functions[0], nil), inputs)
}
