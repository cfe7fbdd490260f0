// Package batching implements gradients.Vmap, which runs a function of one example on a whole batch. Take
//
//	Vmap(func(x T) T { return x.Sum(0) })(xs) // xs has the shape [32 5]
//
// The function is called once. Its x is an example: a symbol of shape [5] that stands for each row of xs.
// Vmap's handler turns the Sum over axis 0 of x into a Sum over axis 1 of xs, by that op's batching
// rule, and answers with an example of the result. An op that has no rule is run for each row in turn.
//
// Handlers inside the Vmap see ops on examples, and those outside see ops on batches. That is all it takes to
// nest with tapes, traces and other calls of Vmap. TestEveryOpAgreesWithALoop checks each rule.
package batching

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/autocast"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rules"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const vmapOp = "Vmap"

// T is short for the type that every rule is made of.
type T = *tensor.Tensor

// A level is one call of Vmap.
type level struct {
	id   uint64
	size int // of the batch
	// The variables that are made after began are the function's own.
	began uint64
}

var levels atomic.Uint64

// Now returns how many calls of Vmap have begun. It is a clock for [IsLater] and [Replay].
func Now() uint64 { return levels.Load() }

// Map calls f with an example of each batch, and returns the batches of its results.
// The batches are not variables, and have one length in their first axis.
func Map(f func(examples []T) []T, batches []T) (results []T) {
	l := &level{id: levels.Add(1), size: raw.Shape(batches[0])[0], began: eager.VariableCount()}
	l.run(func() { results = f(l.examples(batches)) })
	return lists.Map(results, l.batchOf)
}

// An example is the meaning of a symbol that stands for each row of a batch.
type example struct {
	level *level
	batch T
}

// Release is called when the symbol's last reference is released.
func (e *example) Release() { raw.Release(e.batch) }

func exampleOf(x T) *example {
	e, _ := raw.Inner(x).Symbol().(*example)
	return e
}

// Unwrap returns the batch that x is an example of, or nil if it is none.
func Unwrap(x T) T {
	if e := exampleOf(x); e != nil {
		return e.batch
	}
	return nil
}

// Whole returns the tensor that holds the elements of x, which may be nil: those of all the examples, if it is one.
func Whole(x T) T {
	for x != nil && Unwrap(x) != nil {
		x = Unwrap(x)
	}
	return x
}

// IsLater reports whether x is an example of a Vmap that began after a time.
func IsLater(x T, time uint64) bool {
	e := exampleOf(x)
	return e != nil && e.level.id > time
}

// owns reports whether x differs between the level's examples.
func (l *level) owns(x T) bool {
	e := exampleOf(x)
	return e != nil && e.level == l
}

// example returns an example of a batch, which takes over the caller's reference to that.
func (l *level) example(batch T) T {
	t := raw.Inner(batch)
	t.NeedEven(vmapOp)
	spec := backend.Spec{DType: batch.DType(), Shape: raw.Shape(batch)[1:]}
	return raw.Public(eager.NewSymbol(t.Device(), backend.View{Spec: spec}, &example{l, batch}))
}

// examples returns examples that user code may keep. Nil stays nil.
func (l *level) examples(batches []T) []T {
	xs := make([]T, len(batches))
	for i, batch := range batches {
		if batch != nil {
			raw.Inner(batch).Retain()
			xs[i] = l.example(batch)
		}
	}
	return xs
}

// batchOf returns the batch of x, which is x for each row if that is the same for all.
func (l *level) batchOf(x T) T {
	if l.owns(x) {
		return Unwrap(x)
	}
	return repeated(x, l.size)
}

// A handler makes the ops on a level's examples run on their batches. A level is
// opened again, under a new handler, to run the custom gradient rules of its function.
type handler struct {
	*level
	scope.Closable
}

func (l *level) run(f func()) {
	h := &handler{level: l}
	scope.Push(h)
	defer h.Close()
	f()
}

// Intercept implements [eager.Interceptor].
func (h *handler) Intercept(c *eager.Call) {
	inputs := raw.Publics(c.Inputs)
	switch {
	case c.Writes() > 0 && strings.HasPrefix(c.Op.Name(), "Random"):
		h.draw(c)
	case c.Writes() > 0:
		h.update(c)
	case !slices.ContainsFunc(inputs, h.owns):
		c.Next()
	default:
		// The op's own shape rule goes first, so that an error speaks of the shapes that the function has.
		b := &call{op: c.Op, size: h.size, in: slices.Clone(inputs), batched: make([]bool, len(inputs)), out: c.InferOpen()}
		for i, x := range inputs {
			if b.batched[i] = h.owns(x); b.batched[i] {
				b.in[i] = Unwrap(x)
			}
		}
		h.answer(c, b)
	}
}

func (h *handler) answer(c *eager.Call, b *call) {
	rule, _ := c.Gradient.(*rules.Rule)
	isIdentity := c.Op.Name() == "IdentityN"
	outputs := h.outside(c, func() []T {
		switch {
		case isIdentity && rule == nil:
			return raw.ApplyAll(c.Op, b.in...)
		case isIdentity: // even a result that is the same for all has a gradient for each
			return raw.Publics(eager.ApplyWithGradient(c.Op, h.lift(rule), raw.Inners(b.all(b.whole))...))
		case rule != nil:
			panic(status.Errorf(status.Unimplemented, vmapOp, "cannot batch the gradient of a traced Cond or While; use graph.Compile in place of Trace"))
		}
		return b.run()
	})
	c.Outputs = c.Outputs[:0]
	for i, y := range outputs {
		if !isIdentity || rule != nil || b.batched[i] {
			y = h.example(y)
		}
		c.Outputs = append(c.Outputs, raw.Inner(y))
	}
}

// outside runs f, whose ops only the handlers around the Vmap intercept, and frees all that it makes but
// its results. The handlers inside that intercept nothing, such as a device scope, stay in force.
func (h *handler) outside(c *eager.Call, f func() []T) (results []T) {
	at := slices.Index(c.State.Handlers, scope.Handler(h))
	handlers := slices.Clip(c.State.Handlers[:at])
	for _, inner := range c.State.Handlers[at+1:] {
		if _, intercepts := inner.(eager.Interceptor); !intercepts {
			handlers = append(handlers, inner)
		}
	}
	scope.WithHandlers(handlers, func() {
		scratch := arena.New()
		defer scratch.Close()
		autocast.With(false, func() { results = f() }) // the call has its dtypes already
		for _, y := range results {
			raw.Inner(y).Retain()
		}
	})
	return results
}

// lift returns a custom gradient rule for examples as one for their batches, which a tape around the Vmap needs.
func (l *level) lift(rule *rules.Rule) *rules.Rule {
	lifted := *rule
	lifted.Backward = func(n *rules.Node) {
		each := &rules.Node{
			Op: n.Op, In: l.examples(n.In), Out: l.examples(n.Out), OutGrads: l.examples(n.OutGrads),
			Wanted: n.Wanted, InGrads: make([]T, len(n.In)),
		}
		l.run(func() {
			rule.Backward(each)
			for i, grad := range each.InGrads {
				if grad != nil && n.Wanted[i] {
					n.InGrads[i] = l.batchOf(rules.Conform(grad, each.In[i]))
				}
			}
		})
	}
	return &lifted
}

// update refuses a write to a variable, unless that is the function's own and would be the same for all examples.
func (h *handler) update(c *eager.Call) {
	for _, v := range c.Inputs[:c.Writes()] {
		if v.Variable().ID() <= h.began || slices.ContainsFunc(raw.Publics(c.Inputs), h.owns) {
			panic(status.Errorf(status.FailedPrecondition, vmapOp,
				"the function changes a variable, %s, but the examples run all at once and not in turn; return the new value, and assign it outside. "+
					"For the running statistics of a BatchNorm, call nn.SetTraining(model, false), or use a LayerNorm",
				strings.TrimSpace(v.Variable().Name()+" "+v.Spec().String())))
		}
	}
	c.Next()
}
