package abi

import (
	"reflect"
	"sync"
	"sync/atomic"
)

// mutex has the layout of internal/sync.Mutex, which is all that a sync.Mutex holds.
type mutex struct {
	state atomic.Int32 `go:"state"`
	_     uint32       `go:"sema"`
}

// rwMutex has the layout of sync.RWMutex.
type rwMutex struct {
	_ mutex  `go:"w"`
	_ uint32 `go:"writerSem"`
	_ uint32 `go:"readerSem"`
	// readers is lowered by maxReaders while a writer holds the lock or waits for it.
	readers atomic.Int32 `go:"readerCount"`
	// departing counts the readers that a writer still waits for.
	departing atomic.Int32 `go:"readerWait"`
}

const (
	mutexLocked = 1
	maxReaders  = 1 << 30
)

// ReadLocker is the type that RWMutex.RLocker returns. A value of it points to the RWMutex.
var ReadLocker = reflect.TypeOf(new(sync.RWMutex).RLocker())

// IsUnlocked reports whether l is one of package sync's locks and is not held, so
// that its Unlock would end the process. TryLock cannot tell: it also fails for
// an RWMutex that is held in the other mode.
func IsUnlocked(l sync.Locker) bool {
	switch v := reflect.ValueOf(l); reflect.TypeOf(l) {
	case reflect.TypeFor[*sync.Mutex]():
		return (*mutex)(v.UnsafePointer()).state.Load()&mutexLocked == 0
	case reflect.TypeFor[*sync.RWMutex]():
		m := (*rwMutex)(v.UnsafePointer())
		return m.readers.Load() >= 0 || m.departing.Load() > 0
	case ReadLocker:
		readers := (*rwMutex)(v.UnsafePointer()).readers.Load()
		return readers == 0 || readers == -maxReaders
	}
	return false
}

// VerifyLocks checks IsUnlocked with each kind of lock, free and held.
func VerifyLocks() error {
	return Check("locks", func() bool {
		var plain sync.Mutex
		var shared sync.RWMutex
		locks := []sync.Locker{&plain, &shared, shared.RLocker()}
		holds := true
		for _, held := range locks {
			held.Lock()
			for _, l := range locks {
				holds = holds && IsUnlocked(l) == (l != held)
			}
			held.Unlock()
			holds = holds && IsUnlocked(held)
		}
		return holds
	})
}
