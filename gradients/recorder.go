package gradients

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/gradients/internal/firstnan"
	"github.com/gonabla/gonabla/internal/core/batching"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/lineage"
	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A recorder is the handler behind a Tape. This package uses it bare, for tapes that no user sees.
type recorder struct {
	id uint64
	// began is the time on the clock of package batching.
	began uint64
	settings
	closed atomic.Bool
	// cleanup abandons the recorder if its Tape is collected while it is open.
	cleanup runtime.Cleanup

	mu       sync.Mutex
	consumed bool
	record
	// indexed has the slots of the tensors whose lineage.Mark this tape could not take: watched ones, and those of an outer tape.
	indexed map[*eager.Tensor]int

	// The rest serves to draw the tape.
	remains     *outline // set when it is consumed
	pinned      bool     // a drawing may be reading the record, so no pass frees it
	lastTargets []int
	lastSeeds   []*tensor.Tensor
}

// A record only grows, so a copy of it is a consistent view of the past.
type record struct {
	nodes []node
	// tensors holds the inputs and outputs of each node in turn, and the watched
	// tensors. A tensor's slot is where it first appears. slots has that for each
	// entry, or untracked for a constant.
	tensors []*tensor.Tensor
	slots   []int
	holes   []hole
	// captured has the slots of the variables that an nn.Func uses and that may be in no list of parameters.
	captured []int
	// variables has those of all the variables.
	variables []int
}

const untracked = -1

// A node is a recorded op. Its inputs are the entries from start to split, and its outputs those from there to end.
type node struct {
	op                backend.Op
	start, split, end int
	rule              *rules.Rule // as it was when the op ran
	position          scope.Position
}

func (n *node) label() string { return cmp.Or(n.rule.Label, n.op.Name()) }

// lastSize is that of the latest record, up to a limit. Each step of training records as
// much as the one before, so a new record begins with that much room.
var lastSize struct{ nodes, entries, indexed atomic.Int64 }

func (t *recorder) noteSize() {
	lastSize.nodes.Store(int64(min(len(t.nodes), 512)))
	lastSize.entries.Store(int64(min(len(t.tensors), 2048)))
	lastSize.indexed.Store(int64(min(len(t.indexed), 128)))
}

// spareRecords holds emptied records. For small ops, a record is a quarter of all that a gradient allocates.
var spareRecords sync.Pool

// recycle gives up a record that nothing will read again.
func (r *record) recycle() {
	clear(r.nodes)
	clear(r.tensors)
	spareRecords.Put(&record{nodes: r.nodes[:0], tensors: r.tensors[:0], slots: r.slots[:0], variables: r.variables[:0]})
}

func newRecorder(s settings) *recorder {
	t := &recorder{settings: s, began: batching.Now(), indexed: make(map[*eager.Tensor]int, lastSize.indexed.Load())}
	if spare, ok := spareRecords.Get().(*record); ok {
		t.record = *spare
	} else {
		entries := lastSize.entries.Load()
		t.record = record{nodes: make([]node, 0, lastSize.nodes.Load()), tensors: make([]*tensor.Tensor, 0, entries), slots: make([]int, 0, entries)}
	}
	scope.Push(t)
	t.id = lineage.Register(t)
	return t
}

func (t *recorder) Closed() bool { return t.closed.Load() }

func (t *recorder) Close() {
	if !t.closed.Swap(true) {
		t.cleanup.Stop()
		lineage.Unregister(t.id)
		scope.Prune()
	}
}

// abandon closes a tape that nobody can ask any more, and drops its record, since goroutines may still list it.
func (t *recorder) abandon() {
	if !t.closed.Swap(true) {
		lineage.Unregister(t.id)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.consumed, t.record, t.indexed, t.lastSeeds = true, record{}, nil, nil
}

func (t *recorder) watch(op string, sources []*tensor.Tensor) {
	raw.Need(op, sources...)
	needSeen(op, t.began, sources...)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed.Load() {
		raw.Failf(op, "the tape is closed; watch a tensor before it is used")
	}
	for _, source := range sources {
		needInexact(op, source)
		t.track(raw.Inner(source))
	}
}

// slotOf returns a tensor's slot. The tape must be locked.
func (t *recorder) slotOf(x *eager.Tensor) int {
	if mark := x.Tag().Mark; mark.Owner == t.id {
		return mark.Index
	}
	if slot, ok := t.indexed[x]; ok {
		return slot
	}
	return untracked
}

// track gives a tensor a slot if it has none, and returns it. The tape must be locked.
func (t *recorder) track(x *eager.Tensor) int {
	slot := t.slotOf(x)
	if slot != untracked {
		return slot
	}
	slot = len(t.tensors)
	t.add(x, slot)
	if v := x.Variable(); v != nil { // an op that bypasses the tape notes any variable, so this needs no mark
		if t.indexed[x] = slot; v.Captured.Load() && !v.Listed.Load() {
			t.captured = append(t.captured, slot)
		}
		t.variables = append(t.variables, slot)
		return slot
	}
	if slots, variables := x.Tag().Missed(t.id); slots != nil || variables != nil {
		t.holes = append(t.holes, hole{slot, slots, variables})
	}
	t.index(x, slot)
	return slot
}

// index notes the slot of a tensor whose own mark the tape cannot set.
func (t *recorder) index(x *eager.Tensor, slot int) {
	t.indexed[x] = slot
	x.Tag().AddMark(lineage.Mark{Owner: t.id, Index: slot})
}

// enter returns the slot of an op's input. A variable, a hole or an adopted tensor gets one
// at its first use, without a call of Watch. The tape must be locked.
func (t *recorder) enter(x *eager.Tensor) int {
	slot := t.slotOf(x)
	if slot != untracked {
		return slot
	}
	if slots, variables := x.Tag().Missed(t.id); slots != nil || variables != nil || x.Variable() != nil || t.adopts != nil && t.adopts(x) {
		return t.track(x)
	}
	return untracked
}

func (r *record) add(x *eager.Tensor, slot int) {
	r.tensors, r.slots = append(r.tensors, raw.Public(x)), append(r.slots, slot)
}

// held returns the tensors whose memory a node holds, because its rule reads them.
func (r *record) held(n *node) []*tensor.Tensor {
	from, to, uses := n.split, n.split, n.rule.Uses
	if uses&rules.Inputs != 0 {
		from = n.start
	}
	if uses&rules.Outputs != 0 {
		to = n.end
	}
	return r.tensors[from:to]
}

func (t *recorder) Follows(x *eager.Tensor) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.consumed && t.enter(x) != untracked
}

func (*recorder) Differentiable(c *eager.Call) bool { return !ruleOf(c).Constant }

// ruleOf returns the rule that a call carries, or else its op's.
func ruleOf(c *eager.Call) *rules.Rule {
	if c.Gradient != nil {
		return c.Gradient.(*rules.Rule)
	}
	return rules.Find(c.Op.Def())
}

// IgnoresInputs implements [eager.InputIgnorer].
func (t *recorder) IgnoresInputs(c *eager.Call) bool {
	return t.adopts == nil && ruleOf(c).Uses&rules.Inputs == 0
}

func (t *recorder) Intercept(c *eager.Call) {
	c.Next()
	t.note(c.Op, ruleOf(c), c.Inputs, c.Outputs)
}

// Observe implements [eager.Observer].
func (t *recorder) Observe(op backend.Op, inputs [3]*eager.Tensor, output *eager.Tensor) {
	t.note(op, rules.Find(op.Def()), inputs[:op.Def().Inputs], []*eager.Tensor{output})
}

// note records an op that has run, if it depends on anything that the tape follows.
func (t *recorder) note(op backend.Op, rule *rules.Rule, inputs, outputs []*eager.Tensor) {
	if rule.Constant || !anyInexact(outputs) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.consumed {
		return
	}
	var known [4]int
	slots, connected := known[:0], false
	for _, in := range inputs {
		slot := t.enter(in)
		slots, connected = append(slots, slot), connected || slot != untracked
	}
	if !connected {
		return
	}
	n := node{op: op, start: len(t.tensors), rule: rule}
	if state := scope.Current(); state.Locator != nil && !t.private { // in compiled code, it would cost more than the op
		n.position = state.Locator.Position()
	} else if t.keepSizes || profile.Active() || state.TracesLines() { // the line will be shown
		n.position = scope.Caller()
	}
	if firstnan.On() {
		n.keepEvidence()
	}
	for i, in := range inputs {
		t.add(in, slots[i])
	}
	n.split = len(t.tensors)
	for _, out := range outputs {
		slot := len(t.tensors)
		switch mark := &out.Tag().Mark; {
		case !out.Spec().DType.Is(backend.Inexact):
			slot = untracked
		case mark.Owner == 0:
			*mark = lineage.Mark{Owner: t.id, Index: slot}
		default:
			t.index(out, slot)
		}
		t.add(out, slot)
	}
	n.end = len(t.tensors)
	t.nodes = append(t.nodes, n)
	if t.adopts != nil {
		return
	}
	for _, x := range t.held(&n) {
		raw.Inner(x).Retain()
	}
}

func anyInexact(tensors []*eager.Tensor) bool {
	return slices.ContainsFunc(tensors, func(x *eager.Tensor) bool { return x.Spec().DType.Is(backend.Inexact) })
}
