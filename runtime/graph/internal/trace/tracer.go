package trace

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
	"github.com/gonabla/gonabla/runtime/status"
)

// A tracer builds the graph of a function, or of one of its branches. It is an eager.Tracer.
type tracer struct {
	session *session
	parent  *tracer
	// outer is set for a branch that may be differentiated: it holds the handlers around it.
	outer  []scope.Handler
	closed atomic.Bool

	mu    sync.Mutex
	graph *ir.Graph
	known map[*eager.Tensor]ir.Value // the tensors from outside
	// captured holds those that became parameters, after the function's own.
	captured []*eager.Tensor
}

// A meaning is what a symbol stands for.
type meaning struct {
	tracer *tracer
	value  ir.Value
	// presence is set for an optional gradient, and inherited for a scaled or clipped form of one.
	presence, inherited *eager.Tensor
	// mixed is set for any other form of one.
	mixed bool
}

func (m *meaning) Presence() **eager.Tensor { return &m.presence }
func (m *meaning) Unscaled() *eager.Tensor  { return cmp.Or(m.presence, m.inherited) }
func (m *meaning) Mixed() *bool             { return &m.mixed }

// markMixed marks the outputs that are other forms of an optional gradient. A reduction to a scalar, such as
// its norm, is not one, and nor is what that scales.
func markMixed(inputs, outputs []*eager.Tensor) {
	for _, x := range inputs {
		from, _ := x.Symbol().(*meaning)
		if from == nil || !from.mixed && from.Unscaled() == nil {
			continue
		}
		for _, y := range outputs {
			to := y.Symbol().(*meaning)
			isScaled := to.inherited != nil && (to.inherited == from.Unscaled() || x.Spec().DType == backend.Bool || len(x.Spec().Shape) == 0)
			if !isScaled && (len(x.Spec().Shape) == 0) == (len(y.Spec().Shape) == 0) {
				to.mixed = true
			}
		}
	}
}

// inheritPresence marks the result of a call that scales or clips an optional gradient, as g.Mul(2) and g.Clip(-1, 1) do.
func inheritPresence(c *eager.Call) {
	name := c.Op.Name()
	scales := name == "Mul" || name == "Div"
	if !scales && !slices.Contains([]string{"Neg", "Cast", "Where", "Minimum", "Maximum", "Clip"}, name) {
		return
	}
	var presence *eager.Tensor
	for _, x := range c.Inputs {
		m, _ := x.Symbol().(*meaning)
		switch spec := x.Spec(); {
		case m != nil && m.Unscaled() != nil && spec.Shape.Equal(c.Outputs[0].Spec().Shape):
			presence = m.Unscaled()
		case !scales && spec.DType != backend.Bool && len(spec.Shape) > 0: // not a bound, but another gradient
			return
		}
	}
	c.Outputs[0].Symbol().(*meaning).inherited = presence
}

var readOp = backend.NewOp("ReadVariable")

func newTracer(s *session, parent *tracer) *tracer {
	return &tracer{session: s, parent: parent, graph: ir.NewFunction(""), known: map[*eager.Tensor]ir.Value{}}
}

func (t *tracer) Close()       { t.closed.Store(true) }
func (t *tracer) Closed() bool { return t.closed.Load() }

func (t *tracer) record(f Function, parameters []ir.Output) *ir.Graph {
	defer t.Close()
	symbols := make([]*eager.Tensor, len(parameters))
	for i, parameter := range parameters {
		symbols[i] = t.symbol(ir.Value{Node: t.graph.AddParameter(parameter)}, parameter.Dense())
		if parameter.IsVariable {
			symbols[i] = symbols[i].AsVariable()
		}
	}
	handlers := []scope.Handler{t}
	for _, h := range scope.Current().Handlers {
		if _, ok := h.(scope.Setting); ok {
			handlers = append(handlers, h)
		}
	}
	var results []*eager.Tensor
	scope.WithHandlers(handlers, func() { results = f(symbols) })
	t.mu.Lock()
	defer t.mu.Unlock()
	t.graph.Results = t.valuesOf("Trace", results)
	return t.graph
}

func (t *tracer) symbol(v ir.Value, layout backend.View) *eager.Tensor {
	return eager.NewSymbol(v.Output().Device, layout, &meaning{tracer: t, value: v})
}

func (t *tracer) symbols(n *ir.Node) []*eager.Tensor {
	symbols := make([]*eager.Tensor, len(n.Outputs))
	for i, output := range n.Outputs {
		symbols[i] = t.symbol(ir.Value{Node: n, Index: i}, output.Dense())
	}
	return symbols
}

// add appends a node with the given inputs.
func (t *tracer) add(n *ir.Node, inputs []*eager.Tensor) *ir.Node {
	charge := profile.CurrentCharge()
	n.Position, n.Backward = charge.Position, charge.Backward
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Closed() {
		panic(status.Errorf(status.FailedPrecondition, n.OpName(), "a goroutine outlived the traced function that started it; wait for it there"))
	}
	n.Inputs = t.valuesOf(n.OpName(), inputs)
	return t.graph.Add(n)
}

func (t *tracer) valuesOf(op string, tensors []*eager.Tensor) []ir.Value {
	return lists.Map(tensors, func(x *eager.Tensor) ir.Value { return t.valueOf(op, x) })
}

// valueOf returns a tensor as a value of the graph. The tracer must be locked.
func (t *tracer) valueOf(op string, x *eager.Tensor) ir.Value {
	m, isSymbol := x.Symbol().(*meaning)
	if isSymbol && m.tracer == t {
		return m.value
	}
	if !isSymbol && x.Symbol() != nil { // one of a compiled function around the trace has a value, and any other is an error
		x.Value(op)
	}
	v, ok := t.known[x]
	switch {
	case ok:
		return v
	case isSymbol && !t.within(m.tracer):
		panic(eager.NoValueError(op, x, false))
	case isSymbol || t.outer != nil: // a tape may be watching even a constant
		v.Node, t.captured = t.graph.AddParameter(ir.OutputOf(x)), append(t.captured, x)
	default:
		x.Retain()
		v.Node = t.graph.Add(ir.NodeFor(x.Resolved()))
	}
	t.known[x] = v
	return v
}

func (t *tracer) within(other *tracer) bool {
	return t != nil && (t == other || t.parent.within(other))
}

func (t *tracer) Intercept(c *eager.Call) {
	if name := c.Op.Name(); t.parent == nil && (name == "Assign" || name == "AssignAdd") {
		needNoOptionalGradient(name, raw.Public(c.Inputs[1]))
	}
	rule, _ := c.Gradient.(*rules.Rule)
	n := &ir.Node{Kind: ir.Primitive, Op: c.Op, Outputs: ir.InferOpenCall(c), Device: ir.DeviceOf(c), KeepsOverwritten: c.KeepOverwritten}
	if t.outer != nil {
		if c.Op.Def() == readOp.Def() { // where the tapes see it
			var value *eager.Tensor
			scope.WithHandlers(t.outer, func() { value = eager.Apply(readOp, c.Inputs[0]) })
			c.Outputs = append(c.Outputs[:0], t.symbols(t.add(&ir.Node{
				Kind: ir.Primitive, Op: backend.NewOp("Identity"), Outputs: []ir.Output{ir.OutputOf(value)},
			}, []*eager.Tensor{value}))...)
			return
		}
		if c.Writes() > 0 || rule != nil && rule.Label != rules.ControlLabel {
			t.refuseGradient()
		}
	}
	t.add(n, c.Inputs)
	c.Outputs = c.Outputs[:0]
	for i, output := range n.Outputs {
		c.Outputs = append(c.Outputs, t.symbol(ir.Value{Node: n, Index: i}, ir.LayoutOf(c, output)))
	}
	ir.SplitOverwritten(c)
	inheritPresence(c)
	markMixed(c.Inputs, c.Outputs)
	if rule != nil && rule.Results > 0 {
		t.keepCustomRule(n, rule)
	}
}

func needNoOptionalGradient(op string, value rules.T) {
	if rules.IsMixed(value) || rules.PresenceForUpdate(value) != nil {
		panic(status.Errorf(status.FailedPrecondition, op,
			"the value comes from a gradient that is nil when a traced branch is not taken, but a trace cannot repeat the Go code that tests for nil; "+
				"update with an optimiser, or use graph.Compile in place of Trace. To assign it anyway, take the gradient from gradients.ValueAndGrad"))
	}
}

func (t *tracer) refuseGradient() { t.session.undifferentiable.Store(true) }

func (t *tracer) Effect(name string, wanted func() bool, f func([]*eager.Tensor), inputs []*eager.Tensor) {
	if t.outer != nil {
		t.refuseGradient()
	}
	present, call := ir.WithoutNils(inputs, f)
	t.add(&ir.Node{Kind: ir.Effect, Label: name, Active: wanted, Go: func(values []*eager.Tensor) []*eager.Tensor {
		call(values)
		return nil
	}}, present)
}

func (t *tracer) NewVariable(op string, initial *eager.Tensor) *eager.Tensor {
	if op == "Variable" { // nothing tells whether the user means to keep it
		panic(status.Errorf(status.FailedPrecondition, op,
			"a function that is being traced cannot make variables (%v); make layers, optimisers and variables outside it", scope.Caller()))
	}
	n := t.add(&ir.Node{
		Kind: ir.NewVariable, Label: "NewVariable", Outputs: []ir.Output{{Spec: ir.SpecOf(initial.Spec()), Device: initial.Device()}},
		Go: func(values []*eager.Tensor) []*eager.Tensor { return []*eager.Tensor{eager.NewVariable(op, values[0])} },
	}, []*eager.Tensor{initial})
	return t.symbols(n)[0].AsVariable()
}

// mayDifferentiate reports whether a tape, or its like, is open inside the tracer.
func (t *tracer) mayDifferentiate() bool {
	return t.outer != nil || slices.ContainsFunc(scope.Current().Handlers[1:], mayFollow)
}

// mayFollow reports whether a handler may take derivatives.
func mayFollow(h scope.Handler) bool {
	switch h.(type) {
	case scope.Setting, *arena.Arena, eager.Tracer:
		return false
	}
	return !h.Closed()
}
