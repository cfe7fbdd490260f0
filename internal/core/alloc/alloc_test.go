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
