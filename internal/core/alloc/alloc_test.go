package alloc

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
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

// awaitGo stands for the time that real ops take. Turning the collector off waits for a collection that is running.
func awaitGo() { debug.SetGCPercent(debug.SetGCPercent(-1)) }

func TestTrainingStepsForceNoCollection(t *testing.T) {
	forced := func() uint64 {
		count := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
		metrics.Read(count)
		return count[0].Value.Uint64()
	}
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	shares := []int{0, 1, 10}
	if testing.Short() {
		shares = shares[2:]
	}
	for _, thrifty := range []bool{false, true} {
		for _, dropped := range shares {
			for _, size := range []int{256 << 10, 16 << 20} {
				a := New(new(counter), 1<<40)
				a.Thrifty = thrifty
				var warm uint64
				for step := range 30 {
					var leases []*Lease[int]
					for range 10 {
						lease, _ := a.Alloc(size)
						leases = append(leases, lease)
						awaitGo()
					}
					for _, lease := range leases[dropped:] {
						a.Free(lease)
					}
					if ExpectGarbage(); step == 9 {
						warm = forced()
					}
				}
				if count := forced() - warm; count > 0 || a.Stats().Peak > 6*10*size+4*stepGarbage {
					t.Errorf("thrifty %v, dropping %d of %d bytes: %d forced collections, and %+v", thrifty, dropped, size, count, a.Stats())
				}
			}
		}
	}
}

func TestStepsStayBoundedWithoutGosPacer(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	a := New(new(counter), 1<<40)
	for range 200 {
		if _, err := a.Alloc(4 << 20); err != nil {
			t.Fatal(err)
		}
		ExpectGarbage()
	}
	if stats := a.Stats(); stats.Peak > 2*leastGrowth {
		t.Errorf("%+v", stats)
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

func TestALargerIdleBlockSparesACollection(t *testing.T) {
	a := New(new(counter), 1<<40)
	a.Thrifty = true
	use := func(sizes ...int) {
		a.collected = time.Time{} // so that a collection is never too soon after the last
		for _, bytes := range sizes {
			lease, _ := a.Alloc(bytes)
			defer a.Free(lease)
		}
	}
	use(4<<20, 8<<20)
	before := a.Stats()
	for range 5 {
		use(4<<20, 4<<20)
	}
	if after := a.Stats(); after != before {
		t.Errorf("from %+v to %+v", before, after)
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
