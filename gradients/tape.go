package gradients

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/internal/profile"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/rules"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Tape records the ops that depend on variables or watched tensors, from
// [NewTape] until it is closed. It may be used from several goroutines.
type Tape struct {
	id uint64
	settings
	closed atomic.Bool

	mu       sync.Mutex
	consumed bool
	record
	// indexed has the slots of the tensors that do not bear this tape's mark.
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

// An Option adjusts a tape.
type Option option.Setter[settings]

type settings struct {
	persistent bool
	keepSizes  bool
	// private means that no user has the tape, so it is never drawn.
	private bool
	// adopts is set on a tape that only finds what a function depends on, and holds
	// no memory. It says which tensors from outside are to be watched.
	adopts func(*eager.Tensor) bool
}

// Persistent makes a tape that can give gradients many times. It records, its own
// backward passes too, until it is closed, and holds its tensors while it is reachable.
func Persistent() Option {
	return option.New("Persistent", func(s *settings) { s.persistent = true })
}

// KeepSizes makes a tape measure each gradient in its backward pass, so that its
// picture shows their sizes afterwards. A persistent tape needs no such option.
func KeepSizes() Option {
	return option.New("KeepSizes", func(s *settings) { s.keepSizes = true })
}

var tapeCount atomic.Uint64

// NewTape starts recording the ops of the calling goroutine, and of those that it starts.
func NewTape(options ...Option) *Tape {
	var s settings
	option.Apply("NewTape", &s, options, "Persistent", "KeepSizes")
	return newTape(s)
}

func newTape(s settings) *Tape {
	t := &Tape{id: tapeCount.Add(1), settings: s, indexed: map[*eager.Tensor]int{}}
	scope.Push((*recorder)(t))
	return t
}

// Watch makes the tape record the ops that depend on the sources from now on.
// Variables are watched anyway.
func (t *Tape) Watch(sources ...*tensor.Tensor) { t.watch("Watch", sources) }

func (t *Tape) watch(op string, sources []*tensor.Tensor) {
	raw.Need(op, sources...)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed.Load() {
		failf(op, "the tape is closed; watch a tensor before it is used")
	}
	for _, source := range sources {
		needInexact(op, source)
		t.track(raw.Inner(source))
	}
}

// Gradient returns the gradient of the sum of target by each source, or nil for
// one that it does not depend on. It closes a tape that is not persistent, which
// then gives no more gradients.
func (t *Tape) Gradient(target *tensor.Tensor, sources ...*tensor.Tensor) []*tensor.Tensor {
	return t.gradient("Gradient", []*tensor.Tensor{target}, nil, sources)
}

// Gradients is Gradient for several targets, whose gradients are added. Each
// starts from its seed, which has its shape, or from ones where that is nil.
// seeds may be nil too.
func (t *Tape) Gradients(targets, seeds, sources []*tensor.Tensor) []*tensor.Tensor {
	const op = "Gradients"
	raw.Need(op, targets...)
	if len(seeds) > 0 && len(seeds) != len(targets) {
		failf(op, "there are %d seeds for %d targets", len(seeds), len(targets))
	}
	for i, seed := range seeds {
		if seed != nil {
			needLike(op, "seed", seed, targets[i])
		}
	}
	return t.gradient(op, targets, valuesOf(seeds), sources)
}

// Close stops the recording. What was recorded can still be differentiated.
func (t *Tape) Close() {
	if !t.closed.Swap(true) {
		scope.Prune()
	}
}

// slotOf returns a tensor's slot. The tape must be locked.
func (t *Tape) slotOf(x *eager.Tensor) int {
	if mark := x.Mark(); mark.Owner == t.id {
		return mark.Index
	}
	if slot, ok := t.indexed[x]; ok {
		return slot
	}
	return untracked
}

// track gives a tensor a slot if it has none, and returns it. The tape must be locked.
func (t *Tape) track(x *eager.Tensor) int {
	slot := t.slotOf(x)
	if slot == untracked {
		slot = len(t.tensors)
		t.indexed[x] = slot
		t.add(x, slot)
	}
	return slot
}

// enter returns the slot of an op's input, which it gets now if it is watched
// without being asked for. The tape must be locked.
func (t *Tape) enter(x *eager.Tensor) int {
	slot := t.slotOf(x)
	if slot == untracked && (x.Variable() != nil || t.adopts != nil && t.adopts(x)) {
		return t.track(x)
	}
	return slot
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

// A recorder is a Tape as a handler, so that these methods stay out of the public API.
type recorder Tape

func (r *recorder) Close()       { (*Tape)(r).Close() }
func (r *recorder) Closed() bool { return r.closed.Load() }

func (r *recorder) Follows(x *eager.Tensor) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.consumed && (*Tape)(r).enter(x) != untracked
}

// ruleOf returns the rule that a call carries, or else its op's.
func ruleOf(c *eager.Call) *rules.Rule {
	if c.Gradient != nil {
		return c.Gradient.(*rules.Rule)
	}
	return rules.Find(c.Op.Def())
}

func (r *recorder) Intercept(c *eager.Call) {
	c.Next()
	rule := ruleOf(c)
	if rule.Constant || !anyInexact(c.Outputs) {
		return
	}
	t := (*Tape)(r)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.consumed {
		return
	}
	var known [4]int
	slots, connected := known[:0], false
	for _, in := range c.Inputs {
		slot := t.enter(in)
		slots, connected = append(slots, slot), connected || slot != untracked
	}
	if !connected {
		return
	}
	n := node{op: c.Op, start: len(t.tensors), rule: rule}
	if state := scope.Current(); state.Locator != nil && !t.private { // in compiled code, it would cost more than the op
		n.position = state.Locator.Position()
	} else if t.keepSizes || profile.Active() || state.TracesLines() { // the line will be shown
		n.position = scope.Caller()
	}
	if eager.Inspecting() {
		n.keepEvidence()
	}
	for i, in := range c.Inputs {
		t.add(in, slots[i])
	}
	n.split = len(t.tensors)
	for _, out := range c.Outputs {
		slot := len(t.tensors)
		switch mark := out.Mark(); {
		case !out.Spec().DType.Is(backend.Inexact):
			slot = untracked
		case mark.Owner == 0:
			*mark = eager.Mark{Owner: t.id, Index: slot}
		default:
			t.indexed[out] = slot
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
	for _, x := range tensors {
		if x.Spec().DType.Is(backend.Inexact) {
			return true
		}
	}
	return false
}
