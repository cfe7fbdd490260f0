package nn

import (
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A KVCache keeps one attention layer's keys and values, so that a model can take a
// sequence a few tokens at a time. Its size is fixed and its length is a variable,
// so each step has the same ops and shapes, and graph.Compile and graph.Trace need only one plan.
type KVCache struct {
	// Keys and Values are variables of shape [batch, heads, capacity, width].
	Keys   *tensor.Tensor `nn:"buffer"`
	Values *tensor.Tensor `nn:"buffer"`
	// Length is an Int64 variable: how many positions are in use.
	Length *tensor.Tensor
}

// NewKVCache returns an empty Float32 cache with room for so many positions. The heads are
// those of the keys, which may be fewer than those of the queries. [As] converts it.
func NewKVCache(batch, heads, capacity, width int) *KVCache {
	needPositive("NewKVCache", batch, heads, capacity, width)
	zeros := func() *tensor.Tensor { return tensor.Zeros().BroadcastTo(batch, heads, capacity, width) }
	return &KVCache{Keys: newBuffer(zeros), Values: newBuffer(zeros), Length: newBuffer(func() *tensor.Tensor { return tensor.Full(0) })}
}

// newBuffer makes a variable that is not a parameter.
func newBuffer(initial func() *tensor.Tensor) *tensor.Tensor {
	v := newVariable(initial)
	v.SetTrainable(false)
	return v
}

// Positions returns those that the next so many tokens will take, as [Rotary] needs them.
func (c *KVCache) Positions(count int) *tensor.Tensor {
	raw.Need("KVCache", c.Length)
	return compose("KVCache", func() *tensor.Tensor { return tensor.Arange(count).To(c.Length.Device()).Add(c.Length) })
}

// Attend appends k and v to the cache, and is then causal [Attention] from q to all that it
// holds. It takes the options [Scale], [Mask] and [KeyMask], whose keys are the whole capacity.
// To append more than there is room for is an error, and changes nothing.
func (c *KVCache) Attend(q, k, v *tensor.Tensor, options ...Option) *tensor.Tensor {
	const op = "KVCache"
	s := settingsOf(op, options, "Mask", "KeyMask", "Scale")
	raw.Need(op, c.Keys, c.Values, c.Length)
	if needHeads(op, q, k, v); q.Dim(2) != k.Dim(2) {
		raw.Failf(op, "q %v and k %v must have the same time", q.Shape(), k.Shape())
	}
	if isOpen[eager.Differentiator]() {
		raw.Failf(op, "no gradient flows through a cache, and a tape is open; close it, or use nn.Attention on the whole sequence")
	}
	return compose(op, func() *tensor.Tensor {
		count, capacity := k.Dim(2), c.Keys.Dim(2)
		positions := c.Positions(count)
		err := raw.Try(func() {
			write := backend.NewOp("AssignAt", 2)
			raw.ApplyAll(write, c.Keys, positions, k.As(c.Keys.DType()))
			raw.ApplyAll(write, c.Values, positions, v.As(c.Values.DType()))
		})
		if status.CodeOf(err) == status.OutOfRange {
			panic(status.Errorf(status.OutOfRange, op, "there is no room for %d more positions in a capacity of %d; call Grow or Reset", count, capacity))
		} else if err != nil {
			raw.Failf(op, "k %v and v %v do not fit a cache of shape %v: %w", k.Shape(), v.Shape(), c.Keys.Shape(), err)
		}
		visible := tensor.Arange(capacity).To(c.Length.Device()).LessEqual(positions.Reshape(1, 1, count, 1))
		if s.mask != nil {
			needKind(op, "the mask", s.mask, backend.Bools)
			needClearMask(op, s.mask.Shape(), tensor.Shape{q.Dim(0), q.Dim(1), count, capacity})
			visible = visible.And(s.mask)
		}
		s.mask = visible
		y := attend(q, c.Keys, c.Values, s)
		c.Length.AssignAdd(count)
		return y
	})
}

// Reset empties the cache.
func (c *KVCache) Reset() {
	raw.Need("KVCache", c.Keys, c.Values, c.Length)
	for _, v := range []*tensor.Tensor{c.Keys, c.Values, c.Length} {
		v.Assign(0) // a NaN that was left in a value would pass through its weight of 0
	}
}

// Grow makes room for more positions, in new variables, and keeps what the cache holds.
func (c *KVCache) Grow(positions int) {
	raw.Need("KVCache", c.Keys, c.Values)
	needPositive("KVCache", positions)
	longer := func(x *tensor.Tensor) *tensor.Tensor {
		return newBuffer(func() *tensor.Tensor { return x.Pad(2, 0, positions, 0) })
	}
	c.Keys, c.Values = longer(c.Keys), longer(c.Values)
}
