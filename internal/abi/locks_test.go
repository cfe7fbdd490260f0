package abi

import (
	"runtime"
	"sync"
	"testing"
)

func TestIsUnlockedFollowsEachLock(t *testing.T) {
	var plain sync.Mutex
	var shared sync.RWMutex
	locks := []sync.Locker{&plain, &shared, shared.RLocker()}
	expectHeld := func(held sync.Locker) {
		t.Helper()
		for _, l := range locks {
			if got := IsUnlocked(l); got != (l != held) {
				t.Errorf("with %T held, IsUnlocked(%T) = %v", held, l, got)
			}
		}
	}
	for _, l := range locks {
		l.Lock()
		expectHeld(l)
		l.Unlock()
		expectHeld(nil)
	}

	shared.RLock()
	go shared.Lock()
	for shared.TryRLock() {
		shared.RUnlock()
		runtime.Gosched()
	}
	for !IsUnlocked(&shared) { // until the waiting writer has counted the readers
		runtime.Gosched()
	}
	expectHeld(shared.RLocker())
	shared.RUnlock()
}
