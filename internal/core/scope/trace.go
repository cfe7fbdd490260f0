package scope

// A Trace is a function whose ops are being recorded: by graph.Compile, which
// runs them later, or by graph.Trace, which never does.
type Trace interface {
	// Closed reports whether the recording has ended.
	Closed() bool
	// Flush runs the ops that have been recorded, and returns false if it cannot.
	Flush() bool
	// NotesLines reports whether the user's line of each op is wanted, which is slow to find.
	NotesLines() bool
	// BuildsGraph reports whether the ops go into a graph that a user gets, and may save or move.
	BuildsGraph() bool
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

// BuildsGraph reports whether the open trace is one of graph.Trace.
func (s *State) BuildsGraph() bool {
	trace := s.Tracing()
	return trace != nil && trace.BuildsGraph()
}

// Flush runs the ops that a compiled function has deferred on the calling goroutine. Call it before
// reading or changing what they may use without passing dispatch. It returns false under graph.Trace.
func Flush() bool {
	trace := Tracing()
	return trace == nil || trace.Flush()
}

// TracesLines reports whether an open trace notes the user's line of each op.
func (s *State) TracesLines() bool {
	trace := s.Tracing()
	return trace != nil && trace.NotesLines()
}
