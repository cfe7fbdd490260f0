package eager

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/lineage"
	"github.com/gonabla/gonabla/internal/core/scope"
)

// A Stage is a step on an op's way from its caller to a kernel.
type Stage uint8

// The stages, in the order that a call passes them. Those marked with a package are
// implemented there, and cost nothing until it calls [Stage.Enable].
const (
	// These rewrite the call, so tapes and traces record what they did as ordinary ops.

	PackedVariables Stage = iota // packed: picks each packed variable's component
	readVariables                // replaces each variable by a snapshot of its value
	MixedPrecision               // autocast: casts the inputs
	traceLineage                 // notes the inputs on the outputs, if an open tape will miss the op
	ParallelInputs               // paralleldevice: copies inputs to the parallel device

	// These may need to watch every op, so code that bypasses one must ask CanSkip.

	Handlers         // the goroutine's tapes, traces, arenas and device scopes, innermost first
	AnomalyDetection // firstnan: checks the outputs for NaN and Inf
	Execution        // replaces symbols by their values; Replay enters here
	Profiler         // profile: times the op

	// These make the outputs.

	ParallelKernels // paralleldevice: Pack, Unpack, and Go kernels on each component
	Kernel          // runs the shape rule, and calls the backend

	stageCount
)

// Sets of stages are bit masks.
const alwaysOn = 1<<readVariables | 1<<Handlers | 1<<Execution | 1<<Kernel

func between(from, to Stage) uint32 { return 1<<to - 1<<from }
func first(stages uint32) Stage     { return Stage(bits.TrailingZeros32(stages)) }

type implementation struct {
	run     func(*Call)
	watches func(*scope.State) bool
}

var (
	implementations [stageCount]atomic.Pointer[implementation]
	// enabled is the set of optional stages that are on, and watching those of them that have a watches function.
	enabled, watching atomic.Uint32

	usersMu sync.Mutex
	users   [stageCount]int
)

// Enable turns a stage on for the whole process, until Disable has been called as often.
// run is given each call, under the rules of [Interceptor]. watches reports whether the
// stage must see every op of a goroutine. It is nil for a stage that only rewrites or runs calls.
func (s Stage) Enable(run func(*Call), watches func(*scope.State) bool) {
	usersMu.Lock()
	defer usersMu.Unlock()
	users[s]++
	implementations[s].Store(&implementation{run, watches})
	if enabled.Or(1 << s); watches != nil {
		watching.Or(1 << s)
	}
}

// Disable undoes one call of Enable.
func (s Stage) Disable() {
	usersMu.Lock()
	defer usersMu.Unlock()
	if users[s]--; users[s] == 0 {
		enabled.And(^uint32(1 << s))
		watching.And(^uint32(1 << s))
	}
}

// stagesOf returns the stages that a goroutine's ops pass.
func stagesOf(state *scope.State) uint32 {
	stages := enabled.Load() | alwaysOn
	if lineage.AnyTape() != nil {
		stages |= 1 << traceLineage
	}
	if stages&(1<<AnomalyDetection) != 0 && slices.Contains(state.Handlers, unhandled[0]) {
		stages &^= 1 << AnomalyDetection
	}
	return stages
}

// CanSkip is the one question for a shortcut to ask: may the calling goroutine's ops jump from
// the start of one stage to the start of a later one, or does something between need to see them?
// A compiled plan, which Replay runs, asks CanSkip(Handlers, Execution). A recording, which the
// device runs by itself, also asks CanSkip(Execution, Kernel). The shortcut answers for any [scope.Setting].
func CanSkip(from, to Stage) bool {
	state := scope.Current()
	if from <= Handlers && Handlers < to && slices.ContainsFunc(state.Handlers, scope.Is[Interceptor]) {
		return false
	}
	return unwatched(state, between(from, to))
}

// unwatched is CanSkip without the handlers. It is small enough to be inlined.
func unwatched(state *scope.State, stages uint32) bool {
	return watching.Load()&stages == 0 || !anyWatches(state, stages)
}

func anyWatches(state *scope.State, stages uint32) bool {
	for stages &= stagesOf(state) & watching.Load(); stages != 0; stages &= stages - 1 {
		if implementations[first(stages)].Load().watches(state) {
			return true
		}
	}
	return false
}

// Next passes the call on to the rest of the handlers and stages, which set its Outputs.
func (c *Call) Next() {
	ahead, depth := c.ahead, c.depth
	c.advance()
	if c.ahead, c.depth = ahead, depth; c.lineage != nil {
		inherit(c.Outputs, c.lineage)
		c.lineage = nil
	}
}

// advance runs stages until one takes the call over.
func (c *Call) advance() {
	for {
		stage := first(c.ahead)
		if stage == Handlers && c.depth > 0 && c.runHandler() {
			return
		}
		c.ahead &= c.ahead - 1
		switch stage {
		case readVariables:
			c.readVariables()
		case traceLineage:
			c.traceLineage()
		case Handlers:
		case Execution:
			if values := c.inputValues(); values != nil {
				c.nextWith(values)
				return
			}
		case Kernel:
			c.execute()
			return
		default:
			implementations[stage].Load().run(c)
			return
		}
	}
}

// runHandler gives the call to the next Interceptor outwards, and reports whether there is one.
func (c *Call) runHandler() bool {
	for c.depth > 0 {
		c.depth--
		switch h := c.State.Handlers[c.depth].(type) {
		case *devices.Scope:
			if c.Device == nil {
				c.Device = h.Device
			}
		case Interceptor:
			if !h.Closed() {
				h.Intercept(c)
				return true
			}
		}
	}
	return false
}

// nextWith shows the later stages other inputs than the earlier ones see.
func (c *Call) nextWith(inputs []*Tensor) {
	own := c.Inputs
	defer func() { c.Inputs = own }()
	c.Inputs = inputs
	c.Next()
}
