package opsample

import "github.com/gonabla/gonabla/runtime/backend"

func init() {
	small := func(shape ...int) input { return between(-1, 1, shape...) }
	// Each case is a window, and the shapes of the input, the weight and the output.
	for _, c := range []struct {
		stride, padding, dilation []int
		groups                    int
		x, weight, y              []int
	}{
		{[]int{1, 1}, []int{1, 1, 1, 1}, []int{1, 1}, 1, []int{2, 3, 3, 2}, []int{2, 3, 3, 2}, []int{2, 3, 3, 2}},
		{[]int{2, 1}, []int{0, 1, 2, 0}, []int{1, 2}, 2, []int{1, 4, 3, 4}, []int{6, 2, 2, 2}, []int{1, 2, 3, 6}},
		{[]int{1, 1}, []int{0, 0, 0, 0}, []int{1, 1}, 1, []int{2, 1, 2, 3}, []int{9, 1, 1, 3}, []int{2, 1, 2, 9}},
		{[]int{1, 3}, []int{0, 0, 3, 2}, []int{1, 1}, 3, []int{1, 1, 4, 3}, []int{3, 1, 2, 1}, []int{1, 1, 3, 3}},
		{[]int{1, 1}, []int{0, 0, 1, 0}, []int{1, 1}, 8, []int{1, 1, 2, 8}, []int{8, 1, 2, 1}, []int{1, 1, 2, 8}},
		{[]int{1, 1}, []int{0, 0, 0, 0}, []int{1, 1}, 1, []int{0, 2, 2, 1}, []int{2, 2, 2, 1}, []int{0, 1, 1, 2}},
	} {
		x, weight, y := small(c.x...), small(c.weight...), small(c.y...)
		add("Conv", x, weight, c.stride, c.padding, c.dilation, c.groups)
		add("Conv", x, weight, small(c.y[3]), c.stride, c.padding, c.dilation, c.groups)
		add("ConvTranspose", y, weight, c.stride, c.padding, c.dilation, c.groups, c.x[1:3])
		add("ConvWeightGrad", x, y, c.stride, c.padding, c.dilation, c.groups, c.weight[1:3])
	}
	for _, c := range []struct{ stride, padding, dilation, window, x, y []int }{
		{[]int{2, 2}, []int{0, 0, 0, 0}, []int{1, 1}, []int{2, 2}, []int{1, 2, 3, 9}, []int{1, 1, 1, 9}},
		{[]int{1, 2}, []int{1, 0, 1, 1}, []int{2, 1}, []int{2, 3}, []int{2, 3, 4, 2}, []int{2, 2, 2, 2}},
		{[]int{1, 1}, []int{0, 0, 0, 0}, []int{1, 1}, []int{1, 2}, []int{0, 1, 2, 2}, []int{0, 1, 1, 2}},
	} {
		taps := indices(c.window[0]*c.window[1], c.y...).as(backend.Int32)
		add("MaxPool", values(c.x...), c.stride, c.padding, c.dilation, c.window)
		add("AvgPool", values(c.x...), c.stride, c.padding, c.dilation, c.window)
		add("MaxPoolGrad", values(c.y...), taps, c.stride, c.padding, c.dilation, c.window, c.x[1:3])
		add("AvgPoolGrad", values(c.y...), c.stride, c.padding, c.dilation, c.window, c.x[1:3])
	}

	add("Normalize", values(2, 2, 9), values(9), values(9), 1e-5, true)
	add("Normalize", between(20, 23, 2, 4), values(4), 0.1, true)
	add("Normalize", values(3, 4), values(4), 0.1, false)
	add("Normalize", values(0, 4), values(4))
	add("NormalizeGrad", values(2, 9), values(9), values(2, 9), 1e-5, true)
	add("NormalizeGrad", values(3, 4), values(4), values(3, 4), 0.1, false)
	add("NormalizeGrad", values(0, 4), values(4), values(0, 4))

	for _, c := range []struct {
		batch, heads, queries, keys int
		causal, masked              bool
	}{{2, 2, 2, 3, false, false}, {1, 1, 2, 4, true, false}, {1, 2, 3, 2, true, true}, {1, 1, 2, 0, false, false}} {
		rows := func(n, width int) input { return small(c.batch, c.heads, n, width) }
		inputs, rest := []any{rows(c.queries, 2), rows(c.keys, 2), rows(c.keys, 3)}, []any{0.7, c.causal}
		if c.masked {
			rest = append(rest, between(-1, 2, c.batch, c.heads, c.queries, c.keys).as(backend.Bool))
		}
		perQuery := small(c.batch, c.heads, c.queries).as(backend.Float64)
		add("Attention", append(inputs, rest...)...)
		add("AttentionGrad", append(append(inputs, rows(c.queries, 3), perQuery, perQuery), rest...)...)
	}

	add("RMSPropUpdate", values(19), between(0, 1, 19), values(19), indices(9), values(19), between(0, 1).as(backend.Float64), 0.1, 0.9)
}
