package alloc

import (
	"runtime"
	"testing"
	"time"
)

// counter is a source of imaginary memory.
type counter struct{ held int }

func (c *counter) Obtain(bytes int) (int, error) { c.held += bytes; return bytes, nil }
func (c *counter) Return(bytes int)              { c.held -= bytes }

func TestDroppedLeasesKeepMemoryFlat(t *testing.T) {
	source := new(counter)
	a := New(source, 1<<40)
	for i := range 500 {
		if _, err := a.Alloc(4<<20 + i<<12); err != nil {
			t.Fatal(err)
		}
	}
	if stats := a.Stats(); stats.Peak > 3*leastGrowth || stats.Collections > 60 || stats.InUse+stats.Cached != source.held {
		t.Errorf("%+v, with %d bytes from the source", stats, source.held)
	}
}

func TestExhaustionCollectsFirst(t *testing.T) {
	a := New(new(counter), 1<<20)
	held, _ := a.Alloc(1 << 19)
	if _, err := a.Alloc(1 << 20); err == nil {
		t.Error("the limit was passed")
	}
	runtime.KeepAlive(held)
	lease, err := a.Alloc(1 << 20)
	if err != nil {
		t.Fatal(err)
	}
	before := a.Stats().Collections
	a.Free(lease)
	if _, err := a.Alloc(1 << 20); err != nil || a.Stats().Collections != before {
		t.Errorf("a freed block was not reused at once: %v", err)
	}
}

func TestTrainingStepsWaitForNoCollection(t *testing.T) {
	for _, freed := range []bool{false, true} {
		a := New(new(counter), 1<<40)
		var warm Stats
		for step := range 12 {
			var leases []*Lease[int]
			for range 10 {
				lease, _ := a.Alloc(16 << 20)
				for leases = append(leases, lease); a.isRunning(); time.Sleep(time.Millisecond) { // as long as a real op takes
					if freed && step > 1 {
						t.Fatal("a step that left no garbage started a collection")
					}
				}
			}
			for i := 0; freed && i < len(leases); i++ {
				a.Free(leases[i])
			}
			if runtime.KeepAlive(leases); step == 2 {
				warm = a.Stats()
			}
			ExpectGarbage()
		}
		if stats := a.Stats(); stats.Collections != warm.Collections || stats.Peak > 3*160<<20 {
			t.Errorf("freed %v: %+v after the third step, and %+v after the last", freed, warm, stats)
		}
	}
}

func TestResultsDroppedBetweenStepsKeepMemoryFlat(t *testing.T) {
	a := New(new(counter), 1<<40)
	for range 4 {
		for range 100 {
			if _, err := a.Alloc(8 << 20); err != nil {
				t.Fatal(err)
			}
		}
		ExpectGarbage()
	}
	if stats := a.Stats(); stats.Peak > 4*leastGrowth {
		t.Errorf("%+v", stats)
	}
}

func (a *Allocator[M]) isRunning() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.awaited > 0
}

func TestCacheDoesNotKeepSizesThatHavePassed(t *testing.T) {
	source := new(counter)
	a := New(source, 1<<40)
	a.Thrifty = true
	for bytes := 1 << 20; bytes < 1<<30; bytes += bytes / 50 {
		lease, _ := a.Alloc(bytes)
		a.Free(lease)
	}
	if source.held > 5<<30 {
		t.Errorf("%d MiB are held for one buffer of 1024", source.held>>20)
	}
}

func TestThriftTakesALargerIdleBlock(t *testing.T) {
	source := new(counter)
	a := New(source, 1<<40)
	a.Thrifty = true
	for _, bytes := range []int{1 << 20, 1 << 19, 1 << 18} {
		lease, _ := a.Alloc(bytes)
		a.Free(lease)
	}
	if stats := a.Stats(); source.held != 1<<20+1<<18 || stats.InUse != 0 || stats.Cached != source.held {
		t.Errorf("%+v, with %d bytes from the source", stats, source.held)
	}
}

func TestBallastLastsWhileCollectionsAreFrequent(t *testing.T) {
	var p pacer
	cycles, now := uint64(0), p.since
	for _, interval := range []time.Duration{100 * time.Millisecond, time.Millisecond, time.Minute} {
		for range 3 * pacedCycles {
			cycles, now = cycles+1, now.Add(interval)
			p.observe(cycles, now)
		}
		if held := p.ballast != nil; held != (interval == time.Millisecond) {
			t.Errorf("with %v between collections, ballast: %v", interval, held)
		}
	}
}
