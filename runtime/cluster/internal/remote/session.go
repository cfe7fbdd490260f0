package remote

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cluster/internal/link"
	"github.com/gonabla/gonabla/runtime/cluster/internal/wire"
	"github.com/gonabla/gonabla/runtime/status"
)

// heartbeatInterval is how often a worker shows that it is alive.
const heartbeatInterval = 100 * time.Millisecond

// A Session is a connection to one incarnation of a worker.
type Session struct {
	Incarnation uint64
	// Devices are the worker's own names for them.
	Devices     []string
	MemoryLimit int
	MemoryInUse atomic.Int64

	task    *Task
	route   Route
	timeout atomic.Int64
	conn    *link.Conn
	ctx     context.Context // its cause says why the session has ended
	end     context.CancelCauseFunc

	// missed counts the heartbeats that have not come. Counting them, and not the time, means that a client
	// which was itself suspended does not take the worker for dead.
	missed atomic.Int64
	// silence is raised when the worker has been silent past its timeout, and is replaced when it speaks again.
	silence atomic.Pointer[signal]
	// peers says, by their incarnations, which workers this one can fetch from.
	peers sync.Map
	pacer pacer
}

type signal struct {
	raised atomic.Bool
	done   chan struct{}
}

// Dial connects to the worker at the end of a route. It changes nothing in the task.
func (t *Task) Dial(ctx context.Context, route Route) (_ *Session, err error) {
	s := &Session{task: t, route: route}
	s.timeout.Store(int64(route.Timeout))
	s.silence.Store(&signal{done: make(chan struct{})})
	if s.conn, err = route.Security.Dial(route.Address); err != nil {
		return nil, s.errorf(status.CodeOf(err), "cannot be used: %w", err)
	}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	context.AfterFunc(s.ctx, s.conn.Close)
	ctx, stop := context.WithTimeout(ctx, route.Timeout)
	defer stop()
	keep := context.AfterFunc(ctx, func() { s.end(nil) })
	watch, err := s.handshake()
	if !keep() {
		return nil, s.errSilent()
	}
	if err != nil {
		s.end(nil)
		return nil, s.errorf(status.CodeOf(err), "cannot be reached: %w", err)
	}
	go s.listen(watch)
	go s.countSilence()
	return s, nil
}

func (s *Session) handshake() (_ *link.Stream, err error) {
	defer status.Catch(&err)
	var request wire.Writer
	request.Int(int(heartbeatInterval))
	watch, err := s.conn.Open(s.ctx, link.Watch, request)
	if err != nil {
		return nil, err
	}
	greeting, err := watch.Receive()
	if err != nil {
		return nil, err
	}
	s.Incarnation, s.MemoryLimit = greeting.Uint(), int(greeting.Uint())
	for range greeting.Count(wire.MaxFrame) {
		s.Devices = append(s.Devices, greeting.Text())
	}
	s.MemoryInUse.Store(int64(greeting.Uint()))
	return watch, nil
}

func (s *Session) listen(watch *link.Stream) {
	s.markLost(s.follow(watch, func(beat wire.Reader) { s.MemoryInUse.Store(int64(beat.Uint())) }))
}

// follow passes on the frames of a stream until it fails. Each counts as a heartbeat.
func (s *Session) follow(stream *link.Stream, f func(wire.Reader)) (err error) {
	defer status.Catch(&err)
	for {
		frame, err := stream.Receive()
		if err != nil {
			return err
		}
		s.missed.Store(0)
		if old := s.silence.Load(); old.raised.Load() {
			s.silence.CompareAndSwap(old, &signal{done: make(chan struct{})})
		}
		f(frame)
	}
}

func (s *Session) countSilence() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(heartbeatInterval):
		}
		if silence := s.silence.Load(); s.missed.Add(1) > int64(s.Timeout()/heartbeatInterval) && !silence.raised.Swap(true) {
			close(silence.done)
		}
	}
}

// Timeout returns how long the worker may be silent.
func (s *Session) Timeout() time.Duration { return time.Duration(s.timeout.Load()) }

// Address returns where the worker listens.
func (s *Session) Address() string { return s.route.Address }

func (s *Session) errorf(code status.Code, format string, args ...any) error {
	return status.Errorf(code, "", "the worker %s at %s "+format, append([]any{s.task.Name, s.route.Address}, args...)...)
}

func (s *Session) errSilent() error {
	return s.errorf(status.Unavailable, "has not answered for %v", s.Timeout())
}

// markLost ends the session, because one of its streams has ended.
func (s *Session) markLost(cause error) {
	if errors.Is(cause, io.EOF) {
		cause = errors.New("it closed the connection")
	}
	s.end(s.errorf(status.Unavailable, "was lost, and its tensors with it: %w", cause))
}

// Close ends the session, and so has the worker free its tensors.
func (s *Session) Close(because string) {
	s.end(s.errorf(status.Aborted, "%s, and its tensors are gone", because))
}

// Err says why the worker cannot be used now, or returns nil.
func (s *Session) Err() error {
	if s.ctx.Err() == nil {
		if s.silence.Load().raised.Load() {
			return s.errSilent()
		}
		return nil
	}
	return context.Cause(s.ctx)
}

// tensorErr is Err for a use of the session's tensors: it also says if the worker has restarted.
func (s *Session) tensorErr() error {
	if s.ctx.Err() != nil {
		if now := s.task.Session(); now != nil && now.Incarnation != s.Incarnation && now.route.Address == s.route.Address {
			return s.errorf(status.Aborted, "has restarted, and the tensors that it had before are gone")
		}
	}
	return s.Err()
}

// await waits for a channel to close, unless the worker is lost or falls silent, or the wait is cancelled.
func (s *Session) await(done <-chan struct{}, cancel backend.Canceller) error {
	select {
	case <-done:
		return nil
	case <-s.ctx.Done():
		return s.tensorErr()
	case <-s.silence.Load().done:
		return s.errSilent()
	case <-cancel.Done():
		return errInterrupted()
	}
}

// reaches reports whether the worker can fetch from another. It asks once.
func (s *Session) reaches(peer *Session, cancel backend.Canceller) (bool, error) {
	if known, ok := s.peers.Load(peer.Incarnation); ok {
		return known.(bool), nil
	}
	var request wire.Writer
	request.Text(peer.route.Address)
	request.Uint(peer.Incarnation)
	request.Int(int(s.Timeout()))
	asking := startFuture(func() (bool, error) { return s.conn.Call(s.ctx, link.Reach, request) == nil, nil })
	if err := s.await(asking.done, cancel); err != nil {
		return false, err
	}
	if asking.result || peer.missed.Load() < int64(peer.Timeout()/heartbeatInterval/2) { // a peer that is only paused deserves another try
		s.peers.Store(peer.Incarnation, asking.result)
	}
	return asking.result, peer.tensorErr()
}
