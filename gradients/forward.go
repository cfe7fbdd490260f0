package gradients

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/eager"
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
	p := newPusher()
	defer p.Close()
	p.watch(op, x, tangent)
	y = result(op, f(x))
	return y, rules.OrZeros(p.wholeTangent(op, y), y)
}

// An Accumulator is forward mode by several tensors or variables at once. From
// [NewAccumulator] until it is closed, each op that depends on a watched tensor
// also computes the tangent of its result.
type Accumulator struct {
	pusher *pusher // apart, for the same reason as a Tape's recorder
}

// NewAccumulator starts forward mode on the calling goroutine, and on those that it starts.
// One that is left open ends at the first collection after nothing refers to it.
func NewAccumulator() *Accumulator {
	a := &Accumulator{newPusher()}
	runtime.AddCleanup(a, (*pusher).abandon, a.pusher)
	return a
}

// inner returns the accumulator's pusher. The caller must keep the Accumulator alive while it uses that.
func (a *Accumulator) inner(op string) *pusher {
	if a.pusher == nil {
		failf(op, "the accumulator was never started; make one with gradients.NewAccumulator")
	}
	return a.pusher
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

// A pusher is the handler behind an Accumulator.
type pusher struct {
	id     uint64
	closed atomic.Bool
	mu     sync.Mutex
	// The keys are weak, so that a long computation holds only the tangents of what is still in use.
	tangents map[weak.Pointer[eager.Tensor]]*tensor.Tensor
}

// unknown stands for the tangent of a tensor that ops which the pusher did not see have had a part in.
var unknown = new(tensor.Tensor)

func newPusher() *pusher {
	p := new(pusher)
	scope.Push(p)
	p.id = eager.Register(p)
	return p
}

func (p *pusher) Closed() bool { return p.closed.Load() }

func (p *pusher) Close() {
	if !p.closed.Swap(true) {
		eager.Unregister(p.id)
		scope.Prune()
	}
}

// abandon closes an accumulator that nobody can ask any more, and drops its tangents.
func (p *pusher) abandon() {
	if !p.closed.Swap(true) {
		eager.Unregister(p.id)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tangents = nil
}

func (p *pusher) Follows(x *eager.Tensor) bool    { return p.tangent(raw.Public(x)) != nil }
func (*pusher) Differentiable(c *eager.Call) bool { return !ruleOf(c).Constant }

func (p *pusher) watch(op string, x, tangent *tensor.Tensor) {
	raw.Need(op, x, tangent)
	if p.closed.Load() {
		failf(op, "the accumulator is closed; watch a tensor before it is used")
	}
	needInexact(op, x)
	needLike(op, "tangent", tangent, x)
	p.set(x, rules.Sum(p.wholeTangent(op, x), fit(valueOf(tangent), x)))
}

// tangent returns the tangent of y, which may be nil or unknown.
func (p *pusher) tangent(y *tensor.Tensor) *tensor.Tensor {
	key := weak.Make(raw.Inner(y))
	p.mu.Lock()
	defer p.mu.Unlock()
	if tangent := p.tangents[key]; tangent != nil {
		return tangent
	}
	if watched, _ := raw.Inner(y).Missed(p.id); watched != nil {
		return unknown
	}
	return nil
}

func (p *pusher) wholeTangent(op string, y *tensor.Tensor) *tensor.Tensor {
	tangent := p.tangent(y)
	if tangent == unknown {
		panic(holeError(op))
	}
	return tangent
}

func (p *pusher) set(x, tangent *tensor.Tensor) {
	key, owner := weak.Make(raw.Inner(x)), weak.Make(p)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tangents == nil {
		p.tangents = map[weak.Pointer[eager.Tensor]]*tensor.Tensor{}
	}
	p.tangents[key] = tangent
	raw.Inner(x).AddMark(eager.Mark{Owner: p.id})
	runtime.AddCleanup(x, func(key weak.Pointer[eager.Tensor]) {
		if p := owner.Value(); p != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.tangents, key)
		}
	}, key)
}

func (p *pusher) Intercept(c *eager.Call) {
	c.Next()
	rule := ruleOf(c)
	if rule.Constant || !anyInexact(c.Outputs) {
		return
	}
	s := step{op: c.Op, rule: rule, in: raw.Publics(c.Inputs), out: raw.Publics(c.Outputs)}
	for _, x := range s.in {
		s.tangents = append(s.tangents, p.tangent(x))
	}
	if !slices.ContainsFunc(s.tangents, present) {
		return
	}
	if slices.Contains(s.tangents, unknown) {
		for _, y := range s.out {
			if inexact(y) {
				p.set(y, unknown)
			}
		}
		return
	}
	needRule(c.Op.Name(), rule)
	c.Outside(func() {
		autocast.With(false, func() { // the call has its dtypes already
			for i, tangent := range s.push() {
				if tangent != nil {
					p.set(s.out[i], fit(tangent, s.out[i]))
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

// A step is an op with the tangents of its inputs, of which some may be nil.
type step struct {
	op                backend.Op
	rule              *rules.Rule
	in, out, tangents []*tensor.Tensor
}

// linear lists common ops that are linear in their first input, so that the op is
// its own forward rule. That is only for speed.
var linear = []string{"Sum", "Mean", "CumSum", "Unslice", "Take"}

// push returns the tangent of each output, or nil for zeros.
func (s *step) push() []*tensor.Tensor {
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

func (s *step) sumOverInputs(term func(input int) *tensor.Tensor) []*tensor.Tensor {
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
func (s *step) replacing(input int) *tensor.Tensor {
	inputs := slices.Clone(s.in)
	inputs[input] = s.tangents[input]
	return raw.Apply(s.op, inputs...)
}

// diagonal uses the backward rule of a real elementwise op as its forward rule:
// the Jacobian is diagonal, and so is its own transpose.
func (s *step) diagonal(input int) *tensor.Tensor {
	n := s.node([]*tensor.Tensor{fit(s.tangents[input], s.out[0])})
	n.Wanted[input] = true
	s.rule.Backward(n)
	return n.InGrads[input]
}

// transposed serves any op. A backward rule is linear in the outputs' gradients,
// so its own gradient by them, at any point, applies the Jacobian.
func (s *step) transposed() []*tensor.Tensor {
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

func (s *step) node(outGrads []*tensor.Tensor) *rules.Node {
	return &rules.Node{
		Op: s.op, In: s.in, Out: s.out, OutGrads: outGrads,
		Wanted: make([]bool, len(s.in)), InGrads: make([]*tensor.Tensor, len(s.in)),
	}
}
