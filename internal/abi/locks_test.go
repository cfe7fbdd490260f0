package abi

import (
	"runtime"
	"sync"
	"testing"
)

func TestIsUnlockedFollowsEachLock(t *testing.T) {
	if err := VerifyLocks(); err != nil {
		t.Error(err)
	}
}

func TestAWaitingWriterDoesNotHoldTheLock(t *testing.T) {
	var shared sync.RWMutex
	shared.RLock()
	defer shared.RUnlock()
	go shared.Lock()
	for shared.TryRLock() {
		shared.RUnlock()
		runtime.Gosched()
	}
	for !IsUnlocked(&shared) { // until the waiting writer has counted the readers
		runtime.Gosched()
	}
	if IsUnlocked(shared.RLocker()) {
		t.Error("the reader's lock seems free")
	}
}
