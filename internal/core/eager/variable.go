package eager

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gonabla/gonabla/internal/core/deferral"
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Variable is a buffer that keeps its address while its contents change.
//
// Reading it gives a snapshot that shares the buffer. If any snapshot is still
// held at the next write, the snapshots are first moved to a copy.
type Variable struct {
	id     uint64 // the order in which variables are locked
	device atomic.Pointer[devices.Device]
	name   atomic.Pointer[string]
	lists  atomic.Pointer[[]*List]
	// Frozen is set if optimisers must leave the variable alone.
	Frozen atomic.Bool
	// Listed is set once nn.Params has returned the variable, or an optimiser has taken it.
	Listed atomic.Bool
	// Replaced is set once nn.As has put another variable in its place.
	Replaced atomic.Bool
	// Model is set by nn.Params. Optimizer is the number of the latest optimiser to take the variable, or 0.
	Model     atomic.Pointer[Model]
	Optimizer atomic.Uint64
	// Random is set while the variable has the random values that its layer was made with.
	Random atomic.Bool
	// Outsiders has those of the latest loss whose gradient was taken by the variable, if an optimiser has that.
	Outsiders atomic.Pointer[[]Outsider]
	// Captured is set once a model's nn.Func has read the variable under a tape.
	Captured atomic.Bool
	// Opaque is set by nn.Params to the path of a field of the variable's model that it could not look into.
	Opaque atomic.Pointer[string]
	// symbol is set if the variable stands for one that a graph makes.
	symbol *symbol
	// Proxy is set, when the variable is made, if it only stands for others, as a packed variable does.
	Proxy interface{ Target(op string) *Tensor }
	// LastStep belongs to package trainstep, and is guarded by its mutex.
	LastStep uint64
	// Deferred lists the compiled calls that have yet to use the variable.
	Deferred deferral.List

	mu      sync.RWMutex
	current *storage
}

// An Outsider is a trainable variable that a loss depends on, besides an optimiser's own.
type Outsider struct {
	ID, Optimizer uint64
	// Head is its spec if it is Random and acts on what that optimiser's parameters have computed.
	Head *backend.Spec
}

// A Model is a weak reference to a pointer or a map of a type, in which a variable lies at some depth.
type Model struct {
	Address weak.Pointer[byte]
	Type    reflect.Type
	Depth   int
}

// Is reports whether both refer to one model.
func (m *Model) Is(other *Model) bool { return m.Address == other.Address && m.Type == other.Type }

var variableCount atomic.Uint64

// NewVariable returns a variable with a copy of a tensor's value. No handler sees it.
func NewVariable(op string, initial *Tensor) *Tensor {
	initial = initial.target(op)
	initial.NeedEven(op)
	if tracer := OpenTracer(); tracer != nil {
		if v := tracer.NewVariable(op, initial); v != nil {
			return v
		}
	}
	return initial.Value(op).Copy(op).AsVariable()
}

// VariableCount returns how many variables have been made.
func VariableCount() uint64 { return variableCount.Load() }

// ID returns the VariableCount just after the variable was made, which no other variable of this process shares.
func (v *Variable) ID() uint64 { return v.id }

// target returns the variable that a proxy stands for here, and any other tensor itself.
func (t *Tensor) target(op string) *Tensor {
	if t.variable != nil && t.variable.Proxy != nil {
		return t.variable.Proxy.Target(op)
	}
	return t
}

// AsVariable returns a variable that takes over a new dense tensor, or a new symbol.
func (t *Tensor) AsVariable() *Tensor {
	v := &Variable{id: variableCount.Add(1), current: t.storage, symbol: t.symbol()}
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
	copied := old.device.Clone(op, t.View())
	v.current = &storage{buffer: old.buffer, device: old.device}
	v.current.owner.Store(v)
	old.buffer = copied.Buffer
	old.owner.Store(nil)
	old.release()
}

// Move puts a variable on another device, in place. Its snapshots stay where they are.
func (t *Tensor) Move(op string, device *devices.Device) {
	v := t.variable
	if v == nil {
		panic(NotVariableError(op, t))
	}
	scope.Flush()
	v.Deferred.Await(nil, true)
	v.mu.Lock()
	defer v.mu.Unlock()
	old := v.current
	if old.device == device {
		return
	}
	moved := device.Fetch(op, old.device, t.View())
	v.current = &storage{buffer: moved.Buffer, device: device}
	v.current.owner.Store(v)
	v.device.Store(device)
	old.owner.Store(nil)
	old.release()
}

// NotVariableError is the error of an op that needs a variable and was given t.
func NotVariableError(op string, t *Tensor) error {
	return status.Errorf(status.InvalidArgument, op, "this %v is not a variable; make one with tensor.Variable", t.spec)
}

type lock struct {
	variable *Variable
	write    bool
}

// locks lists the variables that an op reads and writes.
type locks []lock

// acquire locks in order of id, so that two ops cannot deadlock.
func (ls *locks) acquire() {
	slices.SortFunc(*ls, func(a, b lock) int {
		if a.variable != b.variable || a.write == b.write {
			return cmp.Compare(a.variable.id, b.variable.id)
		}
		if a.write {
			return -1
		}
		return 1
	})
	*ls = slices.CompactFunc(*ls, func(a, b lock) bool { return a.variable == b.variable })
	for _, l := range *ls {
		if l.write {
			l.variable.mu.Lock()
			l.variable.Random.Store(false)
		} else {
			l.variable.mu.RLock()
		}
	}
}

// release unlocks the variables, and empties the list.
func (ls *locks) release() {
	for _, l := range *ls {
		if l.write {
			l.variable.mu.Unlock()
		} else {
			l.variable.mu.RUnlock()
		}
	}
	clear(*ls)
	*ls = (*ls)[:0]
}

// Lock does for a replay what dispatch does for one op: it locks the tensors' variables,
// and moves the snapshots of those that will be written out of the way.
func Lock(op string, written []*Tensor, read ...[]*Tensor) (unlock func()) {
	ls := new(locks)
	add := func(tensors []*Tensor, write bool) {
		for _, t := range tensors {
			if v := t.Owner(); v != nil {
				*ls = append(*ls, lock{v, write})
			}
		}
	}
	add(written, true)
	for _, tensors := range read {
		add(tensors, false)
	}
	ls.acquire()
	defer func() {
		if unlock == nil { // there was no room for a copy
			ls.release()
		}
	}()
	for _, t := range written {
		t.detachSnapshots(op)
	}
	return ls.release
}
