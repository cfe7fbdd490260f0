package eager

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/lineage"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// An Interceptor is a handler that sees ops: a tape, a trace, an arena. The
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
	// Inputs holds no nil. A handler finds no variable there, except those that the op
	// writes and the input of ReadVariable.
	Inputs []*Tensor
	// Outputs are new Tensors, and the caller has the one reference to each.
	Outputs []*Tensor
	// Device is where the op runs. If it is nil, the inputs decide.
	Device *devices.Device
	// Gradient, if it is not nil, is a *rules.Rule that replaces the op's own for this call.
	Gradient any
	// KeepOverwritten asks for Overwritten: copies of the variables that the op
	// writes, as they were just before. No other write can come between.
	KeepOverwritten bool
	Overwritten     []*Tensor
	// State is the goroutine's when the call was made.
	State *scope.State

	ahead    uint32 // the stages that it has yet to pass
	depth    int    // the handlers before this index have not yet seen the call
	claimed  bool   // someone has taken on the release of the outputs
	replayed bool   // a plan has made it, which expects dense outputs and may use its inputs again
	writes   int
	lineage  *lineage.Set // for the outputs, until they have it

	// The rest is kept between calls, to spare allocations.
	temporaries []*Tensor
	signature   backend.Signature
	launch      backend.Launch
	locks       locks
}

var (
	calls = sync.Pool{New: func() any { return new(Call) }}

	readOp       = backend.NewOp("ReadVariable")
	packDef      = backend.Lookup("Pack")
	unpackDef    = backend.Lookup("Unpack")
	fusedDef     = backend.Lookup("Fused")
	transferDef  = backend.Lookup("Transfer")
	identityNDef = backend.Lookup("IdentityN")
)

// An Observer is an Interceptor that leaves calls as they are. If it is the only handler, a small
// elementwise op takes the shortcut, and it is told afterwards. The inputs that the op lacks are nil.
type Observer interface {
	Observe(op backend.Op, inputs [3]*Tensor, output *Tensor)
}

// Apply runs an op that has one output.
func Apply(op backend.Op, inputs ...*Tensor) *Tensor {
	state := scope.Current()
	var observer Observer
	if len(state.Handlers) == 1 && !state.Handlers[0].Closed() { // a tape, or the arena of a backward pass
		observer, _ = state.Handlers[0].(Observer)
	}
	if (len(state.Handlers) == 0 || observer != nil) && !state.Task.Cancelled() && unwatched(state, between(Handlers, Kernel)) && !mayBeMissed(state, inputs) {
		if output := runSmall(op, inputs); output != nil {
			if observer != nil {
				var all [3]*Tensor // unlike the slice, a copy does not escape to the heap
				copy(all[:], inputs)
				observer.Observe(op, all, output)
			}
			return output
		}
	}
	return dispatchOne(op, inputs, false)
}

func dispatchOne(op backend.Op, inputs []*Tensor, claimed bool) *Tensor {
	c := dispatch(op, inputs, claimed, nil)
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

// dispatch takes an op through all the stages. The caller recycles the result.
func dispatch(op backend.Op, inputs []*Tensor, claimed bool, gradient any) *Call {
	c := newCall(scope.Current(), op, inputs)
	c.depth, c.claimed, c.Gradient = len(c.State.Handlers), claimed, gradient
	if def := op.Def(); def == packDef || def == unpackDef {
		c.ParallelDevice() // opening one enables the stages that run these two
	}
	c.ahead = stagesOf(c.State)
	c.Next()
	for _, t := range c.temporaries {
		t.Release()
	}
	return c
}

// Replay runs a call that a trace has recorded, from the stage Execution on, and fills outputs. If the
// op has fewer than that, they are followed by what the call overwrote, as for KeepOverwritten.
func Replay(op backend.Op, device *devices.Device, keepOverwritten bool, inputs, outputs []*Tensor) {
	state := scope.Current()
	if device == nil && !state.Task.Cancelled() && unwatched(state, between(Execution, Kernel)) {
		if output := runSmall(op, inputs); output != nil {
			outputs[0] = output
			return
		}
	}
	c := newCall(state, op, inputs)
	c.replayed = true
	c.Device, c.KeepOverwritten, c.ahead = device, keepOverwritten, stagesOf(state)&between(Execution, stageCount)
	c.Next()
	copy(outputs[copy(outputs, c.Outputs):], c.Overwritten)
	c.recycle()
}

// newCall ends the goroutine if its cell has been interrupted.
func newCall(state *scope.State, op backend.Op, inputs []*Tensor) *Call {
	if state.Task.Cancelled() {
		scope.Exit()
	}
	c := calls.Get().(*Call)
	c.Op, c.State, c.writes, c.replayed = op, state, 0, false
	if writes := op.Def().Writes; writes != nil {
		c.writes = writes(len(inputs))
	}
	for _, t := range inputs {
		if t == nil {
			panic(NilError(op.Name()))
		}
		c.Inputs = append(c.Inputs, t)
	}
	return c
}

// readVariables is a stage. The reads are ops, so that a tape can connect a gradient to the variable.
func (c *Call) readVariables() {
	needsVariables := c.Op.Def() == readOp.Def()
	for i, t := range c.Inputs {
		if i < c.writes || needsVariables {
			if t.variable == nil {
				panic(NotVariableError(c.Op.Name(), t))
			}
		} else if t.variable != nil {
			c.Convert(i, readOp)
		}
	}
}

// Convert replaces input i by the result of an op on it, which is released when the call ends.
func (c *Call) Convert(i int, op backend.Op) {
	c.Inputs[i] = dispatchOne(op, c.Inputs[i:i+1], true)
	c.temporaries = append(c.temporaries, c.Inputs[i])
}

// ApplyInstead is Apply for a stage that does not call Next. The result becomes the call's next output.
func (c *Call) ApplyInstead(op backend.Op, inputs ...*Tensor) {
	c.Outputs = append(c.Outputs, dispatchOne(op, inputs, c.claimed))
}

// Claim reports whether the caller is the first to take on the release of the outputs.
func (c *Call) Claim() bool {
	first := !c.claimed
	c.claimed = true
	return first
}

func (c *Call) recycle() {
	c.Inputs, c.Outputs, c.temporaries = emptied(c.Inputs), emptied(c.Outputs), emptied(c.temporaries)
	c.launch.In, c.launch.Out = emptied(c.launch.In), emptied(c.launch.Out)
	c.Device, c.State, c.Gradient, c.lineage = nil, nil, nil, nil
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

// Outside runs f, whose ops only the handlers that enclose the intercepting one see.
func (c *Call) Outside(f func()) { scope.WithHandlers(slices.Clip(c.State.Handlers[:c.depth]), f) }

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

// unhandled marks a goroutine that is inside Unhandled.
var unhandled = []scope.Handler{new(scope.Lasting)}

// Unhandled runs f, whose ops neither the handlers nor anomaly detection see. It is for
// the library's own work on a user's tensors, such as printing or saving them.
func Unhandled(f func()) {
	switch {
	case enabled.Load()&(1<<AnomalyDetection) != 0:
		scope.WithHandlers(unhandled, f)
	case len(scope.Current().Handlers) == 0:
		f()
	default:
		scope.WithHandlers(nil, f)
	}
}

// Writes returns how many of the first inputs are variables that the op updates.
func (c *Call) Writes() int { return c.writes }
