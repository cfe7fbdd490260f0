package onnxops

import (
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
)

func defineNormalizeOps() {
	epsilon, stash := attrs{"epsilon": 1e-5}, attrs{"stash_type": 1}
	defineAll("LayerNormalization", 2, 3, 3, layerNorm).with(epsilon).with(stash).with(attrs{"axis": -1}).gives(like(0), named("stash_type", float32s))
	define("RMSNormalization", 2, 2, func(c *call) T {
		return normalize(c.in(0).As(c.dtype()), c.Int("axis"), c.Float("epsilon"), false, c.in(1), nil)
	}).with(epsilon).with(stash).with(attrs{"axis": -1}).gives(like(1))
	define("InstanceNormalization", 3, 3, func(c *call) T { return groupNorm(c, c.in(0).Dim(1)) }).with(epsilon)
	define("GroupNormalization", 3, 3, func(c *call) T { return groupNorm(c, c.Int("num_groups")) }).with(epsilon).with(stash).needs("num_groups", 0)
	defineAll("BatchNormalization", 5, 5, 3, batchNorm).with(epsilon).with(attrs{"momentum": 0.9, "training_mode": 0, "spatial": 1}).
		gives(like(0), like(3)).unless(func(n *Node) string {
		switch {
		case !n.Flag("spatial"):
			return "spatial 0"
		case len(Present(n.Outputs)) > 1 && !n.Flag("training_mode"):
			return "the outputs for training of opsets before 14"
		}
		return ""
	})
	define("MeanVarianceNormalization", 1, 1, func(c *call) T {
		x, axes := widened(c.in(0)), c.Ints("axes")
		return narrowed(x.Sub(x.MeanKeep(axes...)).Div(x.StdKeep(axes...).Add(1e-9)), c.in(0))
	}).with(attrs{"axes": []int{0, 2, 3}})
	define("LpNormalization", 1, 1, func(c *call) T {
		return c.in(0).DivNoNaN(c.in(0).NormKeep(float64(c.Int("p")), c.Int("axis")))
	}).with(attrs{"axis": -1, "p": 2})
	define("LRN", 1, 1, localResponseNorm).needs("size", 0).with(attrs{"alpha": 1e-4, "beta": 0.75, "bias": 1.0})
}

// normalize works over the axes from one on. The scale and the bias broadcast, and either may be nil.
func normalize(x T, axis int, epsilon float64, center bool, scale, bias T) T {
	shape, op := raw.Shape(x), backend.NewOp("Normalize", epsilon, center)
	axis = axisIn(axis, len(shape))
	isRow := func(factor T) bool { return raw.Shape(factor).Equal(shape[axis:]) && factor.DType() == x.DType() }
	if axis == len(shape)-1 && scale != nil && isRow(scale) {
		if bias == nil {
			return raw.Apply(op, x, scale)
		} else if isRow(bias) {
			return raw.Apply(op, x, scale, bias)
		}
	}
	rows := widened(asMatrix(x, axis))
	y := raw.Apply(op, rows, scalar(rows, 1).BroadcastTo(shape[axis:].Size())).Reshape(shape...)
	if scale != nil {
		y = y.Mul(scale)
	}
	if bias != nil {
		y = y.Add(bias)
	}
	return narrowed(y, x)
}

func layerNorm(c *call) []T {
	x := c.in(0)
	y := normalize(x, c.Int("axis"), c.Float("epsilon"), true, c.in(1), c.in(2))
	if !c.wants(1) && !c.wants(2) {
		return []T{y}
	}
	axes, dtype := lists.Span(axisIn(c.Int("axis"), x.Rank()), x.Rank()), c.def.types[1](c.Node).DType()
	x = widened(x)
	return []T{y, x.MeanKeep(axes...).As(dtype), x.VarKeep(axes...).Add(c.Float("epsilon")).Rsqrt().As(dtype)}
}

func groupNorm(c *call, groups int) T {
	x, shape := widened(c.in(0)), shapeOf(c.in(0))
	grouped := x.Reshape(append([]int{shape[0], groups, x.Dim(1) / groups}, shape[2:]...)...)
	y := normalize(grouped, 2, c.Float("epsilon"), true, nil, nil).Reshape(shape...)
	// Before opset 21, GroupNormalization had a scale and a bias for each group.
	perChannel := func(v T) T { return onAxis(v.Repeat(0, x.Dim(1)/v.Dim(0)), 1, len(shape)) }
	return narrowed(y.Mul(perChannel(c.in(1))).Add(perChannel(c.in(2))), c.in(0))
}

func batchNorm(c *call) []T {
	x, mean, variance := c.in(0), widened(c.in(3)), widened(c.in(4))
	results := make([]T, 1, 3)
	if c.Flag("training_mode") {
		others, momentum := append([]int{0}, lists.Span(2, x.Rank())...), c.Float("momentum")
		follow := func(running, latest T) T {
			return running.Mul(momentum).Add(latest.Mul(1 - momentum)).As(c.in(3).DType())
		}
		batchMean, batchVariance := widened(x).Mean(others...), widened(x).Var(others...)
		results = append(results, follow(mean, batchMean), follow(variance, batchVariance))
		mean, variance = batchMean, batchVariance
	}
	operands := []T{x, mean, variance.Add(c.Float("epsilon")).Rsqrt().Mul(c.in(1)), c.in(2)}
	for i := 1; i < len(operands) && x.Rank() > 1; i++ {
		operands[i] = onAxis(operands[i], 1, x.Rank())
	}
	results[0] = inMemoryOrder(operands, func(in []T, _ func(int) int) T { return in[0].Sub(in[1]).Mul(in[2]).Add(in[3]).As(x.DType()) })
	return results
}

func localResponseNorm(c *call) T {
	x, size := widened(c.in(0)), c.Int("size")
	squares := x.Square().Pad(1, (size-1)/2, size/2, 0)
	sum := squares.Slice(1, 0, x.Dim(1))
	for i := 1; i < size; i++ {
		sum = sum.Add(squares.Slice(1, i, i+x.Dim(1)))
	}
	return narrowed(x.Div(sum.Mul(c.Float("alpha")/float64(size)).Add(c.Float("bias")).Pow(c.Float("beta"))), c.in(0))
}
