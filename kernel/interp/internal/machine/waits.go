package machine

import (
	"sync"
	"time"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/core/scope"
)

// waitOverrides lets an interrupt end a wait, and makes the misuse of a lock an
// error of the cell.
func waitOverrides() map[string]any {
	readLock := func(m *sync.RWMutex) { lock(m.RLocker(), m.TryRLock) }
	readUnlock := func(m *sync.RWMutex) { unlock(m.RLocker()) }
	readLocker := "(" + abi.ReadLocker.String() + ")"
	return map[string]any{
		"time.Sleep":              sleep,
		"(*sync.WaitGroup).Wait":  func(group *sync.WaitGroup) { block(group.Wait, func() {}) },
		"(*sync.Cond).Wait":       waitForSignal,
		"(*sync.Mutex).Lock":      func(m *sync.Mutex) { lock(m, m.TryLock) },
		"(*sync.Mutex).Unlock":    func(m *sync.Mutex) { unlock(m) },
		"(*sync.RWMutex).Lock":    func(m *sync.RWMutex) { lock(m, m.TryLock) },
		"(*sync.RWMutex).Unlock":  func(m *sync.RWMutex) { unlock(m) },
		"(*sync.RWMutex).RLock":   readLock,
		"(*sync.RWMutex).RUnlock": readUnlock,
		readLocker + ".Lock":      readLock,
		readLocker + ".Unlock":    readUnlock,
	}
}

func sleep(duration time.Duration) {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-scope.Current().Task.Done():
		scope.Exit()
	}
}

// block waits in another goroutine, so that an interrupt can end this one. If
// it does, undo is called once the wait is over.
func block(wait, undo func()) {
	task := scope.Current().Task
	over := make(chan any)
	go func() {
		defer func() {
			misuse := recover()
			select {
			case over <- misuse:
			case <-task.Done():
				if misuse == nil {
					undo()
				}
			}
		}()
		wait()
	}()
	select {
	case misuse := <-over:
		if misuse != nil {
			panic(misuse)
		}
	case <-task.Done():
		scope.Exit()
	}
}

func lock(l sync.Locker, try func() bool) {
	if !try() {
		block(l.Lock, func() { tryUnlock(l) })
	}
}

func unlock(l sync.Locker) {
	if !tryUnlock(l) {
		abort(&Failure{Kind: Panicked, Message: "sync: unlock of unlocked mutex"})
	}
}

// unlocking keeps two goroutines from both finding a lock held, and both releasing it.
var unlocking sync.Mutex

// tryUnlock releases one of package sync's locks, and reports whether it was held.
func tryUnlock(l sync.Locker) bool {
	unlocking.Lock()
	defer unlocking.Unlock()
	if abi.IsUnlocked(l) {
		return false
	}
	l.Unlock()
	return true
}

// waitForSignal is Cond.Wait. An interrupt abandons it, since the cell's deferred
// calls expect to hold the lock again.
func waitForSignal(c *sync.Cond) {
	if abi.IsUnlocked(c.L) {
		abort(&Failure{Kind: Panicked, Message: "sync: unlock of unlocked mutex: lock a Cond's L before calling Wait"})
	}
	resumes := false
	defer func() {
		if !resumes {
			c.Broadcast() // this goroutine may have taken a signal that was meant for a live one
		}
	}()
	c.Wait()
	if resumes = !scope.Current().Task.Cancelled(); !resumes && !hasDeferredCalls() {
		c.L.Unlock() // nothing else would
	}
}

func hasDeferredCalls() bool {
	if t := currentThread(); t != nil {
		for f := t.top; f != nil; f = f.caller {
			if len(f.deferred) > 0 {
				return true
			}
		}
	}
	return false
}
