package rules

import (
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A convolution and its gradients for the input and for the weight are all bilinear,
// and the gradients of each of the three are the other two.
func init() {
	define("Conv", Inputs,
		func(n *Node, g T) T { return n.applyWindow("ConvTranspose", n.In[0], g, n.In[1]) },
		func(n *Node, g T) T { return n.applyWindow("ConvWeightGrad", n.In[1], n.In[0], g) },
		pass)
	define("ConvTranspose", Inputs,
		func(n *Node, g T) T { return n.applyWindow("Conv", nil, g, n.In[1]) },
		func(n *Node, g T) T { return n.applyWindow("ConvWeightGrad", n.In[1], g, n.In[0]) })
	define("ConvWeightGrad", Inputs,
		func(n *Node, g T) T { return n.applyWindow("ConvTranspose", n.In[0], n.In[1], g) },
		func(n *Node, g T) T { return n.applyWindow("Conv", nil, n.In[0], g) })

	define("MaxPool", Outputs, func(n *Node, g T) T { return n.applyWindow("MaxPoolGrad", n.In[0], g, n.Out[1]) })
	define("MaxPoolGrad", Inputs, pickTaps)
	define("AvgPool", shapesOnly, func(n *Node, g T) T { return n.applyWindow("AvgPoolGrad", n.In[0], g) })
	define("AvgPoolGrad", shapesOnly, func(n *Node, g T) T { return n.applyWindow("AvgPool", nil, g) })
}

// applyWindow runs an op with the node's window. If like is not nil, the result has its height and width.
func (n *Node) applyWindow(op string, like T, inputs ...T) T {
	attrs := n.attrs()[:4]
	if like != nil {
		attrs = append(attrs, []int(raw.Shape(like)[1:3]))
	}
	return apply(op, inputs, attrs...)
}

// pickTaps takes from each window of g the element at which the input was greatest. Only a second derivative needs it.
func pickTaps(n *Node, g T) T {
	stride, padding, dilation, window := n.Op.Ints("stride"), n.Op.Ints("padding"), n.Op.Ints("dilation"), n.Op.Ints("window")
	for i := range 2 {
		g = apply("Unslice", []T{g}, 1+i, padding[2*i], 1, dims.Add(raw.Shape(g)[1+i], padding[2*i]+padding[2*i+1]))
	}
	taps, picked := n.In[1], tensor.ZerosLike(n.In[0])
	for tap := range window[0] * window[1] {
		under := g
		for i, position := range [2]int{tap / window[1], tap % window[1]} {
			under = apply("Slice", []T{under}, 1+i, position*dilation[i], stride[i], raw.Shape(taps)[1+i])
		}
		picked = tensor.Where(taps.Equal(tap), under, picked)
	}
	return picked
}
