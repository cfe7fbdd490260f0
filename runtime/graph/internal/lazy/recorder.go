// Package lazy implements graph.Compile by lazy evaluation, with a cache of plans. Take
//
//	func(x T) T { return x.Mul(beta).Tanh() }
//
// Every call runs that Go code. The [Recorder] answers Mul and Tanh with symbols, which are tensors with
// a shape and no value yet, and compares each op with those of the cached plans. When the function returns,
// it runs the plan that has just those ops, or optimises a new one, and gives the symbols their values.
// beta is a constant of the first plan. Once it has changed, it is an input of the next.
//
// Reading a value flushes the ops so far. The ops between two flushes are a segment. Most
// functions have one, and each segment has a plan of its own.
package lazy

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/core/trainstep"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/graph/internal/ir"
)

// A Recorder defers the ops of one call. It is an eager.Tracer and a scope.Trace.
type Recorder struct {
	closed atomic.Bool
	// missed is set on a cache miss: no plan begins with the segment's ops.
	missed atomic.Bool

	mu sync.Mutex
	// The pointers are nil once the recorder is closed, since the call's results keep it alive.
	cache   *Cache
	segment *segment
	step    *trainstep.Step // keeps a checkpoint from coming between two segments
	// arguments holds the tensors that are expected to differ on every call.
	arguments map[*eager.Tensor]bool
	// flushed counts the symbols of earlier segments.
	flushed int
	// replanned says why the call needed a new plan, if it did.
	replanned string
	// preempted is set once another goroutine has split the call, at a place that will not recur.
	// Its segments are then not worth optimising. failure is what went wrong on that goroutine.
	preempted bool
	failure   error
}

// Close implements scope.Handler.
func (r *Recorder) Close() { r.closed.Store(true) }

// Closed implements scope.Handler.
func (r *Recorder) Closed() bool { return r.closed.Load() }

// NotesLines implements scope.Trace. An op that matches a plan's has the line that was noted then.
func (r *Recorder) NotesLines() bool { return r.missed.Load() }

// Call runs f with its ops deferred. f returns the tensors that outlive it, among which there may be
// nils and any others. Call returns why a new plan had to be made, or "" if none was.
func (c *Cache) Call(arguments []*eager.Tensor, f func() []*eager.Tensor) (replanned string) {
	r := &Recorder{cache: c, segment: segments.Get().(*segment), step: trainstep.Begin(), arguments: make(map[*eager.Tensor]bool, len(arguments))}
	for _, x := range arguments {
		r.arguments[x] = true
	}
	outer := scope.Current()
	handlers := []scope.Handler{r}
	for _, h := range outer.Handlers {
		if _, ok := h.(scope.Setting); ok {
			handlers = append(handlers, h)
		}
	}
	install(handlers, r)
	returned := false
	defer func() {
		defer func() { install(slices.Concat(outer.Handlers, leftOpen(handlers)), outer.Trace) }()
		defer r.end()
		if !returned && !outer.Task.Cancelled() { // what f did before it panicked has been done
			r.Flush()
		}
	}()
	results := f()
	returned = true
	r.finish(results, leftOpen(handlers) != nil)
	return r.replanned
}

func install(handlers []scope.Handler, trace scope.Trace) {
	scope.Change(func(s *scope.State) { s.Handlers, s.Trace = handlers, trace })
}

// leftOpen returns the handlers, such as tapes, that have been opened since and not closed.
func leftOpen(initial []scope.Handler) (open []scope.Handler) {
	for _, h := range scope.Current().Handlers {
		if !h.Closed() && !slices.Contains(initial, h) {
			open = append(open, h)
		}
	}
	return open
}

// finish runs the last segment for the results, or else for all that is still held.
func (r *Recorder) finish(results []*eager.Tensor, keepAll bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.Close() // under the lock, so that a goroutine that outlives the call records no more
	if keepAll || r.preempted {
		r.flush()
		return
	}
	var wanted []int
	for _, x := range results {
		if x != nil && x.Symbol() == any(r) && x.PendingIndex() >= r.flushed {
			wanted = append(wanted, x.PendingIndex()-r.flushed)
		}
	}
	slices.Sort(wanted)
	r.run(slices.Compact(wanted), true)
}

func (r *Recorder) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Close()
	r.segment.reset(r)
	segments.Put(r.segment)
	r.step.End()
	r.cache, r.segment, r.step, r.arguments = nil, nil, nil, nil
}

// BuildsGraph implements scope.Trace. A compiled function runs its Go code on every call.
func (*Recorder) BuildsGraph() bool { return false }

// Flush implements scope.Trace. It cannot know which tensors the Go code will go on to use,
// so it computes all that are still held.
func (r *Recorder) Flush() bool {
	if running, ok := scope.Current().Trace.(flushing); ok && running.Recorder == r {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.Closed() {
		r.flush()
	}
	return true
}

// flush is Flush for a recorder that is locked.
func (r *Recorder) flush() {
	if failure := r.failure; failure != nil {
		r.failure = nil
		r.flushed += len(r.segment.symbols) // eagerly, the ops after the failed one would not have run
		r.segment.reset(r)
		panic(failure)
	}
	r.run(r.segment.held(), false)
}

// flushing is the trace of a goroutine that runs a plan, and so holds the recorder's lock.
type flushing struct{ *Recorder }

func (flushing) Closed() bool { return true }

// run runs the segment, resolves the wanted symbols and begins another. The last
// segment also resolves those that the function has stored. The recorder must be locked.
func (r *Recorder) run(wanted []int, isLast bool) {
	s := r.segment
	if len(s.nodes) == 0 {
		return
	}
	outer := scope.Current()
	install(nil, flushing{r})
	defer func() {
		r.flushed += len(s.symbols)
		s.reset(r)
		r.missed.Store(false)
		install(outer.Handlers, outer.Trace)
	}()
	var p *plan
	if r.preempted {
		p = newPlan(unoptimized, s, wanted, wanted, nil)
	} else {
		var cause string
		p, cause = r.cache.planFor(s, wanted, isLast)
		r.replanned = cmp.Or(cause, r.replanned)
	}
	for i, y := range p.run(s, r.step) {
		symbol := s.symbols[p.computed[i]].tensor
		if symbol.Variable() != nil {
			value := y
			y = eager.NewVariable("Variable", value)
			value.Release()
		}
		symbol.Resolve(y)
	}
}

// lock locks the recorder for a node with the given inputs. It returns false, and leaves it unlocked,
// if the call has ended. The node writes the first so many inputs, where those are variables.
// What other calls have yet to do to the inputs is done first.
func (r *Recorder) lock(op string, inputs []*eager.Tensor, writes int) bool {
	if writes > 0 { // now, so that a plan never waits for a checkpoint that is waiting for it
		trainstep.Run(slices.Clone(inputs[:writes]), func() {})
	}
	for i, x := range inputs {
		if owner := x.Symbol(); owner != nil && owner != any(r) {
			x.Value(op)
		}
		if v := sharedVariable(x); v != nil {
			v.Deferred.Await(r, i < writes)
		}
	}
	r.mu.Lock()
	if r.Closed() {
		r.mu.Unlock()
		return false
	}
	for i, x := range inputs {
		if v := sharedVariable(x); v != nil {
			v.Deferred.Add(r, i < writes)
			r.segment.variables = append(r.segment.variables, v)
		}
	}
	return true
}

var sliceDef = backend.Lookup("Slice")

// Intercept implements eager.Interceptor.
func (r *Recorder) Intercept(c *eager.Call) {
	isShared := readsSharedMemory(c.Inputs)
	if isShared && c.Op.Def().View != nil || !r.record(c) {
		c.Next()
	} else if isShared || eager.HasUsersKernel(c.Op) {
		r.Flush()
	}
}

// readsSharedMemory reports whether an op must run at once, since Go code may write to an input at any time.
func readsSharedMemory(inputs []*eager.Tensor) bool {
	return slices.ContainsFunc(inputs, func(x *eager.Tensor) bool { return x.Resolved().IsForeign() })
}

// record answers a call with symbols, or returns false if it is to run at once.
func (r *Recorder) record(c *eager.Call) bool {
	if !r.lock(c.Op.Name(), c.Inputs, c.Writes()) {
		return false
	}
	defer r.mu.Unlock()
	if c.Op.Def() == sliceDef && r.cache.slicesVary.Load() && c.Inputs[0].Symbol() == nil {
		return false
	}
	draft := r.draft(ir.Primitive, c.Op.Name(), c.Inputs)
	draft.Op, draft.Device, draft.KeepsOverwritten = c.Op, ir.DeviceOf(c), c.KeepOverwritten
	n := r.match(draft)
	if n == nil {
		draft.Outputs = ir.InferCall(c)
		n = r.add(draft)
	}
	c.Outputs = c.Outputs[:0]
	for i, output := range n.Outputs {
		c.Outputs = append(c.Outputs, r.symbol(ir.Value{Node: n, Index: i}, ir.LayoutOf(c, output), false))
	}
	ir.SplitOverwritten(c)
	return true
}

// Effect implements eager.Tracer.
func (r *Recorder) Effect(name string, wanted func() bool, f func([]*eager.Tensor), inputs []*eager.Tensor) {
	if wanted != nil && !wanted() {
		return
	}
	present, call := ir.WithoutNils(inputs, f)
	if !r.lock(name, present, 0) {
		f(inputs)
		return
	}
	defer r.mu.Unlock()
	draft := r.draft(ir.Effect, name, present)
	r.segment.effects = append(r.segment.effects, call)
	draft.Bound = len(r.segment.effects)
	if wanted != nil {
		draft.Active = func() bool { return true }
	}
	r.node(draft)
}

// NewVariable implements eager.Tracer. It defers only the scratch variables of this library's own ops.
func (r *Recorder) NewVariable(op string, initial *eager.Tensor) *eager.Tensor {
	inputs := []*eager.Tensor{initial}
	if op == "Variable" || initial.Symbol() == nil || !r.lock(op, inputs, 0) {
		return nil
	}
	defer r.mu.Unlock()
	draft := r.draft(ir.NewVariable, "NewVariable", inputs)
	draft.Outputs = []ir.Output{{Spec: ir.SpecOf(initial.Spec()), Device: initial.Device()}}
	draft.Go = func(values []*eager.Tensor) []*eager.Tensor { return []*eager.Tensor{eager.NewVariable(op, values[0])} }
	return r.symbol(ir.Value{Node: r.node(draft)}, backend.View{Spec: initial.Spec()}, true)
}
