package backend

// A Recorder is a [Backend] that can queue many launches for the cost of one. A
// compiled function uses it, where there is one, once it has run op by op.
type Recorder interface {
	// Record prepares a script, and runs none of it. After an error, the caller
	// goes on with single launches.
	Record(*Script) (Recording, error)
}

// A Script is a row of launches that the backend supports, none of them on strings.
// Each of its buffers is a *Slot, a *Literal, or one of the backend's own, which
// every replay uses in place.
type Script struct {
	// Arguments are dense views of slots, which a replay fills first.
	Arguments []View
	Launches  []Launch
	// Results are copied out last.
	Results []View
}

// A Slot is a Buffer of a script that the recording provides. It is first
// mentioned as an argument or as a launch's output.
type Slot struct {
	DType DType
	Len   int
}

// A Recording is a script that is ready to run. It is reclaimed when it is freed or becomes unreachable.
type Recording interface {
	// Replay queues the script as Run would its launches, with no other work in
	// between. The arguments may have any strides, or be literals, and the results
	// are as a launch's Out. It does nothing, and returns false, if single launches
	// would now act differently.
	Replay(arguments, results []View) (bool, error)
	// Free says that there will be no more replays.
	Free()
}
