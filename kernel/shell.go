package kernel

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/system/stdio"
)

const (
	// queueLength is how many requests may wait before clients are no longer read.
	queueLength  = 1 << 14
	maxSubshells = 256
)

// A shell handles requests one at a time, in order. The main shell runs the notebook's cells, and
// a client may make subshells to run code beside them. One more shell answers requests for help.
type shell struct {
	k        *kernel
	ctx      context.Context
	close    context.CancelFunc
	incoming chan *message
	output   *publisher

	// These belong to the shell's goroutine.
	waiting []*message // taken from incoming, and not yet handled
	count   int
	cellCtx context.Context // of the execute_request that is being handled
	history history

	// The kernel's mutex guards these.
	running    *message           // the execute_request, from its busy to its idle
	cancelCell context.CancelFunc // of the running cell, or of one that has ended
}

func (k *kernel) newShell() *shell {
	s := &shell{k: k, incoming: make(chan *message, queueLength), output: newPublisher(k.publish), cancelCell: func() {}}
	s.ctx, s.close = context.WithCancel(k.ctx)
	return s
}

// helpKinds are the requests that do not depend on the cells before them, and so do not wait for those.
var helpKinds = []string{"kernel_info_request", "is_complete_request", "complete_request", "inspect_request", "comm_info_request"}

// route passes on a message from the shell channel.
func (k *kernel) route(m *message) {
	k.mu.Lock()
	subshell := k.subshells[m.subshell]
	k.mu.Unlock()
	switch {
	case slices.Contains(helpKinds, m.kind):
		m.shell = k.help
	case strings.HasPrefix(m.kind, "comm_"): // a slider must not wait even for help
		k.awaitSubscriber()
		k.handle(m, shellHandlers)
		return
	case m.subshell == "":
		m.shell = k.main
	case subshell == nil:
		k.refuse(m)
		return
	default:
		m.shell = subshell
	}
	select {
	case m.shell.incoming <- m:
	case <-m.shell.ctx.Done():
	}
}

// refuse answers a request to a subshell that does not exist.
func (k *kernel) refuse(m *message) {
	m.shell = nil
	k.handle(m, map[string]handler{m.kind: func(*kernel, *message) (object, error) { return nil, noSubshell(m.subshell) }})
}

func noSubshell(id string) error { return fmt.Errorf("there is no subshell %.60q", id) }

func (s *shell) serve() {
	for s.ctx.Err() == nil {
		var m *message
		if len(s.waiting) > 0 {
			m, s.waiting = s.waiting[0], s.waiting[1:]
		} else {
			select {
			case m = <-s.incoming:
			case <-s.ctx.Done():
				return
			}
		}
		s.k.awaitSubscriber()
		s.k.handle(m, shellHandlers)
	}
}

// busy publishes that a request is being handled. A client that has seen that may interrupt a cell at once.
func (k *kernel) busy(m *message) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s := m.shell; s != nil && m.kind == "execute_request" {
		s.running = m
		s.cellCtx, s.cancelCell = context.WithCancel(s.ctx)
	}
	k.publish("status", m, object{"execution_state": "busy"})
}

// idle publishes that a request has been handled. Clients take the last status for the
// whole kernel's, so if a cell is still running, its busy is repeated.
func (k *kernel) idle(m *message) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s := m.shell; s != nil && s.running == m {
		s.running = nil
		s.cancelCell()
	}
	k.publish("status", m, object{"execution_state": "idle"})
	if s := k.runningShell(); s != nil {
		k.publish("status", s.running, object{"execution_state": "busy"})
	}
}

// runningShell returns a shell that runs a cell, the main one if it does, or nil. The mutex must be held.
func (k *kernel) runningShell() *shell {
	if k.main.running != nil {
		return k.main
	}
	for _, s := range k.subshells {
		if s.running != nil {
			return s
		}
	}
	return nil
}

// stream takes what the process writes to its standard files, where nothing tells whose text it is.
func (k *kernel) stream(name, text string) {
	k.mu.Lock()
	s := k.runningShell()
	k.mu.Unlock()
	if s == nil {
		s = k.main
	}
	s.output.stream(name, text)
}

// Show implements display.Sink.
func (s *shell) Show(id string, bundle display.Bundle) {
	s.output.pace()
	s.k.capture.Drain()
	s.output.show(id, bundle)
}

// Update implements display.Sink.
func (s *shell) Update(id string, bundle display.Bundle) { s.output.update(id, bundle) }

// Write implements display.Area.
func (s *shell) Write(text []byte) (int, error) {
	s.k.capture.Drain()
	s.output.stream(stdio.Stdout, string(text))
	return len(text), nil
}

// flush publishes all output so far.
func (s *shell) flush() {
	s.k.capture.Drain()
	s.output.flush()
}

func (k *kernel) createSubshell(*message) (object, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.subshells) == maxSubshells {
		return nil, fmt.Errorf("there are %d subshells already; close a subshell console", maxSubshells)
	}
	id, s := rand.Text(), k.newShell()
	k.subshells[id] = s
	go func() {
		s.serve()
		for k.ctx.Err() == nil && len(s.incoming) > 0 {
			s.waiting = append(s.waiting, <-s.incoming)
		}
		for _, m := range s.waiting {
			k.refuse(m)
		}
	}()
	return object{"subshell_id": id}, nil
}

// deleteSubshell also interrupts the subshell's cell.
func (k *kernel) deleteSubshell(m *message) (object, error) {
	var request struct {
		ID string `json:"subshell_id"`
	}
	if err := json.Unmarshal(m.content, &request); err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.subshells[request.ID]
	if s == nil {
		return nil, noSubshell(request.ID)
	}
	s.close()
	delete(k.subshells, request.ID)
	return object{}, nil
}

func (k *kernel) listSubshells(*message) (object, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return object{"subshell_id": append([]string{}, slices.Sorted(maps.Keys(k.subshells))...)}, nil
}
