package trace

import (
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
)

// Cond is graph.CondN: Go's if, or in a trace a node with both branches. Those are given no parameters.
func Cond(condition *eager.Tensor, then, otherwise Function) []*eager.Tensor {
	const op = ir.Cond
	condition = conditionOf(op, condition)
	first := func([]*eager.Tensor) []*eager.Tensor { return Values(op, then(nil)) }
	second := func([]*eager.Tensor) []*eager.Tensor { return Values(op, otherwise(nil)) }
	if !IsOpen() {
		if IsTrue(op, condition) {
			return first(nil)
		}
		return second(nil)
	}
	functions, arguments := recordBranches(op, nil, first, second)
	a, b := resultsOf(functions[0]), resultsOf(functions[1])
	needAlike(op, "the first function returns", "the second", a, b)
	return addControl(&ir.Node{Label: op, Outputs: a, Functions: functions}, slices.Insert(arguments, 0, condition))
}

// While is graph.While: Go's for, or in a trace a node with the condition and the body.
func While(condition, body Function, initial []*eager.Tensor) []*eager.Tensor {
	const op = ir.While
	state := Values(op, initial)
	outputs := ir.OutputsOf(state)
	test := func(state []*eager.Tensor) []*eager.Tensor {
		return []*eager.Tensor{conditionOf(op, condition(slices.Clone(state))[0])}
	}
	advance := func(state []*eager.Tensor) []*eager.Tensor {
		state = Values(op, body(state))
		needAlike(op, "the state is", "the body returns", outputs, ir.OutputsOf(state))
		return state
	}
	if !IsOpen() {
		for IsTrue(op, test(state)[0]) {
			state = advance(state)
			scope.ExitIfCancelled()
		}
		return state
	}
	functions, arguments := recordBranches(op, state, test, advance)
	return addControl(&ir.Node{Label: op, Outputs: outputs, Functions: functions}, arguments)
}

// recordBranches traces the functions of a Control node, inside the open trace. Each
// takes all the arguments: the state, and then what each of them captured from outside.
func recordBranches(op string, state []*eager.Tensor, branches ...Function) (functions []*ir.Graph, arguments []*eager.Tensor) {
	parent, tracers := eager.OpenTracer().(*tracer), make([]*tracer, len(branches))
	arguments = slices.Clone(state)
	for i, f := range branches {
		t := newTracer(parent.session, parent)
		if parent.mayDifferentiate() {
			t.outer = scope.Current().Handlers
		}
		t.record(f, ir.OutputsOf(state))
		tracers[i], arguments = t, append(arguments, t.captured...)
	}
	for i, t := range tracers {
		g := t.graph
		own := g.Parameters[len(state):]
		g.Parameters = slices.Clip(g.Parameters[:len(state)])
		for _, other := range tracers {
			if other == t {
				g.Parameters = append(g.Parameters, own...)
				continue
			}
			for _, x := range other.captured {
				g.AddParameter(ir.OutputOf(x))
			}
		}
		functions = append(functions, g.Named(ir.NestedAttrs[op][i]))
	}
	return functions, arguments
}

func resultsOf(f *ir.Graph) []ir.Output { return lists.Map(f.Results, ir.Value.Output) }

// Values returns tensors with each variable replaced by its present value. None may be nil.
func Values(op string, tensors []*eager.Tensor) []*eager.Tensor {
	xs := raw.Publics(tensors)
	raw.Need(op, xs...)
	values := make([]*eager.Tensor, len(xs))
	for i, x := range xs {
		values[i] = raw.Inner(x.As(x.DType()))
	}
	return values
}

func conditionOf(op string, x *eager.Tensor) *eager.Tensor {
	x = Values(op, []*eager.Tensor{x})[0]
	if x.Spec().DType != backend.Bool || raw.Public(x).Size() != 1 {
		raw.Failf(op, "the condition must be one bool, not %v; compare, and reduce with All or Any", x.Spec())
	}
	return x
}

// IsTrue waits for one Bool.
func IsTrue(op string, condition *eager.Tensor) bool { return condition.Read(op, nil).([]bool)[0] }

func needAlike(op, firstName, secondName string, first, second []ir.Output) {
	if len(first) != len(second) {
		raw.Failf(op, "%s %d tensors, but %s %d", firstName, len(first), secondName, len(second))
	}
	for i, a := range first {
		if b := second[i]; !a.Equal(b) {
			raw.Failf(op, "at position %d, %s %v on %s, but %s %v on %s", i, firstName, a.Known(), a.Device.Name(), secondName, b.Known(), b.Device.Name())
		}
	}
}

// Reissue does what an opaque node of another graph does, in the open trace or else at once. No tape can follow it.
func Reissue(n *ir.Node, inputs []*eager.Tensor) []*eager.Tensor {
	t, _ := eager.OpenTracer().(*tracer)
	switch {
	case slices.ContainsFunc(scope.Current().Handlers, mayFollow) || t != nil && t.outer != nil:
		panic(status.Errorf(status.Unimplemented, n.OpName(), "this node of a traced function cannot run under a tape; differentiate before tracing"))
	case t != nil:
		copied := *n
		copied.Constraints = ir.Constraints{}
		if t.add(&copied, inputs); n.Kind == ir.NewVariable {
			return []*eager.Tensor{t.symbols(&copied)[0].AsVariable()}
		}
		return t.symbols(&copied)
	case n.Kind == ir.Effect:
		if n.Bound == 0 { // a plan's effects belong to the compiled call that it is made for
			eager.EffectWhile(n.Label, n.Active, func(values []*eager.Tensor) { n.Go(values) }, inputs...)
		}
		return nil
	case n.Kind == ir.NewVariable:
		return n.Go(inputs)
	}
	scope.Flush()
	outputs := make([]*eager.Tensor, len(n.Outputs))
	eager.Replay(n.Op, n.Device, n.KeepsOverwritten, inputs, outputs)
	return outputs
}
