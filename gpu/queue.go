package gpu

import (
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/gpu/internal/cuda"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A queue is the way into a device's stream. Most commands pass straight through. But a launch whose kernel
// is still being compiled waits in a backlog, and so do all commands after it. The program goes on meanwhile
// and asks for its next kernels, so those of a whole training step are compiled in parallel.
//
// If a kernel cannot be compiled or loaded, the computations from there on are dropped, until the next wait
// reports the error. Their results give that error for good, as after a fault.
type queue struct {
	stream *cuda.Stream
	// behind is set while there is a backlog or a failure. Only the holder of the device's lock sets it.
	behind atomic.Bool

	// mu is taken after the allocator's lock.
	mu      sync.Mutex
	backlog []command
	failure error
	lost    []*buffer // the results of what was dropped
}

// A command is an entry of the backlog. Each of its parts may be missing.
type command struct {
	module *module // which is loaded first
	run    func()
	// always is set if the command runs after a failure too, as a copy or a fence does.
	always bool
	// results are those of the commands before.
	results []*buffer
}

// launch queues a kernel.
func (q *queue) launch(m *module, blocks int, words []uint64) {
	if q.isReady(m) {
		q.stream.Launch(m.kernel, blocks, blockThreads, words)
		return
	}
	kept := append([]uint64(nil), words...)
	q.push(command{module: m, run: func() { q.stream.Launch(m.kernel, blocks, blockThreads, kept) }})
}

func (q *queue) isReady(m *module) bool { return m.loaded.Load() && !q.behind.Load() }

// require makes the later computations depend on a kernel's being loaded.
func (q *queue) require(m *module) {
	if !m.loaded.Load() {
		q.push(command{module: m})
	}
}

// compute queues a computation other than a kernel, which f starts.
func (q *queue) compute(f func()) {
	if q.behind.Load() {
		q.push(command{run: f})
	} else {
		f()
	}
}

// send queues a copy, a fill or a fence, which f starts. It does not need the device's lock.
func (q *queue) send(f func()) {
	if !q.behind.Load() {
		f()
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.backlog) == 0 {
		f()
	} else {
		q.backlog = append(q.backlog, command{run: f, always: true})
	}
}

func (q *queue) fill(address cuda.Address, value byte, bytes int) {
	q.send(func() { q.stream.Fill(address, value, bytes) })
}

// produced names the results of the latest computations.
func (q *queue) produced(views ...backend.View) {
	if q.behind.Load() {
		var c command
		for _, v := range views {
			c.results = append(c.results, v.Buffer.(*buffer))
		}
		q.push(c)
	}
}

func (q *queue) push(c command) {
	q.mu.Lock()
	q.behind.Store(true)
	q.backlog = append(q.backlog, c)
	q.mu.Unlock()
	q.advance()
}

// advance passes on as much of the backlog as it can, and returns the module that the rest waits for, if any.
func (q *queue) advance() *module {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.backlog) > 0 {
		c := q.backlog[0]
		if q.failure == nil && c.module != nil && !c.module.isCompiled() {
			return c.module
		}
		q.backlog[0], q.backlog = command{}, q.backlog[1:]
		if q.failure == nil {
			q.failure = q.start(c)
		} else if q.lost = append(q.lost, c.results...); c.always {
			_ = q.start(c) // the first error is the one to report
		}
	}
	q.behind.Store(q.failure != nil)
	return nil
}

func (q *queue) start(c command) (err error) {
	defer status.Catch(&err)
	q.stream.Enter()
	defer q.stream.Leave()
	if c.module != nil {
		c.module.load(q.stream)
	}
	if c.run != nil {
		c.run()
	}
	return nil
}

// drain waits until the stream has been given every command.
func (q *queue) drain() {
	for m := q.advance(); m != nil; m = q.advance() {
		<-m.compiled
	}
}

// synchronize waits until every command is done.
func (q *queue) synchronize() {
	q.drain()
	q.stream.Synchronize()
}

// report panics with the failure, if there is one, and clears it. It needs the device's lock.
func (q *queue) report() {
	if !q.behind.Load() {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failure == nil {
		return
	}
	invalid := taint{faultEpoch: &faultEpoch{fault: status.Errorf(status.CodeOf(q.failure), "", "%w", q.failure)}}
	for _, b := range q.lost {
		b.taint = invalid
	}
	q.failure, q.lost = nil, nil
	q.behind.Store(false)
	panic(invalid.err())
}
