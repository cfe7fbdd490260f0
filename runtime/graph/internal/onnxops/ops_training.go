package onnxops

import (
	"github.com/gonabla/gonabla/runtime/graph/internal/onnxpb"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Losses and random draws. Our generator cannot give another's numbers, so no op takes a seed.
func defineTrainingOps() {
	loss := attrs{"reduction": oneOf{"mean", "sum", "none"}, "ignore_index": 0}
	define("NegativeLogLikelihoodLoss", 2, 3, func(c *call) T { return likelihoodLoss(c, c.in(0)) }).with(loss)
	defineAll("SoftmaxCrossEntropyLoss", 2, 3, 2, func(c *call) []T {
		logs := c.in(0).LogSoftmax(1)
		return []T{likelihoodLoss(c, logs), logs}
	}).with(loss)
	defineAll("Dropout", 1, 3, 2, dropout).with(attrs{"ratio": 0.5, "seed": 0}).reads(1, 2).gives(like(0), func(n *Node) onnxpb.Type {
		if n.opset < 10 {
			return like(0)(n)
		}
		return bools(n)
	}).random = true

	normal := func(c *call, shape []int) T {
		return tensor.Randn(shape...).Mul(c.Float("scale")).Add(c.Float("mean")).As(c.dtype())
	}
	moments := attrs{"dtype": 0, "mean": 0.0, "scale": 1.0}
	define("RandomNormal", 0, 0, func(c *call) T { return normal(c, c.Ints("shape")) }).
		with(moments).needs("shape", list).gives(named("dtype", float32s)).random = true
	define("RandomNormalLike", 1, 1, func(c *call) T { return normal(c, shapeOf(c.in(0))) }).
		with(moments).gives(named("dtype", like(0))).random = true
}

func likelihoodLoss(c *call, logs T) T {
	labels := c.in(1)
	counted := tensor.OnesLike(labels).As(tensor.Bool)
	if c.has("ignore_index") {
		counted = labels.As(tensor.Int64).NotEqual(c.Int("ignore_index"))
		labels = tensor.Where(counted, labels, 0)
	}
	losses := widened(logs.Gather(1, labels.Unsqueeze(1)).Squeeze(1)).Neg()
	weights := counted.As(losses.DType())
	if c.in(2) != nil {
		weights = weights.Mul(c.in(2).Take(0, labels))
	}
	switch losses = tensor.Where(counted, losses.Mul(weights), 0); c.Text("reduction") {
	case "sum":
		losses = losses.Sum()
	case "mean":
		losses = losses.Sum().Div(weights.Sum())
	}
	return narrowed(losses, logs)
}

func dropout(c *call) []T {
	x, ratio := c.in(0), 0.0
	if c.in(2) != nil && isTrue(c.in(2)) {
		if ratio = 0.5; c.in(1) != nil {
			ratio = c.in(1).Item()
		}
	}
	kept := beside(x, true).BroadcastTo(shapeOf(x)...)
	switch {
	case ratio == 0:
	case c.has("seed"):
		unsupported("it draws with the attribute seed")
	default:
		kept = tensor.RandLike(widened(x)).GreaterEqual(ratio)
		x = tensor.Where(kept, x.Div(1-ratio), 0)
	}
	if !c.wants(1) {
		return []T{x}
	}
	return []T{x, kept.As(c.Outputs[1].Type.DType())}
}
