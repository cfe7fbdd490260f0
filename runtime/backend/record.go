package backend

// A Recorder is a [Backend] that can capture many launches and replay them for the cost of one, as a GPU
// does with a CUDA graph. A compiled function uses it once it has run op by op.
type Recorder interface {
	// Record prepares a script, and runs none of it. After an error, the caller
	// goes on with single launches.
	Record(*Script) (Recording, error)
}

// A Script is a sequence of launches that the backend supports, none of them on strings. Each of its
// buffers is a *Slot, a *Literal, or one of the backend's own, which every replay uses in place.
type Script struct {
	// Arguments are dense views of slots, which a replay fills first.
	Arguments []View
	Launches  []Launch
	// Results are copied out last.
	Results []View
}

// A Slot is a placeholder in a script for a Buffer that the recording allocates. It first appears as an
// argument or as a launch's output.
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
