package cpu

// Packing the weights is a large share of a product of few rows, so inference keeps them packed.
// A packed copy is made only of weights that are used again and again while nothing trains or
// decodes, and a product gives the same bits with it as without.

import (
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/lineage"
	"github.com/gonabla/gonabla/internal/system/hostmemory"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
)

const (
	leastPatience = 3  // the uses in a row, of which the last makes a copy
	mostForms     = 16 // of one buffer
)

// A form is a way in which a kernel lays out the weights.
type form struct {
	kind   string
	detail [3]int // whatever else the layout depends on, apart from the view of the weights
}

// A packKey identifies a packed copy among those of one buffer.
type packKey struct {
	form
	count, rows, cols, offset int
	shape, strides            [4]int
}

// A packHistory belongs to one buffer, and is garbage with it.
type packHistory struct {
	entries []*packEntry
	exposed bool // other code has the buffer's address, and may write to it unseen
}

// A packEntry follows the uses of one form.
type packEntry struct {
	key packKey
	// uses counts those in a row, within one epoch. When they reach patience, a copy is made.
	uses, patience int
	epoch          uint64
	first, last    uint64 // the cache's clock at those uses
	copy           *packedCopy
}

// A packedCopy is freed when its entry and the running kernels have all let it go.
type packedCopy struct {
	memory   *buffer
	bytes    int
	matrices any // a []gemm.Matrix[T], or nil while it is being filled
	holders  int
}

// packCache guards all the histories, and lists the entries that have a copy.
var packCache struct {
	sync.Mutex
	clock   uint64
	entries []weak.Pointer[packEntry]
}

// packLimit returns the most bytes that the copies may take together.
var packLimit = func() int { return min(hostmemory.Total()/16, 512<<20) }

// variableWrites counts the ops that have written to a variable.
var variableWrites atomic.Uint64

// epoch changes with each step of training, and with each of decoding, which writes its keys
// and values. Memory is worth more than time there, so no copy lasts from one epoch to the next.
func epoch() uint64 { return variableWrites.Load() + alloc.Steps() }

// A weightSet is the right operands, all of one shape, that a kernel makes of its input 1.
type weightSet[T float] struct {
	form              form
	count, rows, cols int
	// unpacked is called only if there is no packed copy yet.
	unpacked func() []gemm.Matrix[T]
}

// packed returns the operands packed, for this kernel alone if no copy is kept.
// It leaves alone those that are too narrow to gain by that.
func (s weightSet[T]) packed(j *job) []gemm.Matrix[T] {
	if s.cols <= 4 {
		return s.unpacked()
	}
	if kept := s.kept(j); kept != nil {
		return kept
	}
	return s.packInto(scratch[T](j, s.packedLen()))
}

// keptOrUnpacked is for a kernel that multiplies each operand once, by so many rows. layout has their strides.
func (s weightSet[T]) keptOrUnpacked(j *job, rows int, layout gemm.Matrix[T]) []gemm.Matrix[T] {
	if gemm.GainsByPacking(rows, layout) {
		if kept := s.kept(j); kept != nil {
			return kept
		}
	}
	return s.unpacked()
}

func (s weightSet[T]) packedLen() int { return s.count * gemm.PackedLen[T](s.rows, s.cols) }

func (s weightSet[T]) packInto(room []T) []gemm.Matrix[T] {
	all := s.unpacked()
	for i := range all {
		all[i] = gemm.Pack(room[i*len(room)/s.count:], all[i])
	}
	return all
}

// kept counts a use of the weights, and returns their packed copy, or nil if they have none.
func (s weightSet[T]) kept(j *job) []gemm.Matrix[T] {
	v := &j.In[1]
	b, ok := v.Buffer.(*buffer)
	if !ok || b.lease == nil || len(v.Shape) > 4 {
		return nil
	}
	if lineage.AnyTape() != nil {
		b.dropPacked()
		return nil
	}
	key := packKey{form: s.form, count: s.count, rows: s.rows, cols: s.cols, offset: v.Offset}
	copy(key.shape[:], v.Shape)
	copy(key.strides[:], v.Strides)
	p, isNew := b.usePacked(key, s.packedLen()*dtypeOf[T]().Size())
	if p == nil {
		return nil
	}
	j.packed = append(j.packed, p)
	if !isNew {
		return p.matrices.([]gemm.Matrix[T])
	}
	var memory *buffer
	var matrices any
	defer func() { // also if the kernel is interrupted
		packCache.Lock()
		p.memory, p.matrices = memory, matrices
		packCache.Unlock()
		if matrices == nil {
			b.dropPacked()
		}
	}()
	if hostmemory.Measure().Free-p.bytes < 2*hostmemory.Margin() {
		return nil
	}
	memory, err := newBuffer(dtypeOf[T](), s.packedLen())
	if err != nil {
		return nil
	}
	all := s.packInto(slice[T](memory.data, s.packedLen()))
	matrices = all
	return all
}

// usePacked counts a use, and returns a copy for the caller to release, or nil. The caller must fill a new one.
func (b *buffer) usePacked(key packKey, bytes int) (p *packedCopy, isNew bool) {
	packCache.Lock()
	defer packCache.Unlock()
	h := b.packHistory()
	i := slices.IndexFunc(h.entries, func(e *packEntry) bool { return e.key == key })
	if h.exposed || i < 0 && len(h.entries) == mostForms {
		return nil, false
	}
	if i < 0 {
		i, h.entries = len(h.entries), append(h.entries, &packEntry{key: key, patience: leastPatience})
	}
	e := h.entries[i]
	if now := epoch(); e.epoch != now {
		e.restart()
		e.epoch = now
	}
	if packCache.clock++; e.uses == 0 {
		e.first = packCache.clock
	}
	e.uses, e.last = e.uses+1, packCache.clock
	switch {
	case e.copy != nil && e.copy.matrices != nil:
		e.copy.holders++
		return e.copy, false
	case e.copy != nil || e.uses < e.patience:
		return nil, false
	case !makeRoom(bytes, e.first):
		e.restart()
		return nil, false
	}
	e.copy = &packedCopy{bytes: bytes, holders: 2}
	packCache.entries = append(packCache.entries, weak.Make(e))
	return e.copy, true
}

// packHistory returns the buffer's history, which it makes if need be. The cache must be locked.
func (b *buffer) packHistory() *packHistory {
	if b.history.Load() == nil {
		b.history.Store(new(packHistory))
	}
	return b.history.Load()
}

// restart ends a run of uses. The next must be twice as long to earn a copy, so a recurrent
// layer's weights, which each step of training uses many times, are not packed again and again.
func (e *packEntry) restart() {
	const mostPatience = 256
	e.patience, e.uses = min(max(e.patience, 2*e.uses), mostPatience), 0
	if e.copy != nil {
		e.copy.release()
		e.copy = nil
	}
}

func (p *packedCopy) release() {
	if p.holders--; p.holders == 0 && p.memory != nil {
		p.memory.free()
	}
}

// makeRoom reports whether a new copy fits within the limit. For that, it drops copies that have lain
// idle since a time. Those of a model that is in use stay, even if the rest of the model does not fit.
func makeRoom(bytes int, since uint64) bool {
	var idle []*packEntry
	room, spare := packLimit()-bytes, 0
	eachPacked(func(e *packEntry) {
		if room -= e.copy.bytes; e.last < since {
			idle, spare = append(idle, e), spare+e.copy.bytes
		}
	})
	if room+spare < 0 {
		return false
	}
	for i := 0; room < 0; i++ {
		room += idle[i].copy.bytes
		idle[i].restart()
	}
	return true
}

// eachPacked visits the entries that have a copy, and takes the others off the list.
func eachPacked(visit func(*packEntry)) {
	seen := map[*packEntry]bool{}
	packCache.entries = slices.DeleteFunc(packCache.entries, func(pointer weak.Pointer[packEntry]) bool {
		e := pointer.Value()
		if e == nil || e.copy == nil || seen[e] {
			return true
		}
		seen[e] = true
		visit(e)
		return false
	})
}

// dropAllPacked gives up every copy, and reports whether there was any.
func dropAllPacked() (dropped bool) {
	packCache.Lock()
	defer packCache.Unlock()
	eachPacked(func(e *packEntry) {
		e.restart()
		dropped = true
	})
	return dropped
}

// dropPacked must come before any change to the buffer's contents.
func (b *buffer) dropPacked() {
	if h := b.history.Load(); h != nil {
		packCache.Lock()
		defer packCache.Unlock()
		for _, e := range h.entries {
			e.restart()
		}
	}
}

// noteWrites drops the copies of all that a launch writes: its variables, and any input that it takes over as an output.
func noteWrites(l *backend.Launch) {
	for i := range l.Out {
		if b, ok := l.Out[i].Buffer.(*buffer); ok {
			b.dropPacked()
		}
	}
	if writes := l.Op.Def().Writes; writes != nil {
		const counterBytes = 64 // what is smaller is a count, or the state of a random generator
		for _, v := range l.In[:writes(len(l.In))] {
			if b, ok := v.Buffer.(*buffer); ok && b.bytes > counterBytes {
				b.dropPacked()
				variableWrites.Add(1)
			}
		}
	}
}

func (j *job) releasePacked() {
	if j.packed == nil {
		return
	}
	packCache.Lock()
	defer packCache.Unlock()
	for _, p := range j.packed {
		p.release()
	}
}

// Expose says that code outside the backend has a buffer's address, and may write to it at any time.
func (*device) Expose(exposed backend.Buffer) {
	if b, ok := exposed.(*buffer); ok && b.lease != nil {
		packCache.Lock()
		b.packHistory().exposed = true
		packCache.Unlock()
		b.dropPacked()
	}
}
