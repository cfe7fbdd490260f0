package graph

import (
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Cond returns the result of then if the condition, one Bool, is true, and else that
// of otherwise. Only that function's ops run, and gradients flow through them alone.
// [Trace] records both, and their results must agree in dtype, shape and device.
func Cond(condition *tensor.Tensor, then, otherwise func() *tensor.Tensor) *tensor.Tensor {
	if then == nil || otherwise == nil {
		raw.Failf("Cond", "a function is nil")
	}
	listed := func(f func() *tensor.Tensor) func() []*tensor.Tensor {
		return func() []*tensor.Tensor { return []*tensor.Tensor{f()} }
	}
	return CondN(condition, listed(then), listed(otherwise))[0]
}

// CondN is [Cond] for functions with any number of results, or none.
func CondN(condition *tensor.Tensor, then, otherwise func() []*tensor.Tensor) []*tensor.Tensor {
	if then == nil || otherwise == nil {
		raw.Failf("Cond", "a function is nil")
	}
	branch := func(f func() []*tensor.Tensor) trace.Function {
		return func([]*eager.Tensor) []*eager.Tensor { return raw.Inners(f()) }
	}
	return raw.Publics(trace.Cond(raw.Inner(condition), branch(then), branch(otherwise)))
}

// While replaces the state by what body makes of it for as long as condition gives true,
// and returns the last state. body must keep each tensor's dtype, shape and device.
// [Trace] records each function once, however often they then run.
func While(
	condition func(state ...*tensor.Tensor) *tensor.Tensor, body func(state ...*tensor.Tensor) []*tensor.Tensor, initial ...*tensor.Tensor,
) []*tensor.Tensor {
	const op = "While"
	if condition == nil || body == nil {
		raw.Failf(op, "a function is nil")
	}
	if len(initial) == 0 {
		raw.Failf(op, "the loop needs at least one tensor of state")
	}
	test := func(state []*eager.Tensor) []*eager.Tensor {
		return []*eager.Tensor{raw.Inner(condition(raw.Publics(state)...))}
	}
	advance := func(state []*eager.Tensor) []*eager.Tensor { return raw.Inners(body(raw.Publics(state)...)) }
	return raw.Publics(trace.While(test, advance, raw.Inners(initial)))
}
