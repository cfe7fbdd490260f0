package gradients

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A journal is a handler that notes what a function reads from variables. It
// makes each read where the tapes see it, so that the value is one more captured tensor.
type journal struct {
	outer      []scope.Handler
	replayable bool
	closed     atomic.Bool

	mu sync.Mutex
	history
	snapshots map[*eager.Tensor]bool
}

type history struct {
	// reads holds each variable's values in turn.
	reads map[*eager.Variable][]*eager.Tensor
	// draws holds, for each op that both writes variables and has results, as a
	// random draw does, the state that each of its calls began with.
	draws map[string][][]*eager.Tensor
}

func newJournal(outer []scope.Handler, replayable bool) *journal {
	return &journal{
		outer: outer, replayable: replayable, snapshots: map[*eager.Tensor]bool{},
		history: history{map[*eager.Variable][]*eager.Tensor{}, map[string][][]*eager.Tensor{}},
	}
}

func (j *journal) Closed() bool { return j.closed.Load() }

func (j *journal) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed.Store(true)
	j.outer = nil
}

var (
	readOp     = backend.NewOp("ReadVariable")
	identityOp = backend.NewOp("Identity")
)

func (j *journal) Intercept(c *eager.Call) {
	switch {
	case c.Op.Def() == readOp.Def():
		j.mu.Lock()
		outer := j.outer
		j.mu.Unlock()
		var value *eager.Tensor
		eager.WithHandlers(outer, func() { value = eager.Apply(readOp, c.Inputs[0]) })
		j.mu.Lock()
		v := c.Inputs[0].Variable()
		j.reads[v], j.snapshots[value] = append(j.reads[v], value), true
		j.mu.Unlock()
		answer(c, value)
	case j.replayable && c.Writes() > 0 && len(c.Infer()) > 0:
		c.KeepOverwritten = true
		c.Next()
		j.mu.Lock()
		defer j.mu.Unlock()
		j.draws[c.Op.String()] = append(j.draws[c.Op.String()], c.Overwritten)
	default:
		c.Next()
	}
}

// answer gives a call a known value as its result.
func answer(c *eager.Call, value *eager.Tensor) {
	c.Outside(func() { c.Outputs = append(c.Outputs[:0], eager.Apply(identityOp, value)) })
}

// A replay is a handler that gives a function what a journal noted.
type replay struct {
	began  uint64 // the variables that are made later are the function's own
	closed atomic.Bool
	mu     sync.Mutex
	history
}

func (j *journal) replay() *replay {
	return &replay{began: eager.VariableCount(), history: history{maps.Clone(j.reads), maps.Clone(j.draws)}}
}

func (r *replay) Close() { r.closed.Store(true) }

func (r *replay) Closed() bool { return r.closed.Load() }

func (r *replay) Intercept(c *eager.Call) {
	switch reading := c.Op.Def() == readOp.Def(); {
	case !reading && c.Writes() == 0:
		c.Next()
	case !reading && len(c.Infer()) > 0:
		state := take(&r.mu, r.draws, c.Op.String(), "drew other random numbers")
		variables := slices.Clone(c.Inputs[:len(state)])
		for i, value := range state {
			c.Inputs[i] = eager.NewVariable(recomputeOp, value)
		}
		c.Next()
		copy(c.Inputs, variables)
	case c.Inputs[0].Variable().MadeAfter(r.began):
		c.Next()
	case reading:
		answer(c, take(&r.mu, r.reads, c.Inputs[0].Variable(), "read other variables"))
	default: // the update has been made once already
		c.Outputs = c.Outputs[:0]
	}
}

// take removes the first value under a key. If there is none, the function has diverged.
func take[K comparable, V any](mu *sync.Mutex, queues map[K][]V, key K, how string) V {
	mu.Lock()
	defer mu.Unlock()
	queue := queues[key]
	if len(queue) == 0 {
		diverged(how)
	}
	queues[key] = queue[1:]
	return queue[0]
}
