package eager

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Variable is a buffer that keeps its address while its contents change.
//
// Reading it gives a snapshot that shares the buffer. If any snapshot is still
// held at the next write, the snapshots are first moved to a copy.
type Variable struct {
	id     uint64 // the order in which variables are locked
	device atomic.Pointer[Device]
	name   atomic.Pointer[string]
	// Frozen is set if optimisers must leave the variable alone.
	Frozen atomic.Bool
	// Listed is set once nn.Params has returned the variable, or an optimiser has taken it.
	Listed atomic.Bool
	// Captured is set once a model's nn.Func has read the variable under a tape.
	Captured atomic.Bool
	// symbol is set if the variable stands for one that a graph makes.
	symbol *symbol
	// packed is set if the variable stands for these.
	packed []*Tensor
	// lastStep is the number of the last Step that had the variable. It is guarded by steps.mu.
	lastStep  uint64
	deferrals deferrals

	mu      sync.RWMutex
	current *storage
}

var variableCount atomic.Uint64

// NewVariable returns a variable with a copy of a tensor's value. No handler sees it.
func NewVariable(op string, initial *Tensor) *Tensor {
	initial = initial.Unpacked(op)
	initial.NeedEven(op)
	if tracer := OpenTracer(); tracer != nil {
		if v := tracer.NewVariable(op, initial); v != nil {
			return v
		}
	}
	return adoptAsVariable(initial.Value(op).copied(op))
}

// copied returns a dense copy of a tensor's value. No handler sees it.
func (t *Tensor) copied(op string) *Tensor {
	if v := t.guard(); v != nil {
		v.mu.RLock()
		defer v.mu.RUnlock()
	}
	device := t.Device()
	return New(device, t.spec, device.clone(op, t.view()).Buffer)
}

// VariableCount returns how many variables have been made.
func VariableCount() uint64 { return variableCount.Load() }

// MadeAfter reports whether the variable is newer than a result of VariableCount.
func (v *Variable) MadeAfter(count uint64) bool { return v.id > count }

// adoptAsVariable makes a variable of a dense tensor that nobody else has.
func adoptAsVariable(t *Tensor) *Tensor {
	v := &Variable{id: variableCount.Add(1), current: t.storage}
	v.device.Store(t.Device())
	v.current.owner.Store(v)
	return &Tensor{spec: t.spec, variable: v}
}

// Name returns the variable's name, or "".
func (v *Variable) Name() string {
	if name := v.name.Load(); name != nil {
		return *name
	}
	return ""
}

// SetName names the variable.
func (v *Variable) SetName(name string) { v.name.Store(&name) }

func (t *Tensor) snapshot() *Tensor {
	v := t.variable
	v.mu.RLock()
	defer v.mu.RUnlock()
	v.current.others.Add(1)
	return &Tensor{spec: t.spec, storage: v.current}
}

// detachSnapshots gives a variable's snapshots a copy of its value. It must be locked for writing.
func (t *Tensor) detachSnapshots(op string) {
	v := t.variable
	old := v.current
	if old.others.Load() == 0 {
		return
	}
	copied := old.device.clone(op, t.view())
	v.current = &storage{buffer: old.buffer, device: old.device}
	v.current.owner.Store(v)
	old.buffer = copied.Buffer
	old.owner.Store(nil)
	old.release()
}

// Move puts a variable on another device, in place. Its snapshots stay where they are.
func (t *Tensor) Move(op string, device *Device) {
	v := t.variable
	if v == nil {
		panic(notVariable(op, t))
	}
	scope.Flush()
	v.AwaitDeferred(nil, true)
	v.mu.Lock()
	defer v.mu.Unlock()
	old := v.current
	if old.device == device {
		return
	}
	moved := device.fetch(op, old.device, t.view())
	v.current = &storage{buffer: moved.Buffer, device: device}
	v.current.owner.Store(v)
	v.device.Store(device)
	old.owner.Store(nil)
	old.release()
}

func notVariable(op string, t *Tensor) error {
	return status.Errorf(status.InvalidArgument, op, "this %v is not a variable; make one with tensor.Variable", t.spec)
}

type lock struct {
	variable *Variable
	write    bool
}

// lock locks the variables that a call's inputs are or read, in a fixed order.
func (c *Call) lock() {
	slices.SortFunc(c.locks, func(a, b lock) int {
		if a.variable != b.variable || a.write == b.write {
			return cmp.Compare(a.variable.id, b.variable.id)
		}
		if a.write {
			return -1
		}
		return 1
	})
	c.locks = slices.CompactFunc(c.locks, func(a, b lock) bool { return a.variable == b.variable })
	for _, l := range c.locks {
		if l.write {
			l.variable.mu.Lock()
		} else {
			l.variable.mu.RLock()
		}
	}
}

func (c *Call) unlock() {
	for _, l := range c.locks {
		if l.write {
			l.variable.mu.Unlock()
		} else {
			l.variable.mu.RUnlock()
		}
	}
	clear(c.locks)
	c.locks = c.locks[:0]
}
