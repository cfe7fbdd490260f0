package gradients

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/gonabla/gonabla/internal/eager"
	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/internal/rules"
	"github.com/gonabla/gonabla/internal/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// JVP returns f(x) and its derivative in the direction of tangent, which has x's
// shape. It is forward mode: nothing is recorded, and the cost does not depend on
// the size of the result. It nests with itself and with [Grad].
func JVP(f func(*tensor.Tensor) *tensor.Tensor, x, tangent *tensor.Tensor) (y, dy *tensor.Tensor) {
	const op = "JVP"
	x = alias(op, f, x)
	a := NewAccumulator()
	defer a.Close()
	a.watch(op, x, tangent)
	y = result(op, f(x))
	return y, rules.OrZeros(a.Tangent(y), y)
}

// An Accumulator is forward mode by several tensors or variables at once. From
// [NewAccumulator] until it is closed, each op that depends on a watched tensor
// also computes the tangent of its result.
type Accumulator struct {
	closed atomic.Bool
	mu     sync.Mutex
	// The keys are weak, so that a long computation holds only the tangents of what is still in use.
	tangents map[weak.Pointer[eager.Tensor]]*tensor.Tensor
}

// NewAccumulator starts forward mode on the calling goroutine, and on those that it starts.
func NewAccumulator() *Accumulator {
	a := new(Accumulator)
	scope.Push((*pusher)(a))
	return a
}

// Watch gives x a tangent of its own shape. Watching x again adds the tangents.
func (a *Accumulator) Watch(x, tangent *tensor.Tensor) { a.watch("Watch", x, tangent) }

func (a *Accumulator) watch(op string, x, tangent *tensor.Tensor) {
	raw.Need(op, x, tangent)
	if a.closed.Load() {
		failf(op, "the accumulator is closed; watch a tensor before it is used")
	}
	needInexact(op, x)
	needLike(op, "tangent", tangent, x)
	a.set(x, rules.Sum(a.Tangent(x), fit(valueOf(tangent), x)))
}

// Tangent returns the tangent of y, or nil if y depends on nothing that is watched.
func (a *Accumulator) Tangent(y *tensor.Tensor) *tensor.Tensor {
	raw.Need("Tangent", y)
	key := weak.Make(raw.Inner(y))
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tangents[key]
}

// Close stops forward mode. The tangents so far can still be fetched.
func (a *Accumulator) Close() {
	if !a.closed.Swap(true) {
		scope.Prune()
	}
}

func (a *Accumulator) set(x, tangent *tensor.Tensor) {
	key, owner := weak.Make(raw.Inner(x)), weak.Make(a)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.tangents == nil {
		a.tangents = map[weak.Pointer[eager.Tensor]]*tensor.Tensor{}
	}
	a.tangents[key] = tangent
	runtime.AddCleanup(x, func(key weak.Pointer[eager.Tensor]) {
		if a := owner.Value(); a != nil {
			a.mu.Lock()
			defer a.mu.Unlock()
			delete(a.tangents, key)
		}
	}, key)
}

// A pusher is an Accumulator as a handler.
type pusher Accumulator

func (p *pusher) Close()       { (*Accumulator)(p).Close() }
func (p *pusher) Closed() bool { return p.closed.Load() }
func (p *pusher) Follows(x *eager.Tensor) bool {
	return (*Accumulator)(p).Tangent(raw.Public(x)) != nil
}

func (p *pusher) Intercept(c *eager.Call) {
	c.Next()
	a, rule := (*Accumulator)(p), ruleOf(c)
	if rule.Constant || !anyInexact(c.Outputs) {
		return
	}
	s := step{op: c.Op, rule: rule, in: raw.Publics(c.Inputs), out: raw.Publics(c.Outputs)}
	for _, x := range s.in {
		s.tangents = append(s.tangents, a.Tangent(x))
	}
	if !slices.ContainsFunc(s.tangents, present) {
		return
	}
	needRule(c.Op.Name(), rule)
	c.Outside(func() {
		for i, tangent := range s.push() {
			if tangent != nil {
				a.set(s.out[i], fit(tangent, s.out[i]))
			}
		}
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
	tape := newTape(settings{private: true})
	defer tape.Close()
	dummies, sources := make([]*tensor.Tensor, len(s.out)), slices.Clone(s.out)
	for i, y := range s.out {
		if inexact(y) {
			dummies[i] = tensor.OnesLike(y)
			sources[i] = dummies[i]
			tape.Watch(dummies[i])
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
