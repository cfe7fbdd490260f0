package onnxops

import (
	"cmp"
	"math"
	"strings"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Products of matrices, and attention.
func defineProductOps() {
	define("MatMul", 2, 2, func(c *call) T { return c.in(0).MatMul(c.in(1)) })
	define("Gemm", 2, 3, gemm).with(attrs{"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0})
	define("Einsum", 1, variadic, func(c *call) T {
		return keepingIntegers(tensor.Einsum(strings.ReplaceAll(c.Text("equation"), " ", ""), c.inputs...), c.dtype())
	}).needs("equation", "")
	define("Det", 1, 1, func(c *call) T { return c.in(0).Det() })
	defineAll("Attention", 3, 7, 4, attention).gives(like(0), like(1), like(2), like(0)).with(attrs{
		"is_causal": 0, "q_num_heads": 0, "kv_num_heads": 0, "scale": 0.0, "softcap": 0.0, "softmax_precision": 0, "qk_matmul_output_mode": 0,
	})
	define("RotaryEmbedding", 3, 4, rotaryEmbedding).with(attrs{"interleaved": 0, "num_heads": 0, "rotary_embedding_dim": 0})
}

// keepingIntegers undoes the promotion of integers. It leaves floats to mixed precision.
func keepingIntegers(x T, dtype tensor.DType) T {
	if dtype.Is(backend.Integers) {
		return x.As(dtype)
	}
	return x
}

func gemm(c *call) T {
	a, b, bias := c.in(0), c.in(1), c.in(2)
	if a.Rank() != 2 || b.Rank() != 2 {
		failf("shapes %v and %v must be matrices", shapeOf(a), shapeOf(b))
	}
	if c.Flag("transA") {
		a = a.T()
	}
	if c.Flag("transB") {
		b = b.T()
	}
	scaled := func(x T, factor float64) T {
		if factor == 1 {
			return x
		}
		return floating(x).Mul(factor)
	}
	y := scaled(a.MatMul(b), c.Float("alpha"))
	if bias != nil && c.Float("beta") != 0 {
		y = y.Add(scaled(bias, c.Float("beta")))
	}
	return keepingIntegers(y, c.dtype())
}

// byHeads returns [batch, time, heads*width] as [batch, heads, time, width]. It leaves that as it is.
func byHeads(x T, heads int) T {
	if x.Rank() == 4 {
		return x
	}
	if heads <= 0 {
		failf("an input of shape %v needs a number of heads", shapeOf(x))
	}
	shape := shapeOf(x)
	return x.Reshape(shape[0], shape[1], heads, x.Dim(2)/heads).Transpose(1, 2)
}

// shapedLike is the inverse of byHeads, for a result that is made from x.
func shapedLike(y, x T) T {
	if x.Rank() == 4 {
		return y
	}
	shape := shapeOf(y)
	return y.Transpose(1, 2).Reshape(shape[0], shape[2], y.Dim(1)*y.Dim(3))
}

func attention(c *call) []T {
	q, k, v := byHeads(c.in(0), c.Int("q_num_heads")), byHeads(c.in(1), c.Int("kv_num_heads")), byHeads(c.in(2), c.Int("kv_num_heads"))
	past := 0
	if c.in(4) != nil {
		k, past = tensor.Concat(2, c.in(4), k), c.in(4).Dim(2)
	}
	if c.in(5) != nil {
		v = tensor.Concat(2, c.in(5), v)
	}
	shared := func(x T) T { return widened(x).Repeat(1, q.Dim(1)/x.Dim(1)) } // by a group of the queries' heads
	scale := 1 / math.Sqrt(float64(q.Dim(3)))
	if c.has("scale") {
		scale = c.Float("scale")
	}
	scores := widened(q).Mul(scale).MatMul(shared(k).T())
	stages := []T{scores}
	scores = masked(c, scores, past)
	stages = append(stages, scores)
	if limit := c.Float("softcap"); limit > 0 {
		scores = scores.Div(limit).Tanh().Mul(limit)
	}
	weights := scores.Softmax(-1)
	stages = append(stages, scores, weights)
	y := shapedLike(weights.MatMul(shared(v)), c.in(0))
	return []T{narrowed(y, q), k, v, narrowed(stages[c.Int("qk_matmul_output_mode")], q)}
}

// masked adds to attention's scores its mask, and -Inf for each key that a query may not see.
func masked(c *call, scores T, past int) T {
	keys := shapeOf(scores)[3]
	hide := func(visible T) { scores = tensor.Where(visible, scores, math.Inf(-1)) }
	if mask := c.in(3); mask != nil {
		short := 0
		if length := shapeOf(mask)[mask.Rank()-1]; length != keys && length != 1 {
			short = scores.Dim(3) - mask.Dim(-1)
		}
		if mask.DType() == tensor.Bool {
			hide(padAxis(mask, -1, 0, short, "constant", false))
		} else {
			scores = scores.Add(padAxis(mask.As(scores.DType()), -1, 0, short, "constant", math.Inf(-1)))
		}
	}
	if c.Flag("is_causal") {
		hide(arange(scores, shapeOf(scores)[2]).Unsqueeze(1).Add(past).GreaterEqual(arange(scores, keys)))
	}
	if lengths := c.in(6); lengths != nil {
		hide(arange(scores, keys).Less(onAxis(lengths, 0, 4)))
	}
	return scores
}

func rotaryEmbedding(c *call) T {
	x, cos, sin := widened(byHeads(c.in(0), c.Int("num_heads"))), c.in(1), c.in(2)
	if positions := c.in(3); positions != nil {
		cos, sin = cos.Take(0, positions), sin.Take(0, positions)
	}
	width := cmp.Or(c.Int("rotary_embedding_dim"), x.Dim(3))
	cos, sin = cos.Slice(2, 0, width/2).Unsqueeze(1), sin.Slice(2, 0, width/2).Unsqueeze(1)
	a, b, pairAxis := x.Slice(3, 0, width/2), x.Slice(3, width/2, width), 3
	if c.Flag("interleaved") {
		a, b, pairAxis = x.SliceStep(3, 0, width, 2), x.SliceStep(3, 1, width, 2), 4
	}
	turned := tensor.Stack(pairAxis, a.Mul(cos).Sub(b.Mul(sin)), a.Mul(sin).Add(b.Mul(cos))).Reshape(append(shapeOf(x)[:3], width)...)
	return narrowed(shapedLike(tensor.Concat(3, turned, x.Slice(3, width, x.Dim(3))), c.in(0)), c.in(0))
}
