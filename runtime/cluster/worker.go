package cluster

import (
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/cluster/internal/worker"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Worker serves this process's devices to clients that have its token. It runs
// the built-in ops, and nothing else. The command "gonabla worker" is one.
type Worker struct {
	server  *worker.Worker
	stopped chan struct{}
	err     error
}

// Listen starts a worker at an address such as "localhost:2222". An empty host is
// loopback too, and port 0 is any free one. Other hosts need [TLS] or [Insecure].
//
// It takes [Token], [TLS], [Insecure] and [MemoryLimit].
func Listen(address string, options ...Option) (*Worker, error) {
	const op = "Listen"
	s, err := settingsOf(op, options, "MemoryLimit")
	if err != nil {
		return nil, err
	}
	if _, err := s.security.CheckAddress(address); err != nil {
		return nil, named(op, err)
	}
	if c := s.security.TLS; c != nil && len(c.Certificates) == 0 && c.GetCertificate == nil && c.GetConfigForClient == nil {
		return nil, status.Errorf(status.InvalidArgument, op, "a worker's TLS needs a certificate")
	}
	if err := s.security.FindToken(true); err != nil {
		return nil, named(op, err)
	}
	server, err := worker.Listen(address, s.security, int(s.memoryLimit))
	if err != nil {
		return nil, named(op, err)
	}
	w := &Worker{server: server, stopped: make(chan struct{})}
	go func() {
		scope.Set(scope.State{}) // a worker inside a kernel is no part of the cell that started it
		defer close(w.stopped)
		w.err = named(op, server.Serve())
	}()
	return w, nil
}

// Address returns the host and port that the worker listens at.
func (w *Worker) Address() string { return w.server.Address() }

// Wait returns nil once the worker is closed, or the error that has stopped it.
func (w *Worker) Wait() error {
	select {
	case <-w.stopped:
	case <-scope.Current().Task.Done():
		scope.Exit()
	}
	return w.err
}

// Close stops the worker, and frees its clients' tensors.
func (w *Worker) Close() error {
	w.server.Close()
	return w.Wait()
}
