package eager

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// An Interceptor is a handler that sees ops: a tape, a trace, a profiler. The
// innermost one is called first, possibly from several goroutines at once.
type Interceptor interface {
	scope.Handler
	// Intercept must set the call's Outputs, most often by calling Next once. It
	// must not keep the Call or its slices, and must Retain the tensors that it keeps.
	Intercept(*Call)
}

// A Call is one op on its way to a device.
type Call struct {
	Op backend.Op
	// Inputs holds no nil, and no variable except those that the op writes and
	// the input of ReadVariable.
	Inputs []*Tensor
	// Outputs are new Tensors, each with one holder: the caller.
	Outputs []*Tensor
	// Device is where the op runs. If it is nil, the inputs decide.
	Device *Device
	// Gradient, if it is not nil, is a *rules.Rule that replaces the op's own for this call.
	Gradient any
	// KeepOverwritten asks for Overwritten: copies of the variables that the op
	// writes, as they were just before. No other write can come between.
	KeepOverwritten bool
	Overwritten     []*Tensor

	state   *scope.State
	depth   int  // the handlers before this index have not yet seen the call
	claimed bool // someone already answers for releasing the outputs
	writes  int
	lineage *lineage // for the outputs, until they have it

	// The rest is kept between calls, to spare allocations.
	snapshots []*Tensor
	signature backend.Signature
	launch    backend.Launch
	locks     []lock
}

var (
	calls = sync.Pool{New: func() any { return new(Call) }}

	readOp       = backend.NewOp("ReadVariable")
	castDef      = backend.Lookup("Cast")
	fusedDef     = backend.Lookup("Fused")
	transferDef  = backend.Lookup("Transfer")
	identityNDef = backend.Lookup("IdentityN")
)

// Apply runs an op that has one output.
func Apply(op backend.Op, inputs ...*Tensor) *Tensor {
	if state := scope.Current(); len(state.Handlers) == 0 && !state.Task.Cancelled() && inspector.Load() == nil && !profile.Active() && !mayBeFollowed(inputs) {
		if output := runSmall(op, inputs); output != nil {
			return output // nobody was there to see it
		}
	}
	c := dispatch(op, inputs, false, nil)
	output := c.Outputs[0]
	c.recycle()
	return output
}

// ApplyAll runs an op that has any number of outputs.
func ApplyAll(op backend.Op, inputs ...*Tensor) []*Tensor {
	return ApplyWithGradient(op, nil, inputs...)
}

// ApplyWithGradient is ApplyAll with a value for the call's Gradient.
func ApplyWithGradient(op backend.Op, gradient any, inputs ...*Tensor) []*Tensor {
	c := dispatch(op, inputs, false, gradient)
	outputs := slices.Clone(c.Outputs)
	c.recycle()
	return outputs
}

// dispatch is the one point that every op goes through.
func dispatch(op backend.Op, inputs []*Tensor, claimed bool, gradient any) *Call {
	state := scope.Current()
	if state.Task.Cancelled() {
		scope.Exit()
	}
	if packedUsed.Load() {
		inputs = unpackInputs(op, inputs, state)
	}
	c := calls.Get().(*Call)
	c.Op, c.state, c.depth, c.claimed, c.writes = op, state, len(state.Handlers), claimed, 0
	c.Gradient = gradient
	if writes := op.Def().Writes; writes != nil {
		c.writes = writes(len(inputs))
	}
	reading := op.Def() == readOp.Def()
	for i, t := range inputs {
		switch {
		case t == nil:
			panic(NilError(op.Name()))
		case i < c.writes || reading:
			if t.variable == nil {
				panic(notVariable(op.Name(), t))
			}
		case t.variable != nil:
			read := dispatch(readOp, inputs[i:i+1], true, nil)
			t = read.Outputs[0]
			read.recycle()
			c.snapshots = append(c.snapshots, t)
		}
		c.Inputs = append(c.Inputs, t)
	}
	if precisionUsed.Load() {
		c.mixPrecision()
	}
	if open := differentiators.Load(); open != nil {
		c.traceLineage(*open)
	}
	if parallelUsed.Load() || op.Def() == packDef || op.Def() == unpackDef {
		c.nextParallel()
	} else {
		c.Next()
	}
	for _, t := range c.snapshots {
		t.Release()
	}
	return c
}

// NilError is the error of an op that was given a nil tensor.
func NilError(op string) error { return status.Errorf(status.InvalidArgument, op, "a tensor is nil") }

func (c *Call) recycle() {
	c.Inputs, c.Outputs, c.snapshots = emptied(c.Inputs), emptied(c.Outputs), emptied(c.snapshots)
	c.launch.In, c.launch.Out = emptied(c.launch.In), emptied(c.launch.Out)
	c.Device, c.state, c.Gradient, c.lineage = nil, nil, nil, nil
	c.KeepOverwritten, c.Overwritten = false, nil
	calls.Put(c)
}

func emptied[T any](s []T) []T {
	var zero T
	for i := len(s) - 1; i >= 0; i-- { // for a few elements, this beats clear
		s[i] = zero
	}
	return s[:0]
}

// Next passes the call to the enclosing handlers, and at last to the device.
func (c *Call) Next() {
	depth := c.depth
	for c.depth--; c.depth >= 0; c.depth-- {
		if h, ok := c.state.Handlers[c.depth].(Interceptor); ok && !h.Closed() {
			h.Intercept(c)
			break
		}
	}
	if c.depth < 0 {
		c.finish()
	}
	if c.depth = depth; c.lineage != nil {
		c.passOnLineage()
	}
}

// Outside runs f, whose ops only the handlers that enclose the intercepting one see.
// Mixed precision is off there, since the call has its dtypes already.
func (c *Call) Outside(f func()) { WithHandlers(unmixed(slices.Clip(c.state.Handlers[:c.depth])), f) }

// WithHandlers runs f under other handlers than the calling goroutine has.
func WithHandlers(handlers []scope.Handler, f func()) {
	install := func(handlers []scope.Handler, outer *scope.State) {
		state := *scope.Current() // afresh, since its task changes if f is cancelled
		state.Handlers, state.Outer = handlers, outer
		scope.Set(state)
	}
	own := scope.Current()
	install(handlers, own)
	defer install(own.Handlers, own.Outer)
	f()
}

// Infer checks the call by its op's shape rule, and returns the specs of its
// outputs. A handler that does not call Next makes the outputs from these.
func (c *Call) Infer() []backend.Spec {
	s := &c.signature
	s.Op, s.In = c.Op, s.In[:0]
	for _, t := range c.Inputs {
		s.In = append(s.In, t.spec)
	}
	s.Infer()
	return s.Out
}

// Unhandled runs f, whose ops no handler sees: they go straight to the device.
func Unhandled(f func()) {
	switch {
	case inspector.Load() != nil:
		WithHandlers(unseen, f)
	case len(scope.Current().Handlers) == 0:
		f()
	default:
		WithHandlers(nil, f)
	}
}

// Writes returns how many of the first inputs are variables that the op updates.
func (c *Call) Writes() int { return c.writes }
