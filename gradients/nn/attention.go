package nn

import (
	"math"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Attention gives each query a mix of the values, weighed by the softmax of its
// scaled products with the keys. Each input is [batch, heads, time, width]. Its
// memory, and its gradient's, grows with the time and not with its square. It takes
// the options [Causal], [Mask], [KeyMask] and [Scale].
func Attention(q, k, v *tensor.Tensor, options ...Option) *tensor.Tensor {
	const op = "Attention"
	s := settingsOf(op, options, "Causal", "Mask", "KeyMask", "Scale")
	raw.Need(op, q, k, v)
	if q.Rank() != 4 || k.Rank() != 4 || v.Rank() != 4 {
		raw.Failf(op, "q %v, k %v and v %v must each be [batch, heads, time, width]", q.Shape(), k.Shape(), v.Shape())
	}
	return compose(op, func() *tensor.Tensor { return attend(q, k, v, s) })
}

func attend(q, k, v *tensor.Tensor, s settings) *tensor.Tensor {
	inputs, scale := promoted("Attention", q, k, v), 1/math.Sqrt(float64(max(1, q.Dim(3))))
	if s.scale != nil {
		scale = *s.scale
	}
	if s.mask != nil || s.keyMask != nil {
		inputs = append(inputs, s.visibleKeys(tensor.Shape{q.Dim(0), q.Dim(1), q.Dim(2), k.Dim(2)}))
	}
	return raw.Apply(backend.NewOp("Attention", scale, s.causal), inputs...)
}

// visibleKeys returns the masks as one, in the shape of the scores: [batch, heads, queries, keys].
func (s settings) visibleKeys(scores tensor.Shape) *tensor.Tensor {
	const op = "Attention"
	visible := s.mask
	if visible != nil {
		needKind(op, "the mask", visible, backend.Bools)
		needClearMask(op, visible.Shape(), scores)
	}
	if s.keyMask != nil {
		needKind(op, "the key mask", s.keyMask, backend.Bools)
		if want := (tensor.Shape{scores[0], scores[3]}); !s.keyMask.Shape().Equal(want) {
			raw.Failf(op, "the key mask has shape %v, but must be [batch, keys], which is %v", s.keyMask.Shape(), want)
		}
		if keys := s.keyMask.Reshape(scores[0], 1, 1, scores[3]); visible == nil {
			visible = keys
		} else {
			visible = visible.And(keys)
		}
	}
	return visible.BroadcastTo(scores...)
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
	if (lead == 1 || lead == 2) && mask[0] > 1 && mask[0] == scores[0] {
		raw.Failf(op, "the mask has shape %v, and its first axis could be the batch or the %s, which both have length %d; %s",
			mask, []string{1: "heads", 2: "queries"}[lead], mask[0], cure)
	}
}

// An AttentionLayer is multi-head attention over sequences of shape [batch, time, width].
type AttentionLayer struct {
	// In makes the queries, the keys and the values, with a third of its outputs for
	// each. Out mixes the heads' results.
	In, Out *LinearLayer

	heads  int
	causal bool
}

// MultiHeadAttention returns attention with so many heads, which share the width
// evenly. It takes the options [Causal] and [NoBias].
func MultiHeadAttention(width, heads int, options ...Option) *AttentionLayer {
	const op = "MultiHeadAttention"
	s := settingsOf(op, options, "Causal", "NoBias")
	if needPositive(op, width, heads); width%heads != 0 {
		raw.Failf(op, "a width of %d cannot be split among %d heads", width, heads)
	}
	in := &LinearLayer{Weight: uniformWithin(math.Sqrt(1.5/float64(width)), 3*width, width)} // Glorot's bound
	out := Linear(width, width, NoBias())
	if !s.noBias {
		in.Bias, out.Bias = filledVariable(0, 3*width), filledVariable(0, width)
	}
	return &AttentionLayer{In: in, Out: out, heads: heads, causal: s.causal}
}

// Forward implements [Layer]: the sequence attends to itself.
func (l *AttentionLayer) Forward(x *tensor.Tensor) *tensor.Tensor { return l.Attend(x, x) }

// Attend takes the queries from x, and the keys and values from context, which
// may have another length. It takes the options of [Attention].
func (l *AttentionLayer) Attend(x, context *tensor.Tensor, options ...Option) *tensor.Tensor {
	const op = "MultiHeadAttention"
	s := settingsOf(op, options, "Causal", "Mask", "KeyMask", "Scale")
	if s.causal = s.causal || l.causal; l.heads == 0 || l.In == nil || l.Out == nil {
		raw.Failf(op, "the layer is incomplete; make one with nn.MultiHeadAttention")
	}
	return compose(op, func() *tensor.Tensor {
		width := l.In.Weight.Dim(1)
		needWidth(op, x, width, "batch", "time", "width")
		needWidth(op, context, width, "batch", "time", "width")
		project := func(source *tensor.Tensor, third int) *tensor.Tensor {
			part := rowsOf(l.In, third*width, (third+1)*width).Forward(source)
			return part.Reshape(source.Dim(0), source.Dim(1), l.heads, width/l.heads).Transpose(1, 2)
		}
		mixed := attend(project(x, 0), project(context, 1), project(context, 2), s)
		return l.Out.Forward(mixed.Transpose(1, 2).Reshape(x.Shape()...))
	})
}

// rowsOf returns the layer that gives only a range of another's outputs.
func rowsOf(l *LinearLayer, from, to int) *LinearLayer {
	part := &LinearLayer{Weight: l.Weight.Slice(0, from, to)}
	if l.Bias != nil {
		part.Bias = l.Bias.Slice(0, from, to)
	}
	return part
}
