package eager

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A compiled function runs its ops after its Go code. If that code is
//
//	mu.Lock(); v.Assign(v.Add(1)); mu.Unlock()
//
// then the next goroutine has the mutex before v is written. So each variable lists the compiled
// calls that have yet to use it, and another goroutine makes them do so before it goes ahead.

// A Deferrer is a compiled call, whose ops have been recorded and not run.
type Deferrer interface {
	// Settle runs the ops so far, on behalf of the calling goroutine.
	Settle()
}

type deferral struct {
	by     Deferrer
	writes bool
}

type deferrals struct {
	count atomic.Int32 // the length of list, to spare eager ops the lock
	mu    sync.Mutex
	list  []deferral
}

// Defer notes that a compiled call will read or write the variable, until Undefer.
func (v *Variable) Defer(by Deferrer, writes bool) {
	d := &v.deferrals
	d.mu.Lock()
	defer d.mu.Unlock()
	if use := (deferral{by, writes}); !slices.Contains(d.list, use) {
		d.list = append(d.list, use)
		d.count.Add(1)
	}
}

// Undefer notes that the call's ops have run.
func (v *Variable) Undefer(by Deferrer) {
	d := &v.deferrals
	d.mu.Lock()
	defer d.mu.Unlock()
	d.list = slices.DeleteFunc(d.list, func(use deferral) bool { return use.by == by })
	d.count.Store(int32(len(d.list)))
}

// AwaitDeferred settles the calls, other than own, that must use the variable before a read or a write of it.
func (v *Variable) AwaitDeferred(own any, writes bool) {
	d := &v.deferrals
	if d.count.Load() == 0 {
		return
	}
	earlier := make([]Deferrer, 0, 4)
	d.mu.Lock()
	for _, use := range d.list {
		if (writes || use.writes) && any(use.by) != own {
			earlier = append(earlier, use.by)
		}
	}
	d.mu.Unlock()
	for _, call := range earlier {
		call.Settle()
	}
}
