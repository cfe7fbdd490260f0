package batching

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
)

// draw gives each example random numbers of its own, as a loop would. It changes
// the call and passes it on, so that a transcript can still keep the generator's state.
func (h *handler) draw(c *eager.Call) {
	if r := scope.Innermost[*replay](c.State.Handlers); r != nil && h.id > r.recorded {
		c.Next()
		return
	}
	op := c.Op
	c.InferOpen()
	defer func() { c.Op = op }()
	shape, hasShape := op.Attr("shape").([]int)
	switch {
	case hasShape:
		c.Op = with(op, "shape", prepend(h.size, shape))
	case op.Name() == "RandomPerm": // as the order of random numbers
		c.Op = backend.NewOp("RandomUniform", []int{h.size, op.Int("count")}, backend.Float64)
	default:
		panic(status.Errorf(status.Unimplemented, vmapOp, "cannot batch %s; draw the numbers outside, and pass them in", op.Name()))
	}
	c.Claim() // the example will release the batch
	c.Next()
	batch := raw.Public(c.Outputs[0])
	if !hasShape {
		defer raw.Release(batch)
		batch = h.outside(c, func() []T { return raw.ApplyAll(backend.NewOp("ArgSort", false, op.Int("count")), batch) })[0]
	}
	c.Outputs[0] = raw.Inner(h.example(batch))
}

// A replay marks a goroutine that is inside Replay.
type replay struct {
	scope.Lasting
	recorded uint64
}

// Replay runs f, which repeats ops that first ran at a time. A Vmap that has begun since, around
// the backward pass alone, then leaves their random numbers as they were: the same for all its examples.
func Replay(recorded uint64, f func()) {
	if slices.ContainsFunc(scope.Current().Handlers, scope.Is[*handler]) {
		scope.Within(&replay{recorded: recorded}, f)
	} else {
		f()
	}
}
