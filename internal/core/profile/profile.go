// Package profile measures where time and memory go, by op and by the user's line.
//
// Ops are timed one by one. The time in which no op runs is known exactly as a
// sum, and is shared among the lines by sampling.
package profile

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

const (
	samplingPeriod = time.Millisecond
	// maxEvents bounds a trace. The totals go on counting after it.
	maxEvents = 500_000
)

// A Profile gathers the ops of every goroutine, from Start to Stop.
type Profile struct {
	started    time.Time
	keepEvents bool
	stop       chan struct{}

	mu      sync.Mutex
	stopped bool
	elapsed time.Duration
	ops     map[opKey]*total
	lines   map[scope.Position]*total
	peaks   map[string]int // the most bytes in use, by device
	events  []event
	dropped int

	// follow tells the line of the cell's own goroutine.
	follow  func() scope.Position
	running int // ops under way
	// idle is the time with no op under way, up to idleSince, and unsampled the
	// part of it that no line has been given yet.
	idleSince, idle, unsampled time.Duration
}

type opKey struct{ name, device string }

type total struct {
	calls, bytes             int
	forward, backward, other time.Duration
}

func (t *total) time() time.Duration { return t.forward + t.backward + t.other }

type event struct {
	Op
	charge          Charge
	start, duration time.Duration
}

// An Op is what ran in a span.
type Op struct {
	Name, Device string
	Inputs       []backend.Spec
	// Allocated counts the bytes of its results, and InUse all that the device then held.
	Allocated, InUse int
}

var active atomic.Pointer[Profile]

// Active reports whether a profile is being taken.
func Active() bool { return active.Load() != nil }

// Start begins the process's one profile. Only one with events can write a trace.
func Start(keepEvents bool) (*Profile, error) {
	p := &Profile{
		started: time.Now(), keepEvents: keepEvents, stop: make(chan struct{}),
		ops: map[opKey]*total{}, lines: map[scope.Position]*total{}, peaks: map[string]int{},
	}
	if !active.CompareAndSwap(nil, p) {
		return nil, errors.New("a profile is being taken already")
	}
	eager.Profiler.Enable(timeOp, func(*scope.State) bool { return true })
	go p.sampleLines()
	return p, nil
}

// Stop ends the profile. Ops that are still under way are left out.
func (p *Profile) Stop() {
	eager.Profiler.Disable()
	active.Store(nil)
	close(p.stop)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped, p.elapsed = true, time.Since(p.started)
	p.countIdle(p.elapsed)
}

// Follow has the time outside ops charged to the lines that position returns. It
// is called from another goroutine.
func Follow(position func() scope.Position) {
	if p := active.Load(); p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.countIdle(time.Since(p.started))
		p.follow, p.unsampled = position, 0 // compiling belongs to no line
	}
}

func (p *Profile) sampleLines() {
	ticker := time.NewTicker(samplingPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-p.stop:
			return
		case <-ticker.C:
		}
		p.mu.Lock()
		if p.follow != nil && !p.stopped {
			p.countIdle(time.Since(p.started))
			if position := p.follow(); position.Line != 0 {
				entry(p.lines, position).other += p.unsampled
				p.unsampled = 0
			}
		}
		p.mu.Unlock()
	}
}

func (p *Profile) countIdle(now time.Duration) {
	if p.running == 0 {
		p.idle += now - p.idleSince
		p.unsampled += now - p.idleSince
	}
	p.idleSince = now
}

func entry[K comparable](totals map[K]*total, key K) *total {
	if totals[key] == nil {
		totals[key] = new(total)
	}
	return totals[key]
}

// A Charge says which line a goroutine's ops are billed to.
type Charge struct {
	Position scope.Position
	Backward bool
	// nested sums the nanoseconds of the spans within the op that is under way, if one is.
	nested *atomic.Int64
}

// Charging runs f, whose ops belong to another line than the one that is running:
// that of the op whose gradient they compute, or the one that they were traced at.
func Charging(position scope.Position, backward bool, f func()) {
	charge := CurrentCharge()
	if position.Line != 0 {
		charge.Position = position
	}
	charge.Backward = charge.Backward || backward
	defer setCharge(setCharge(&charge))
	f()
}

// CurrentCharge returns the calling goroutine's Charge.
func CurrentCharge() Charge {
	if charge, ok := scope.Current().Charge.(*Charge); ok {
		return *charge
	}
	return Charge{Position: scope.Caller()}
}

func setCharge(charge any) (previous any) {
	scope.Change(func(s *scope.State) { previous, s.Charge = s.Charge, charge })
	return previous
}

// measure starts a span. The caller describes it in op before calling stop, unless it failed.
// Spans within it, such as its copies between devices, are counted under their own names.
func measure(op *Op) (stop func()) {
	p := active.Load()
	if p == nil {
		return func() {}
	}
	e := event{charge: CurrentCharge()}
	enclosing := e.charge.nested
	e.charge.nested = new(atomic.Int64)
	previous := setCharge(&e.charge)
	e.start = p.changeRunning(1)
	return func() {
		e.duration, e.Op = p.changeRunning(-1)-e.start, *op
		setCharge(previous)
		if enclosing != nil {
			enclosing.Add(int64(e.duration))
		}
		if op.Name != "" {
			p.add(e)
		}
	}
}

// changeRunning returns the time of the change, so that ops and idleness meet without a gap.
func (p *Profile) changeRunning(by int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Since(p.started)
	if !p.stopped {
		p.countIdle(now)
		p.running += by
	}
	return now
}

func (p *Profile) add(e event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return
	}
	own := max(0, e.duration-time.Duration(e.charge.nested.Load())) // nested spans may overlap
	for _, t := range []*total{entry(p.ops, opKey{e.Name, e.Device}), entry(p.lines, e.charge.Position)} {
		t.calls++
		t.bytes += e.Allocated
		if e.charge.Backward {
			t.backward += own
		} else {
			t.forward += own
		}
	}
	p.peaks[e.Device] = max(p.peaks[e.Device], e.InUse)
	switch {
	case !p.keepEvents:
	case len(p.events) < maxEvents:
		p.events = append(p.events, e)
	default:
		p.dropped++
	}
}
