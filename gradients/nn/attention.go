package nn

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Attention gives each query a mix of the values, weighed by the softmax of its
// scaled products with the keys. Each input is [batch, heads, time, width]. Its
// memory, and its gradient's, grows with the time and not with its square. It takes
// the options [Causal], [Mask], [KeyMask], [Scale] and [AttentionDropout].
//
// k and v may have fewer heads than q, which is grouped-query attention: with 8 and 2,
// the first four heads of q share the first of k and v.
func Attention(q, k, v *tensor.Tensor, options ...Option) *tensor.Tensor {
	const op = "Attention"
	s := settingsOf(op, options, "Causal", "Mask", "KeyMask", "Scale", "AttentionDropout")
	needHeads(op, q, k, v)
	return compose(op, func() *tensor.Tensor { return attend(q, k, v, s) })
}

func needHeads(op string, q, k, v *tensor.Tensor) {
	raw.Need(op, q, k, v)
	if q.Rank() != 4 || k.Rank() != 4 || v.Rank() != 4 {
		raw.Failf(op, "q %v, k %v and v %v must each be [batch, heads, time, width]", raw.Shape(q), raw.Shape(k), raw.Shape(v))
	}
	if q.Dim(1) != k.Dim(1) && (k.Dim(1) == 0 || q.Dim(1)%k.Dim(1) != 0) {
		raw.Failf(op, "the heads of q %v must be a multiple of those of k %v", raw.Shape(q), raw.Shape(k))
	}
}

func attend(q, k, v *tensor.Tensor, s settings) *tensor.Tensor {
	inputs, scale := promoted("Attention", q, k, v), 1/math.Sqrt(float64(max(1, q.Dim(3))))
	if s.scale != nil {
		scale = *s.scale
	}
	call := attentionCall{q: inputs[0], k: inputs[1], scale: scale, causal: s.causal}
	if s.mask != nil || s.keyMask != nil {
		call.visible = s.visibleKeys(call.scoresShape())
	}
	observeAttention(call)
	switch v := inputs[2]; {
	case s.dropout > 0:
		return drop(call.weights(), s.dropout).MatMul(v.Repeat(1, call.group()))
	case q.Dim(1) != k.Dim(1):
		return call.inGroups(v)
	default:
		return call.apply(v)
	}
}

// An attentionCall is all that decides the weights of one call of attention.
type attentionCall struct {
	// visible is nil, or broadcasts to the scores.
	q, k, visible *tensor.Tensor
	scale         float64
	causal        bool
}

func (c attentionCall) scoresShape() tensor.Shape {
	return slices.Concat(raw.Shape(c.q)[:3], raw.Shape(c.k)[2:3])
}

// group returns how many heads of the queries share one of the keys.
func (c attentionCall) group() int { return c.q.Dim(1) / max(1, c.k.Dim(1)) }

// apply runs the primitive, which needs as many heads in the keys as in the queries.
func (c attentionCall) apply(v *tensor.Tensor) *tensor.Tensor {
	op := backend.NewOp("Attention", c.scale, c.causal)
	if c.visible == nil {
		return raw.Apply(op, c.q, c.k, v)
	}
	return raw.Apply(op, c.q, c.k, v, c.visible.BroadcastTo(c.scoresShape()...))
}

// inGroups is grouped-query attention, with no copy of the keys and values for each head.
func (c attentionCall) inGroups(v *tensor.Tensor) *tensor.Tensor {
	batch, heads, time := raw.Shape(c.q)[0], c.q.Dim(1), raw.Shape(c.q)[2]
	shared, group := c.k.Dim(1), c.group()
	if raw.Shape(c.k)[0] != batch || raw.Shape(v)[0] != batch || v.Dim(1) != shared {
		raw.Failf("Attention", "q %v, k %v and v %v must share a batch, and k and v their heads", raw.Shape(c.q), raw.Shape(c.k), raw.Shape(v))
	}
	mask := tensor.Shape{1, 1, 1, 1}
	if c.visible != nil {
		copy(mask[4-c.visible.Rank():], raw.Shape(c.visible))
	}
	if time == 1 { // as in decoding: a group's heads become the queries of one head, which reads its keys once
		if c.q, c.causal = c.q.Reshape(batch, shared, group, c.q.Dim(3)), false; mask[1] > 1 {
			c.visible = c.visible.Reshape(mask[0], shared, group, mask[3])
		}
		return c.apply(v).Reshape(batch, heads, 1, v.Dim(3))
	}
	// Each group becomes an example, along whose heads the keys and values are broadcast.
	groups := dims.Mul(batch, shared)
	spread := func(x *tensor.Tensor) *tensor.Tensor {
		return x.Reshape(groups, 1, raw.Shape(x)[2], x.Dim(3)).BroadcastTo(groups, group, raw.Shape(x)[2], x.Dim(3))
	}
	if mask[1] > 1 {
		c.visible = c.visible.BroadcastTo(batch, heads, mask[2], mask[3]).Reshape(groups, group, mask[2], mask[3])
	} else if mask[0] != 1 {
		c.visible = c.visible.Repeat(0, shared)
	}
	c.q, c.k = c.q.Reshape(groups, group, time, c.q.Dim(3)), spread(c.k)
	return c.apply(spread(v)).Reshape(batch, heads, time, v.Dim(3))
}

// weights returns what the primitive never stores, as [batch, heads, queries, keys].
func (c attentionCall) weights() *tensor.Tensor {
	scores, visible := c.q.MatMul(c.k.Repeat(1, c.group()).T()).Mul(c.scale), c.visible
	if c.causal {
		fromEnd := func(x *tensor.Tensor) *tensor.Tensor { return x.Len(2).Arange().To(x.Device()).Sub(x.Len(2)) }
		if visible = fromEnd(c.k).LessEqual(fromEnd(c.q).Unsqueeze(1)); c.visible != nil {
			visible = visible.And(c.visible)
		}
	}
	if visible == nil {
		return scores.Softmax(-1)
	}
	blind := visible.AnyKeep(-1).Not() // a query that sees no key gives zeros, not NaN
	return tensor.Where(blind, 0, tensor.Where(visible.Or(blind), scores, math.Inf(-1)).Softmax(-1))
}

// visibleKeys returns the masks as one that broadcasts to the scores, which are [batch, heads, queries, keys].
func (s settings) visibleKeys(scores tensor.Shape) *tensor.Tensor {
	const op = "Attention"
	visible := s.mask
	if visible != nil {
		needKind(op, "the mask", visible, backend.Bools)
		needClearMask(op, raw.Shape(visible), scores)
	}
	if s.keyMask != nil {
		needKind(op, "the key mask", s.keyMask, backend.Bools)
		if want := (tensor.Shape{scores[0], scores[3]}); !raw.Shape(s.keyMask).Equal(want) {
			raw.Failf(op, "the key mask has shape %v, but must be [batch, keys], which is %v", raw.Shape(s.keyMask), want)
		}
		if keys := s.keyMask.Reshape(scores[0], 1, 1, scores[3]); visible == nil {
			visible = keys
		} else {
			visible = visible.And(keys)
		}
	}
	return visible
}

// needClearMask rejects a mask that does not fit the scores, and one whose first axis
// may be meant for the batch, though broadcasting would lay it along the queries or the heads.
func needClearMask(op string, mask, scores tensor.Shape) {
	const cure = "for padding of [batch, keys] use nn.KeyMask; otherwise give the mask all four axes, as [1, 1, queries, keys] or [batch, 1, queries, keys]"
	lead := len(scores) - len(mask)
	for axis, n := range mask {
		if lead < 0 || n != 1 && n != scores[lead+axis] {
			raw.Failf(op, "the mask has shape %v, which does not broadcast to [batch, heads, queries, keys], here %v; %s", mask, scores, cure)
		}
	}
	if (lead == 1 || lead == 2) && mask[0] != 1 && mask[0] != 0 && mask[0] == scores[0] {
		raw.Failf(op, "the mask has shape %v, and its first axis could be the batch or the %s, which both have length %s; %s",
			mask, []string{1: "heads", 2: "queries"}[lead], dims.String(mask[0]), cure)
	}
}

// An AttentionLayer is multi-head attention over sequences of shape [batch, time, width].
type AttentionLayer struct {
	// In makes the queries, the keys and the values, with a third of its outputs for
	// each. Out mixes the heads' results.
	In, Out *LinearLayer

	heads   int
	causal  bool
	dropout float64
	mode    Mode
}

// MultiHeadAttention returns attention with so many heads, which share the width
// evenly. It takes the options [Causal], [NoBias] and [AttentionDropout].
func MultiHeadAttention(width, heads int, options ...Option) *AttentionLayer {
	const op = "MultiHeadAttention"
	s := settingsOf(op, options, "Causal", "NoBias", "AttentionDropout")
	if needPositive(op, width, heads); width%heads != 0 {
		raw.Failf(op, "a width of %d cannot be split among %d heads", width, heads)
	}
	in := &LinearLayer{Weight: uniformWithin(math.Sqrt(1.5/float64(width)), 3*width, width)} // Glorot's bound
	out := Linear(width, width, NoBias())
	if !s.noBias {
		in.Bias, out.Bias = filledVariable(0, 3*width), filledVariable(0, width)
	}
	return &AttentionLayer{In: in, Out: out, heads: heads, causal: s.causal, dropout: s.dropout, mode: Mode{older: partialEvaluation.Load()}}
}

// Forward implements [Layer]: the sequence attends to itself.
func (l *AttentionLayer) Forward(x *tensor.Tensor) *tensor.Tensor { return l.Attend(x, x) }

// Attend takes the queries from x, and the keys and values from context, which
// may have another length. It takes the options [Causal], [Mask], [KeyMask] and [Scale].
func (l *AttentionLayer) Attend(x, context *tensor.Tensor, options ...Option) *tensor.Tensor {
	const op = "MultiHeadAttention"
	s := settingsOf(op, options, "Causal", "Mask", "KeyMask", "Scale")
	if s.causal = s.causal || l.causal; l.heads == 0 || l.In == nil || l.Out == nil {
		raw.Failf(op, "the layer is incomplete; make one with nn.MultiHeadAttention")
	}
	if l.dropout > 0 && l.mode.Training() {
		s.dropout = l.dropout
	}
	return Observe(l, x, compose(op, func() *tensor.Tensor {
		width := l.In.Weight.Dim(1)
		needWidth(op, x, width, "batch", "time", "width")
		needWidth(op, context, width, "batch", "time", "width")
		project := func(source *tensor.Tensor, third int) *tensor.Tensor {
			part := rowsOf(l.In, third*width, (third+1)*width).Forward(source)
			return part.Reshape(raw.Shape(source)[0], raw.Shape(source)[1], l.heads, width/l.heads).Transpose(1, 2)
		}
		mixed := attend(project(x, 0), project(context, 1), project(context, 2), s)
		return l.Out.Forward(mixed.Transpose(1, 2).Reshape(raw.Shape(x)...))
	}))
}

// rowsOf returns the layer that gives only a range of another's outputs.
func rowsOf(l *LinearLayer, from, to int) *LinearLayer {
	part := &LinearLayer{Weight: l.Weight.Slice(0, from, to)}
	if l.Bias != nil {
		part.Bias = l.Bias.Slice(0, from, to)
	}
	if l.Scales != nil {
		part.Scales = l.Scales.Slice(0, from, to)
	}
	if a := l.Adapter; a != nil {
		part.Adapter = &Adapter{A: a.A, B: a.B.Slice(0, from, to), scale: a.scale}
	}
	return part
}
