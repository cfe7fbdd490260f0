package nn

import (
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/rng"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// RandomFlip returns the layer that mirrors each image from left to right, with a probability of
// a half. In evaluation it does nothing. Images are [batch, height, width, channels], of any dtype.
func RandomFlip() *FuncLayer {
	const op = "RandomFlip"
	return augmentation(op, func(x *tensor.Tensor, training bool) *tensor.Tensor {
		if !training {
			return x.As(x.DType())
		}
		return tensor.Where(drawEach(x).Less(0.5).Reshape(raw.Shape(x)[0], 1, 1, 1), x.Flip(2), x)
	})
}

// RandomCrop returns the layer that cuts a piece of the given size from each image, at a place
// of its own. In evaluation it cuts from the centre. With the option [Padding], which here
// has one value, it first adds so many zeros on every side.
func RandomCrop(height, width int, options ...Option) *FuncLayer {
	const op = "RandomCrop"
	needPositive(op, height, width)
	padding := 0
	if amounts := settingsOf(op, options, "Padding").window.Padding; len(amounts) > 1 {
		raw.Failf(op, "takes one amount of padding, not %v", amounts)
	} else if len(amounts) == 1 {
		padding = amounts[0]
	}
	return augmentation(op, func(x *tensor.Tensor, training bool) *tensor.Tensor {
		if shape := raw.Shape(x); dims.Less(shape[1], height-2*padding) || dims.Less(shape[2], width-2*padding) {
			raw.Failf(op, "images of shape %v, with a padding of %d, are smaller than %d by %d", shape, padding, height, width)
		}
		x = x.Pad(1, padding, padding, 0).Pad(2, padding, padding, 0)
		batch, down, across := x.Len(0), x.Len(1), x.Len(2)
		if !training {
			return x.Narrow(1, down.Sub(height).Div(2), height).Narrow(2, across.Sub(width).Div(2), width)
		}
		span := func(length int, whole tensor.Length) *tensor.Tensor {
			start := drawEach(x).Mul(whole.Sub(length - 1)).As(tensor.Int64).Minimum(whole.Sub(length))
			return start.Unsqueeze(1).Add(tensor.Arange(length).To(x.Device()))
		}
		rows := span(height, down).Add(batch.Arange().To(x.Device()).Mul(down).Unsqueeze(1))
		pixels := rows.Mul(across).Unsqueeze(2).Add(span(width, across).Unsqueeze(1))
		return x.ReshapeTo(batch.Mul(down).Mul(across), x.Dim(3)).Take(0, pixels)
	})
}

func augmentation(op string, change func(x *tensor.Tensor, training bool) *tensor.Tensor) *FuncLayer {
	layer := keepsLayout(op, nil)
	layer.mode.older = partialEvaluation.Load()
	layer.f = func(x *tensor.Tensor) *tensor.Tensor {
		needSpatial(op, x, 2)
		training := layer.mode.Training()
		return compose(op, func() *tensor.Tensor { return change(x, training) })
	}
	return layer
}

// drawEach returns a number from 0 up to 1 for each image.
func drawEach(images *tensor.Tensor) *tensor.Tensor {
	corners := images.Slice(1, 0, 1).Slice(2, 0, 1).Slice(3, 0, 1).Flatten()
	return raw.Public(rng.SampleLike(raw.Inner(corners), "RandomUniform", tensor.Float32))
}
