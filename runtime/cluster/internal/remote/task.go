// Package remote is the client's side of a worker: it implements backend.Backend for the worker's devices.
//
//   - A [Task] is a name in the cluster, such as "/job:worker/task:1". It outlives any worker process.
//   - A [Session] is one connection to one worker process.
//   - A queue is the stream of commands to one device in a session. It owns the buffers made through it.
//
// So when a worker restarts, the old tensors give errors for good, and new ones go to a new session.
package remote

import (
	"context"
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster/internal/link"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Route is how a worker is reached.
type Route struct {
	Address  string
	Security link.Security
	// Timeout is how long the worker may be silent.
	Timeout time.Duration
}

// A Task is a name in the cluster, such as "/job:worker/task:1".
type Task struct {
	Name string

	mu      sync.Mutex
	route   *Route // nil while the task is not in the cluster
	session *Session
	dialing *future[*Session]
}

// A future is the result of background work, which goes on even if those who wait for it are interrupted.
type future[T any] struct {
	done   chan struct{}
	result T
	err    error
}

func startFuture[T any](f func() (T, error)) *future[T] {
	a := &future[T]{done: make(chan struct{})}
	go func() {
		scope.Set(scope.State{}) // it outlives the cell, as do the goroutines that it starts
		defer close(a.done)
		a.result, a.err = f()
	}()
	return a
}

func (a *future[T]) wait(cancel backend.Canceller) (result T, err error) {
	select {
	case <-a.done:
		return a.result, a.err
	case <-cancel.Done():
		return result, errInterrupted()
	}
}

func errInterrupted() error { return status.Errorf(status.Cancelled, "", "interrupted") }

// Adopt puts a session that Dial made to use, or with nil takes the task out of
// the cluster. If the task is connected to that worker already, its tensors stay.
func (t *Task) Adopt(s *Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.session
	if s == nil {
		if t.route, t.session = nil, nil; old != nil {
			old.Close("has left the cluster")
		}
		return
	}
	t.route = &s.route
	if old != nil && old.Err() == nil && old.Incarnation == s.Incarnation && old.route.Address == s.route.Address {
		old.timeout.Store(int64(s.route.Timeout))
		s.Close("")
		return
	}
	if t.session = s; old != nil {
		old.Close("was replaced")
	}
}

// Session returns the latest session, which may have ended, or nil.
func (t *Task) Session() *Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.session
}

// connect returns a session that has not ended, and dials again if need be.
func (t *Task) connect(cancel backend.Canceller) (*Session, error) {
	t.mu.Lock()
	route := t.route
	switch {
	case route == nil:
		defer t.mu.Unlock()
		return nil, status.Errorf(status.NotFound, "", "%s has left the cluster", t.Name)
	case t.session.ctx.Err() == nil:
		defer t.mu.Unlock()
		return t.session, nil
	case t.dialing == nil:
		t.dialing = startFuture(func() (*Session, error) {
			s, err := t.Dial(context.Background(), *route)
			t.mu.Lock()
			defer t.mu.Unlock()
			if t.dialing = nil; t.route != route && err == nil { // the cluster has changed meanwhile
				s.Close("")
			} else if err == nil {
				t.session = s
			}
			return s, err
		})
	}
	dialing := t.dialing
	t.mu.Unlock()
	if _, err := dialing.wait(cancel); err != nil {
		return nil, err
	}
	return t.connect(cancel)
}
