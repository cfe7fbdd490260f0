package graph

import (
	"go/token"
	"slices"
	"strconv"

	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/exec"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/graph/internal/trace"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Open returns an argument for [Trace] that is like x, but whose first axes have open lengths with the given names.
// The traced function then takes any lengths there. An empty name leaves an axis fixed, and axes that
// share a name must be equally long in every call. The result has no values.
//
//	fn, err := graph.Trace(model.Forward, graph.Open(ids, "batch", "time"))
func Open(x *tensor.Tensor, names ...string) *tensor.Tensor {
	const op = "Open"
	if raw.Need(op, x); len(names) > x.Rank() {
		raw.Failf(op, "%d names are too many for the shape %v", len(names), raw.Shape(x))
	}
	spec := backend.Spec{DType: x.DType(), Shape: slices.Clone(raw.Shape(x))}
	for axis, name := range names {
		if name == "" {
			continue
		}
		if !token.IsIdentifier(name) && !token.IsKeyword(name) {
			raw.Failf(op, "%q cannot name a length; use letters, digits and underscores, and do not begin with a digit", name)
		}
		spec.Shape[axis] = dims.Named(name)
	}
	if slices.ContainsFunc(spec.Shape, func(n int) bool { return dims.Less(n, 0) }) {
		raw.Inner(x).NeedEven(op)
	}
	return raw.Public(eager.NewSymbol(raw.Inner(x).Device(), backend.View{Spec: spec}, op))
}

// Scan runs a recurrence along axis 1 of x, such as the time of [batch, time, width]. step takes x at one
// position, without that axis, and the state, and returns the next state, with the same dtypes, shapes and devices.
// Scan returns the first tensor of each step's state, stacked along axis 1, and the last state.
// If the axis has an open length, [Trace] records the step once.
func Scan(
	step func(now *tensor.Tensor, state ...*tensor.Tensor) []*tensor.Tensor, x *tensor.Tensor, initial ...*tensor.Tensor,
) (all *tensor.Tensor, last []*tensor.Tensor) {
	const op = "Scan"
	count := len(initial)
	raw.Need(op, x)
	switch raw.Need(op, initial...); {
	case step == nil:
		raw.Failf(op, "the function is nil")
	case x.Rank() < 2:
		raw.Failf(op, "the sequence has shape %v, but must be [batch, time, ...]", raw.Shape(x))
	case count == 0 || initial[0].Rank() == 0:
		raw.Failf(op, "the state needs a first tensor, of shape [batch, ...]")
	}
	results := raw.Publics(trace.Scan(raw.Inner(x), raw.Inners(initial), func(arguments []*eager.Tensor) []*eager.Tensor {
		return raw.Inners(step(raw.Public(arguments[count]), raw.Publics(arguments[:count:count])...))
	}))
	return results[count], results[:count:count]
}

// retraced returns the function as a trace of its call gives it: with no calls, imported ops or unnamed lengths.
// An unnamed length gets a name of its own or, if the ops need some to be equal, one for its axis.
func (f *Function) retraced(op string) (g *ir.Graph) {
	attempt := func(nameOf func(input, axis int) string) {
		var parameters []ir.Output
		for i, v := range ir.Values(f.graph.Parameters) {
			spec := v.Spec().Checked(op)
			if spec.AnyRank {
				raw.Failf(op, "input %v is %v; trace the function's Call with graph.Open first", v, spec)
			}
			for axis, n := range spec.Shape {
				if n == ir.Unknown {
					spec.Shape[axis] = dims.Named(nameOf(i, axis))
				}
			}
			parameters = append(parameters, ir.Output{Spec: spec, Device: devices.Default()})
		}
		autocast.With(false, func() { g = record(op, exec.Caller(&f.graph), parameters).Named(f.Name()) }) // it has its casts already
	}
	byAxis := func(_, axis int) string { return "axis_" + strconv.Itoa(axis) }
	distinct := func(input, axis int) string { return "input_" + strconv.Itoa(input) + "_" + byAxis(input, axis) }
	if raw.Try(func() { attempt(distinct) }) != nil {
		attempt(byAxis)
	}
	return g
}
