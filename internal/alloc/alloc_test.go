package alloc

import (
	"runtime"
	"testing"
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
