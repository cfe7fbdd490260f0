// Package deferral orders other goroutines after a compiled function, which runs its ops after its Go code.
// If that code is
//
//	mu.Lock(); v.Assign(v.Add(1)); mu.Unlock()
//
// then the next goroutine has the mutex before v is written. So each variable lists the compiled
// calls that have yet to use it, and another goroutine makes them do so before it goes ahead.
package deferral

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Call is a compiled call, whose ops have been recorded and not run.
type Call interface {
	// Settle runs the ops so far, on behalf of the calling goroutine.
	Settle()
}

type use struct {
	by     Call
	writes bool
}

// A List holds the calls that have yet to use one variable.
type List struct {
	count atomic.Int32 // the length of uses, to spare eager ops the lock
	mu    sync.Mutex
	uses  []use
}

// Add notes that a call will read or write the variable.
func (l *List) Add(by Call, writes bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if u := (use{by, writes}); !slices.Contains(l.uses, u) {
		l.uses = append(l.uses, u)
		l.count.Add(1)
	}
}

// Remove notes that the call's ops have run.
func (l *List) Remove(by Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.uses = slices.DeleteFunc(l.uses, func(u use) bool { return u.by == by })
	l.count.Store(int32(len(l.uses)))
}

// Await settles the calls, other than own, that must use the variable before a read or a write of it.
func (l *List) Await(own Call, writes bool) {
	if l.count.Load() == 0 {
		return
	}
	earlier := make([]Call, 0, 4)
	l.mu.Lock()
	for _, u := range l.uses {
		if (writes || u.writes) && u.by != own {
			earlier = append(earlier, u.by)
		}
	}
	l.mu.Unlock()
	for _, call := range earlier {
		call.Settle()
	}
}
