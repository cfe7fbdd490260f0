package scope

// A Trace is a function being recorded, to be replayed in place of later calls.
// Code that it runs tells it of the Go state that it depends on.
type Trace interface {
	// Closed reports whether the recording has ended.
	Closed() bool
	Flush() bool
	// Depend adds the guard that observe makes, unless the key has one already.
	Depend(key any, observe func() Guard)
}

// A Guard is a condition under which a trace may be replayed.
type Guard struct {
	// What names the state, as in "the variable scale".
	What string
	// Holds reports whether the state is still as the trace saw it.
	Holds func() bool
	// Partial means that the state is too large for Holds to look at all of it.
	Partial bool
}

// Tracing returns the trace that is open on the calling goroutine, or nil.
func Tracing() Trace { return Current().Tracing() }

// Tracing returns the state's trace if that is open, or else nil.
func (s *State) Tracing() Trace {
	if s.Trace == nil || s.Trace.Closed() {
		return nil
	}
	return s.Trace
}

// Flush runs the ops that a compiled function has deferred on the calling goroutine. It
// returns false under graph.Trace, whose ops never run.
func Flush() bool { return Tracing() == nil }

// TracesLines reports whether an open trace notes the user's line of each op.
func (s *State) TracesLines() bool { return s.Tracing() != nil }

// Observe returns what load gives for source, and makes an open trace depend on that.
func Observe[S, V comparable](what string, source S, load func(S) V) V {
	value := load(source)
	if trace := Tracing(); trace != nil {
		trace.Depend(source, func() Guard { return Guard{What: what, Holds: func() bool { return load(source) == value }} })
	}
	return value
}
