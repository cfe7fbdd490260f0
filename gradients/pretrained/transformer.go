package pretrained

// This file has what the transformers share.

import (
	"math"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A pass is what the blocks need to know of one call, besides their input.
type pass struct {
	// positions is [time], or [batch, time]. mask and types are [batch, time], or nil.
	positions, mask, types *tensor.Tensor
	// rotate is the rotary embedding, or nil.
	rotate func(*tensor.Tensor) *tensor.Tensor
	// caches is set by Generate. The first is that of the block that is running.
	caches []*nn.KVCache
}

// A textBody is the body of a model of text.
type textBody interface {
	nn.Layer
	run(ids *tensor.Tensor, p pass) *tensor.Tensor
}

// runText checks a batch, works out its positions, and runs a body on it.
func runText(op string, body textBody, ids *tensor.Tensor, p pass) *tensor.Tensor {
	if raw.Need(op, ids); ids.Rank() != 2 || !ids.DType().Is(backend.Integers) || raw.Shape(ids)[1] == 0 {
		raw.Failf(op, "the ids are %v, but must be integers of shape [batch, time], with at least one token; for one text, use tensor.Of([][]int{ids})", raw.Inner(ids).Spec())
	}
	for _, x := range []*tensor.Tensor{p.mask, p.types} {
		if x != nil && (!raw.Shape(x).Equal(raw.Shape(ids)) || !x.DType().Is(backend.Bools|backend.Integers)) {
			raw.Failf(op, "the mask and the types must be Bools or integers in the shape of the ids, %v, not %v", raw.Shape(ids), raw.Inner(x).Spec())
		}
	}
	return nn.Observe(body, ids, raw.Scratch(func() *tensor.Tensor {
		if p.positions = positionsOf(ids); p.mask != nil { // padding at the start does not count
			p.mask = p.mask.As(tensor.Bool)
			p.positions = p.positions.Sub(p.mask.As(tensor.Int64).ArgMax(1).Unsqueeze(1)).Maximum(0)
		}
		return body.run(ids, p)
	}))
}

// positionsOf numbers the tokens of a batch.
func positionsOf(x *tensor.Tensor) *tensor.Tensor {
	return x.Len(1).Arange().To(x.Device())
}

// embed looks tokens up. The result has at least 32 bits, and so the activations do, whatever the weights have.
func embed(table *nn.EmbeddingLayer, ids *tensor.Tensor) *tensor.Tensor {
	x := table.Forward(ids)
	return x.As(x.DType().Widened())
}

// embedPositions is embed for a table of learnt positions, which limits the length of a text.
func embedPositions(table *nn.EmbeddingLayer, p pass) *tensor.Tensor {
	if time, most := raw.Shape(p.positions)[p.positions.Rank()-1], table.Weight.Dim(0); dims.Less(most, time) {
		raw.Failf("Forward", "there are %d tokens, but the model has positions for %d; truncate the text", time, most)
	}
	return embed(table, p.positions)
}

type block interface {
	run(x *tensor.Tensor, p pass) *tensor.Tensor
}

// runBlocks applies blocks in turn, and frees what each made as it ends.
func runBlocks[B block](blocks []B, x *tensor.Tensor, p pass) *tensor.Tensor {
	for _, b := range blocks {
		x = nn.Observe(b, x, raw.Scratch(func() *tensor.Tensor { return b.run(x, p) }))
		if p.caches != nil {
			p.caches = p.caches[1:]
		}
	}
	return x
}

// heads is the part of self-attention that has no weights.
type heads struct {
	nn.Mode
	// width is that of one head.
	width          int
	scale, dropout float64
	causal         bool
	// window is how many tokens a query sees, its own included, or 0 for all.
	window int
}

func newHeads(width int, dropout float64) *heads {
	return &heads{width: width, scale: 1 / math.Sqrt(float64(width)), dropout: dropout}
}

// attend takes and returns [batch, time, heads × width]. With caches, there is no batch axis.
func (h *heads) attend(q, k, v *tensor.Tensor, p pass) *tensor.Tensor {
	queries := q
	var batch tensor.Extent = 1
	if p.caches == nil {
		batch = q.Len(0)
	}
	split := func(x *tensor.Tensor) *tensor.Tensor {
		return x.ReshapeTo(batch, x.Len(-2), x.Dim(-1)/h.width, h.width).Transpose(1, 2)
	}
	if q, k, v = split(q), split(k), split(v); p.rotate != nil {
		q, k = p.rotate(q), p.rotate(k)
	}
	join := func(y *tensor.Tensor) *tensor.Tensor { return y.Transpose(1, 2).ReshapeLike(queries) }
	within := func(queries, keys *tensor.Tensor) nn.Option {
		return nn.Mask(keys.Greater(queries.Sub(h.window).Unsqueeze(1)).Unsqueeze(0).Unsqueeze(0))
	}
	options := []nn.Option{nn.Scale(h.scale)}
	if p.caches != nil {
		if cache := p.caches[0]; h.window > 0 && cache.Keys.Dim(2) > h.window {
			options = append(options, within(p.positions, tensor.Arange(cache.Keys.Dim(2))))
		}
		return join(p.caches[0].Attend(q, k, v, options...))
	}
	if h.causal {
		options = append(options, nn.Causal())
	}
	if p.mask != nil {
		options = append(options, nn.KeyMask(p.mask))
	}
	if h.window > 0 {
		positions := positionsOf(queries)
		options = append(options, within(positions, positions))
	}
	if h.dropout > 0 && h.Training() {
		options = append(options, nn.AttentionDropout(h.dropout))
	}
	return join(nn.Attention(q, k, v, options...))
}

// selfAttention has a layer each for the queries, the keys and the values.
type selfAttention struct {
	Query, Key, Value, Out *nn.LinearLayer
	*heads
}

func (a *selfAttention) run(x *tensor.Tensor, p pass) *tensor.Tensor {
	return nn.Observe(a, x, a.Out.Forward(a.attend(a.Query.Forward(x), a.Key.Forward(x), a.Value.Forward(x), p)))
}

// An mlp widens each token's vector, applies an activation, and narrows it again.
type mlp struct {
	Up         *nn.LinearLayer
	Activation *nn.FuncLayer
	Down       *nn.LinearLayer
}

func (m *mlp) Forward(x *tensor.Tensor) *tensor.Tensor {
	return nn.Observe(m, x, m.Down.Forward(m.Activation.Forward(m.Up.Forward(x))))
}
