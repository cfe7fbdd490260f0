package gradients

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/batching"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/lineage"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// JVP returns f(x) and its derivative in the direction of tangent, which has x's
// shape. It is forward mode: nothing is recorded, and the cost does not depend on
// the size of the result. It nests with itself and with [Grad].
func JVP(f func(*tensor.Tensor) *tensor.Tensor, x, tangent *tensor.Tensor) (y, dy *tensor.Tensor) {
	const op = "JVP"
	x = alias(op, f, x)
	m := newForwardMode()
	defer m.Close()
	m.watch(op, x, tangent)
	y = result(op, f(x))
	return y, rules.OrZeros(m.wholeTangent(op, y), y)
}

// An Accumulator is forward mode by several tensors or variables at once. From
// [NewAccumulator] until it is closed, each op that depends on a watched tensor
// also computes the tangent of its result.
type Accumulator struct {
	handler *forwardMode // a separate object, so that the collector can tell when the Accumulator is forgotten
}

// NewAccumulator starts forward mode on the calling goroutine, and on those that it starts.
// One that is left open ends at the first collection after nothing refers to it.
func NewAccumulator() *Accumulator {
	a := &Accumulator{newForwardMode()}
	runtime.AddCleanup(a, (*forwardMode).abandon, a.handler)
	return a
}

// inner returns the accumulator's handler. The caller must keep the Accumulator alive while it uses that.
func (a *Accumulator) inner(op string) *forwardMode {
	if a.handler == nil {
		raw.Failf(op, "the accumulator was never started; make one with gradients.NewAccumulator")
	}
	return a.handler
}

// Watch gives x a tangent of its own shape. Watching x again adds the tangents.
func (a *Accumulator) Watch(x, tangent *tensor.Tensor) {
	defer runtime.KeepAlive(a)
	a.inner("Watch").watch("Watch", x, tangent)
}

// Tangent returns the tangent of y, or nil if y depends on nothing that is watched.
// It is an error if part of y was computed on a goroutine that is older than the accumulator.
func (a *Accumulator) Tangent(y *tensor.Tensor) *tensor.Tensor {
	defer runtime.KeepAlive(a)
	raw.Need("Tangent", y)
	return a.inner("Tangent").wholeTangent("Tangent", y)
}

// Close stops forward mode. The tangents so far can still be fetched.
func (a *Accumulator) Close() { a.inner("Close").Close() }

// A forwardMode is the handler behind an Accumulator.
type forwardMode struct {
	id     uint64
	began  uint64 // on the clock of package batching
	closed atomic.Bool
	mu     sync.Mutex
	// The keys are weak, so that a long computation holds only the tangents of what is still in use.
	tangents map[weak.Pointer[eager.Tensor]]*tensor.Tensor
}

// unknown stands for a tangent that cannot be computed, since the handler missed some of the ops behind it.
var unknown = new(tensor.Tensor)

func newForwardMode() *forwardMode {
	m := &forwardMode{began: batching.Now()}
	scope.Push(m)
	m.id = lineage.Register(m)
	return m
}

func (m *forwardMode) Closed() bool { return m.closed.Load() }

func (m *forwardMode) Close() {
	if !m.closed.Swap(true) {
		lineage.Unregister(m.id)
		scope.Prune()
	}
}

// abandon closes an accumulator that nobody can ask any more, and drops its tangents.
func (m *forwardMode) abandon() {
	if !m.closed.Swap(true) {
		lineage.Unregister(m.id)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tangents = nil
}

func (m *forwardMode) Follows(x *eager.Tensor) bool    { return m.tangent(raw.Public(x)) != nil }
func (*forwardMode) Differentiable(c *eager.Call) bool { return !ruleOf(c).Constant }

func (m *forwardMode) watch(op string, x, tangent *tensor.Tensor) {
	raw.Need(op, x, tangent)
	if m.closed.Load() {
		raw.Failf(op, "the accumulator is closed; watch a tensor before it is used")
	}
	needInexact(op, x)
	needLike(op, "tangent", tangent, x)
	needSeen(op, m.began, tangent)
	m.set(x, rules.Sum(m.wholeTangent(op, x), fit(valueOf(tangent), x)))
}

// tangent returns the tangent of y, which may be nil or unknown.
func (m *forwardMode) tangent(y *tensor.Tensor) *tensor.Tensor {
	key := weak.Make(raw.Inner(y))
	m.mu.Lock()
	defer m.mu.Unlock()
	if tangent := m.tangents[key]; tangent != nil {
		return tangent
	}
	if watched, _ := raw.Inner(y).Tag().Missed(m.id); watched != nil {
		return unknown
	}
	return nil
}

func (m *forwardMode) wholeTangent(op string, y *tensor.Tensor) *tensor.Tensor {
	needSeen(op, m.began, y)
	tangent := m.tangent(y)
	if tangent == unknown {
		panic(holeError(op))
	}
	return tangent
}

func (m *forwardMode) set(x, tangent *tensor.Tensor) {
	key, owner := weak.Make(raw.Inner(x)), weak.Make(m)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tangents == nil {
		m.tangents = map[weak.Pointer[eager.Tensor]]*tensor.Tensor{}
	}
	m.tangents[key] = tangent
	raw.Inner(x).Tag().AddMark(lineage.Mark{Owner: m.id})
	runtime.AddCleanup(x, func(key weak.Pointer[eager.Tensor]) {
		if m := owner.Value(); m != nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			delete(m.tangents, key)
		}
	}, key)
}

func (m *forwardMode) Intercept(c *eager.Call) {
	c.Next()
	rule := ruleOf(c)
	if rule.Constant || !anyInexact(c.Outputs) {
		return
	}
	s := forwardOp{op: c.Op, rule: rule, in: raw.Publics(c.Inputs), out: raw.Publics(c.Outputs)}
	for _, x := range s.in {
		s.tangents = append(s.tangents, m.tangent(x))
	}
	if !slices.ContainsFunc(s.tangents, present) {
		return
	}
	if slices.Contains(s.tangents, unknown) {
		for _, y := range s.out {
			if inexact(y) {
				m.set(y, unknown)
			}
		}
		return
	}
	needRule(c.Op.Name(), rule)
	c.Outside(func() {
		autocast.With(false, func() { // the call has its dtypes already
			for i, tangent := range s.outputTangents() {
				if tangent != nil {
					m.set(s.out[i], fit(tangent, s.out[i]))
				}
			}
		})
	})
}

// fit gives a tangent the dtype, the device and the shape of its tensor.
func fit(tangent, x *tensor.Tensor) *tensor.Tensor {
	tangent = tangent.As(x.DType())
	if raw.Inner(tangent).Device() != raw.Inner(x).Device() {
		tangent = tangent.To(x.Device())
	}
	if !raw.Shape(tangent).Equal(raw.Shape(x)) {
		tangent = tangent.BroadcastTo(raw.Shape(x)...)
	}
	return tangent
}

// A forwardOp is an op with the tangents of its inputs, of which some may be nil.
type forwardOp struct {
	op                backend.Op
	rule              *rules.Rule
	in, out, tangents []*tensor.Tensor
}

// linear lists common ops that are linear in their first input, so that the op is
// its own forward rule. That is only for speed.
var linear = []string{"Sum", "Mean", "CumSum", "Unslice", "Take"}

// outputTangents returns the tangent of each output, or nil for zeros.
func (s *forwardOp) outputTangents() []*tensor.Tensor {
	isComplex := func(x *tensor.Tensor) bool { return x.DType().Is(backend.Complexes) }
	switch def := s.op.Def(); {
	case s.rule.User:
	case def == readOp.Def():
		return s.tangents
	case def.View != nil || slices.Contains(linear, def.Name):
		return []*tensor.Tensor{s.replacing(0)}
	case def.Name == "MatMul":
		return s.sumOverInputs(s.replacing)
	case def.Elementwise() != 0 && !slices.ContainsFunc(s.in, isComplex) && !isComplex(s.out[0]):
		return s.sumOverInputs(s.diagonal)
	}
	return s.transposed()
}

func (s *forwardOp) sumOverInputs(term func(input int) *tensor.Tensor) []*tensor.Tensor {
	var sum *tensor.Tensor
	for i, tangent := range s.tangents {
		if tangent == nil {
			continue
		}
		if part := term(i); part != nil {
			sum = rules.Sum(sum, part)
		}
	}
	return []*tensor.Tensor{sum}
}

// replacing runs the op with an input's tangent in its place.
func (s *forwardOp) replacing(input int) *tensor.Tensor {
	inputs := slices.Clone(s.in)
	inputs[input] = s.tangents[input]
	return raw.Apply(s.op, inputs...)
}

// diagonal uses the backward rule of a real elementwise op as its forward rule:
// the Jacobian is diagonal, and so is its own transpose.
func (s *forwardOp) diagonal(input int) *tensor.Tensor {
	n := s.node([]*tensor.Tensor{fit(s.tangents[input], s.out[0])})
	n.Wanted[input], n.Diagonal = true, true
	s.rule.Backward(n)
	return n.InGrads[input]
}

// transposed serves any op. A backward rule computes u ↦ Jᵀu, which is linear in u. So to
// differentiate the rule by u, at any dummy u and with the seed v, gives Jv.
func (s *forwardOp) transposed() []*tensor.Tensor {
	tape := newRecorder(settings{private: true})
	defer tape.Close()
	dummies, sources := make([]*tensor.Tensor, len(s.out)), slices.Clone(s.out)
	for i, y := range s.out {
		if inexact(y) {
			dummies[i] = tensor.OnesLike(y)
			sources[i] = dummies[i]
			tape.watch(s.op.Name(), dummies[i:i+1])
		}
	}
	n := s.node(dummies)
	for i, tangent := range s.tangents {
		n.Wanted[i] = tangent != nil
	}
	s.rule.Backward(n)
	var targets, seeds []*tensor.Tensor
	for i, grad := range n.InGrads {
		if grad != nil && n.Wanted[i] {
			targets, seeds = append(targets, rules.Conform(grad, s.in[i])), append(seeds, s.tangents[i])
		}
	}
	return tape.gradient(s.op.Name(), targets, seeds, sources)
}

func (s *forwardOp) node(outGrads []*tensor.Tensor) *rules.Node {
	return &rules.Node{
		Op: s.op, In: s.in, Out: s.out, OutGrads: outGrads,
		Wanted: make([]bool, len(s.in)), InGrads: make([]*tensor.Tensor, len(s.in)),
	}
}
