package graph

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Cond returns the result of then if the condition, one Bool, is true, and else that
// of otherwise. Only that function's ops run, and gradients flow through them alone.
// [Trace] records both, and their results must agree in dtype, shape and device.
func Cond(condition *tensor.Tensor, then, otherwise func() *tensor.Tensor) *tensor.Tensor {
	if then == nil || otherwise == nil {
		failf("Cond", "a function is nil")
	}
	listed := func(f func() *tensor.Tensor) func() []*tensor.Tensor {
		return func() []*tensor.Tensor { return []*tensor.Tensor{f()} }
	}
	return CondN(condition, listed(then), listed(otherwise))[0]
}

// CondN is [Cond] for functions with any number of results, or none.
func CondN(condition *tensor.Tensor, then, otherwise func() []*tensor.Tensor) []*tensor.Tensor {
	const op = "Cond"
	if then == nil || otherwise == nil {
		failf(op, "a function is nil")
	}
	inputs := conditionOf(op, condition)
	first := func([]*eager.Tensor) []*eager.Tensor { return valuesOf(op, then()) }
	second := func([]*eager.Tensor) []*eager.Tensor { return valuesOf(op, otherwise()) }
	if !trace.IsOpen() {
		if isTrue(op, inputs[0]) {
			return raw.Publics(first(nil))
		}
		return raw.Publics(second(nil))
	}
	a, b := newBranch(first, nil, &inputs), newBranch(second, nil, &inputs)
	needAlike(op, "the first function returns", "the second", a.results(), b.results())
	choose := func(inputs []*eager.Tensor) *branch {
		if isTrue(op, inputs[0]) {
			return a
		}
		return b
	}
	return raw.Publics(trace.AddControl(&ir.Node{
		Label: op, Outputs: a.results(), Functions: []*ir.Graph{a.graph, b.graph}, Flow: flowOf(0, a, b),
		Call:    func(inputs []*eager.Tensor) []*eager.Tensor { return choose(inputs).run(nil, inputs) },
		Visibly: func(inputs []*eager.Tensor) []*eager.Tensor { return choose(inputs).runVisibly(nil, inputs) },
	}, inputs))
}

// While replaces the state by what body makes of it for as long as condition gives true,
// and returns the last state. body must keep each tensor's dtype, shape and device.
// [Trace] records each function once, however often they then run.
func While(
	condition func(state ...*tensor.Tensor) *tensor.Tensor, body func(state ...*tensor.Tensor) []*tensor.Tensor, initial ...*tensor.Tensor,
) []*tensor.Tensor {
	const op = "While"
	if condition == nil || body == nil {
		failf(op, "a function is nil")
	}
	if len(initial) == 0 {
		failf(op, "the loop needs at least one tensor of state")
	}
	inputs := valuesOf(op, initial)
	outputs := outputsOf(inputs)
	test := func(state []*eager.Tensor) []*eager.Tensor {
		return conditionOf(op, condition(raw.Publics(slices.Clone(state))...))
	}
	advance := func(state []*eager.Tensor) []*eager.Tensor {
		state = valuesOf(op, body(raw.Publics(state)...))
		needAlike(op, "the state is", "the body returns", outputs, outputsOf(state))
		return state
	}
	if !trace.IsOpen() {
		for isTrue(op, test(inputs)[0]) {
			inputs = advance(inputs)
			scope.ExitIfCancelled()
		}
		return raw.Publics(inputs)
	}
	l := loop{size: len(outputs)}
	l.test = newBranch(test, outputs, &inputs)
	l.advance = newBranch(advance, outputs, &inputs)
	return raw.Publics(trace.AddControl(&ir.Node{
		Label: op, Outputs: outputs, Functions: []*ir.Graph{l.test.graph, l.advance.graph}, Flow: flowOf(l.size, l.test, l.advance),
		Call: l.run, Visibly: l.runVisibly,
	}, inputs))
}

// A loop is a traced While. The first size inputs of its node are the initial state.
type loop struct {
	test, advance *branch
	size          int
}

func (l loop) run(inputs []*eager.Tensor) []*eager.Tensor {
	state := make([]*eager.Tensor, l.size)
	for i := range state {
		state[i] = inputs[i].Alias()
	}
	for {
		scope.ExitIfCancelled()
		verdict := l.test.run(state, inputs)[0]
		more := isTrue("While", verdict)
		if verdict.Release(); !more {
			return state
		}
		next := l.advance.run(state, inputs)
		raw.Release(raw.Publics(state)...)
		state = next
	}
}

func (l loop) runVisibly(inputs []*eager.Tensor) []*eager.Tensor {
	state := inputs[:l.size]
	for isTrue("While", l.test.runVisibly(state, inputs)[0]) {
		state = l.advance.runVisibly(state, inputs)
		scope.ExitIfCancelled()
	}
	return state
}

// A branch is a traced function, which finds what it captured among its node's inputs.
type branch struct {
	graph    *ir.Graph
	program  func() *ir.Program
	from, to int
}

// newBranch traces f, and appends what it captures to inputs.
func newBranch(f trace.Function, parameters []ir.Output, inputs *[]*eager.Tensor) *branch {
	traced := trace.RecordBranch(f, parameters)
	b := &branch{graph: traced.Graph, from: len(*inputs), to: len(*inputs) + len(traced.Captured)}
	*inputs = slices.Concat(*inputs, traced.Captured)
	var planned atomic.Pointer[ir.Program] // not by sync.Once, which an interrupt would spoil
	b.program = func() *ir.Program {
		if planned.Load() == nil {
			planned.Store(ir.Plan(optimize(b.graph)))
		}
		return planned.Load()
	}
	return b
}

// flowOf describes branches that take so many tensors of state before what they captured.
func flowOf(state int, branches ...*branch) *ir.Flow {
	flow := new(ir.Flow)
	for _, b := range branches {
		var takes []int
		for i := range b.to {
			if i < state || i >= b.from {
				takes = append(takes, i)
			}
		}
		flow.Takes = append(flow.Takes, takes)
	}
	return flow
}

func (b *branch) results() (outputs []ir.Output) {
	for _, v := range b.graph.Results {
		outputs = append(outputs, v.Output())
	}
	return outputs
}

func (b *branch) run(state, inputs []*eager.Tensor) []*eager.Tensor {
	return b.program().Run(slices.Concat(state, inputs[b.from:b.to]))
}

func (b *branch) runVisibly(state, inputs []*eager.Tensor) []*eager.Tensor {
	return b.graph.RunVisibly(slices.Concat(state, inputs[b.from:b.to]))
}

// valuesOf returns tensors with each variable replaced by its present value.
func valuesOf(op string, xs []*tensor.Tensor) []*eager.Tensor {
	raw.Need(op, xs...)
	values := make([]*eager.Tensor, len(xs))
	for i, x := range xs {
		values[i] = raw.Inner(x.As(x.DType()))
	}
	return values
}

func conditionOf(op string, x *tensor.Tensor) []*eager.Tensor {
	values := valuesOf(op, []*tensor.Tensor{x})
	if x.DType() != tensor.Bool || x.Size() != 1 {
		failf(op, "the condition must be one bool, not %v; compare, and reduce with All or Any", values[0].Spec())
	}
	return values
}

func isTrue(op string, condition *eager.Tensor) bool { return condition.Read(op, nil).([]bool)[0] }

func needAlike(op, firstName, secondName string, first, second []ir.Output) {
	if len(first) != len(second) {
		failf(op, "%s %d tensors, but %s %d", firstName, len(first), secondName, len(second))
	}
	for i, a := range first {
		if b := second[i]; !a.Equal(b) {
			failf(op, "at position %d, %s %v on %s, but %s %v on %s", i, firstName, a.Spec, a.Device.Name(), secondName, b.Spec, b.Device.Name())
		}
	}
}
