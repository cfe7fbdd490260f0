package nn

import "github.com/gonabla/gonabla/runtime/tensor"

// A MaxPoolLayer keeps the greatest value under each position of a window.
type MaxPoolLayer struct{ pooling }

// MaxPool2D returns the layer that keeps the greatest value in each square of an image.
// It takes the options [Stride], which is the size by default, [Padding] and [Dilation].
func MaxPool2D(size int, options ...Option) *MaxPoolLayer {
	return &MaxPoolLayer{newPooling("MaxPool2D", 2, size, options)}
}

// MaxPool1D is [MaxPool2D] for sequences.
func MaxPool1D(size int, options ...Option) *MaxPoolLayer {
	return &MaxPoolLayer{newPooling("MaxPool1D", 1, size, options)}
}

// Forward implements [Layer].
func (l *MaxPoolLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	return Observe(l, x, l.pool(x, x.MaxPool))
}

// An AvgPoolLayer keeps the mean under each position of a window. Padding counts as zeros.
type AvgPoolLayer struct{ pooling }

// AvgPool2D is like [MaxPool2D], but keeps the mean.
func AvgPool2D(size int, options ...Option) *AvgPoolLayer {
	return &AvgPoolLayer{newPooling("AvgPool2D", 2, size, options)}
}

// AvgPool1D is [AvgPool2D] for sequences.
func AvgPool1D(size int, options ...Option) *AvgPoolLayer {
	return &AvgPoolLayer{newPooling("AvgPool1D", 1, size, options)}
}

// Forward implements [Layer].
func (l *AvgPoolLayer) Forward(x *tensor.Tensor) *tensor.Tensor {
	return Observe(l, x, l.pool(x, x.AvgPool))
}

// AdaptiveAvgPool returns the layer that pools images or sequences of any size to the given one,
// with [tensor.Tensor.AdaptiveAvgPool]. A size of 1 is global pooling.
func AdaptiveAvgPool(size ...int) *FuncLayer {
	size = lengths("AdaptiveAvgPool", size, 1)
	return keepsLayout("AdaptiveAvgPool", func(x *tensor.Tensor) *tensor.Tensor { return x.AdaptiveAvgPool(size...) })
}

// AdaptiveMaxPool is like [AdaptiveAvgPool], but keeps the greatest value.
func AdaptiveMaxPool(size ...int) *FuncLayer {
	size = lengths("AdaptiveMaxPool", size, 1)
	return keepsLayout("AdaptiveMaxPool", func(x *tensor.Tensor) *tensor.Tensor { return x.AdaptiveMaxPool(size...) })
}

type pooling struct {
	op         string
	axes, size int
	window     tensor.Window
}

func newPooling(op string, axes, size int, options []Option) pooling {
	needPositive(op, size)
	return pooling{op, axes, size, settingsOf(op, options, "Stride", "Padding", "Dilation").window}
}

func (p *pooling) pool(x *tensor.Tensor, method func(tensor.Window, ...int) *tensor.Tensor) *tensor.Tensor {
	needSpatial(p.op, x, p.axes)
	return compose(p.op, func() *tensor.Tensor { return method(p.window, p.size) })
}
