package gradients

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Rule returns the gradient of each input of a call, or nil for one that gets
// none. Broadcasting, dtypes and devices are undone for it. Written in tensor ops
// on the call's own tensors, it serves for higher derivatives and forward mode too.
type Rule func(*Call) []*tensor.Tensor

// A Call is one run of an op or a function, as its [Rule] sees it.
type Call struct {
	Inputs, Outputs []*tensor.Tensor
	// Grads holds the gradient of each output, with zeros for one that was not
	// used. It is nil only for an output that is neither float nor complex.
	Grads []*tensor.Tensor
	// Attrs holds the op's attributes.
	Attrs map[string]any
	// Wanted tells for which inputs a gradient is needed. The rule may skip the others.
	Wanted []bool
}

// Register gives a gradient rule to an op that has none: one from ops.Register. A
// second rule is an error with the code AlreadyExists, except that a cell may
// replace what a cell registered. What a tape has recorded keeps the rule of that
// time. To change the gradient of a built-in op, wrap it with [Custom].
func Register(op string, rule Rule) error {
	if rule == nil {
		return status.Errorf(status.InvalidArgument, "Register", "the rule for %q is nil; if the op has no gradient, use NotDifferentiable", op)
	}
	return register("Register", op, rules.Rule{Uses: rules.Inputs | rules.Outputs, Backward: func(n *rules.Node) {
		asUser(n, func() { copy(n.InGrads, rule.apply(op, n.Op, n.In, n.Out, n.OutGrads, n.Wanted)) })
	}})
}

// NotDifferentiable declares that an op's results are constants, so that its
// inputs get no gradient and that is no error. Otherwise it is like [Register].
func NotDifferentiable(op string) error {
	return register("NotDifferentiable", op, rules.Rule{Exemption: "it is registered as not differentiable", Constant: true})
}

func register(caller, op string, rule rules.Rule) error {
	def := backend.Lookup(op)
	if def == nil {
		return status.Errorf(status.NotFound, caller, "there is no op named %q; add it with ops.Register first", op)
	}
	if !rules.Add(def, rule) {
		return status.Errorf(status.AlreadyExists, caller, "op %q already has a gradient rule; to use another, wrap the op with gradients.Custom", op)
	}
	return nil
}

// asUser runs user code in a backward pass. What it is shown is never freed, since it may keep that.
func asUser(n *rules.Node, f func()) {
	for _, x := range slices.Concat(n.In, n.Out, n.OutGrads) {
		if x != nil {
			raw.Inner(x).Retain()
		}
	}
	arena.Suspend(f)
}

// apply calls a user's rule, and checks what it returns.
func (rule Rule) apply(name string, op backend.Op, in, out, outGrads []*tensor.Tensor, wanted []bool) []*tensor.Tensor {
	call := &Call{
		Inputs: slices.Clone(in), Outputs: slices.Clone(out), Grads: slices.Clone(outGrads),
		Attrs: map[string]any{}, Wanted: slices.Clone(wanted),
	}
	for _, attr := range op.Def().Attrs {
		call.Attrs[attr.Name] = op.Attr(attr.Name)
	}
	for i, y := range out {
		if call.Grads[i] == nil && inexact(y) {
			call.Grads[i] = tensor.ZerosLike(y)
		}
	}
	grads := slices.Clone(rule(call))
	if len(grads) != len(in) {
		raw.Failf(name, "the gradient rule returned %d gradients for %d inputs; give nil for an input that gets none", len(grads), len(in))
	}
	for i, grad := range grads {
		if grad == nil || !wanted[i] {
			continue
		}
		if !grad.DType().Is(backend.Numbers) || !stretches(raw.Shape(in[i]), raw.Shape(grad)) {
			raw.Failf(name, "the gradient rule returned %v for input %d, which is %v", specOf(grad), i, specOf(in[i]))
		}
		// Summing an axis that no output has would hide a rule's own mistake in broadcasting.
		isOutputShape := func(y *tensor.Tensor) bool { return raw.Shape(y).Equal(raw.Shape(grad)) }
		if raw.Shape(grad).Size() != raw.Shape(in[i]).Size() && !slices.ContainsFunc(out, isOutputShape) {
			raw.Failf(name, "the gradient rule returned %v for input %d, which is %v; it must have that shape, or an output's", specOf(grad), i, specOf(in[i]))
		}
		grads[i] = valueOf(grad)
	}
	return grads
}

// stretches reports whether one shape broadcasts to another.
func stretches(from, to tensor.Shape) bool {
	lead := len(to) - len(from)
	for axis, n := range from {
		if lead < 0 || n != 1 && n != to[lead+axis] {
			return false
		}
	}
	return true
}
