package nn

import (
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
		return tensor.Where(drawEach(x).Less(0.5).Reshape(x.Dim(0), 1, 1, 1), x.Flip(2), x)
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
		if x.Dim(1)+2*padding < height || x.Dim(2)+2*padding < width {
			raw.Failf(op, "images of shape %v, with a padding of %d, are smaller than %d by %d", x.Shape(), padding, height, width)
		}
		x = x.Pad(1, padding, padding, 0).Pad(2, padding, padding, 0)
		batch, down, across := x.Dim(0), x.Dim(1), x.Dim(2)
		if !training {
			top, left := (down-height)/2, (across-width)/2
			return x.Slice(1, top, top+height).Slice(2, left, left+width)
		}
		count := func(n int) *tensor.Tensor { return tensor.Arange(n).To(x.Device()) }
		span := func(length, whole int) *tensor.Tensor {
			start := drawEach(x).Mul(whole - length + 1).As(tensor.Int64).Minimum(whole - length)
			return start.Unsqueeze(1).Add(count(length))
		}
		rows := span(height, down).Add(count(batch).Mul(down).Unsqueeze(1))
		pixels := rows.Mul(across).Unsqueeze(2).Add(span(width, across).Unsqueeze(1))
		return x.Reshape(batch*down*across, x.Dim(3)).Take(0, pixels)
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
