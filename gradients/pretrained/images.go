package pretrained

import (
	"fmt"
	"strings"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func needImages(x *tensor.Tensor) {
	if raw.Need("Forward", x); x.Rank() != 4 || !x.DType().Is(backend.Floats) {
		raw.Failf("Forward", "the input is %v, but must be normalised images of shape [batch, height, width, channels]; Preprocess makes those", raw.Inner(x).Spec())
	}
}

// Preprocess resizes, crops and normalises images as the model's preprocessor_config.json says, and
// returns them as one batch for Forward. Each argument is Uint8, as package dataio reads it: one image of
// shape [height, width] or [height, width, channels], or a batch of [batch, height, width, channels].
// Their sizes may differ. Grey becomes RGB, and an alpha channel is dropped.
func (m *Model) Preprocess(images ...*tensor.Tensor) *tensor.Tensor {
	const op = "Preprocess"
	o := m.need(op)
	if o.preprocessor == nil {
		raw.Failf(op, "the model's folder has no %s", preprocessorName)
	}
	if raw.Need(op, images...); len(images) == 0 {
		raw.Failf(op, "there are no images")
	}
	p := newPreprocessor(o.preprocessor, o.architecture.class)
	return raw.Scratch(func() *tensor.Tensor {
		var resized []*tensor.Tensor
		for _, batch := range images {
			for _, image := range asRGB(op, batch).Unstack(0) {
				scope.ExitIfCancelled()
				resized = append(resized, p.resize(image))
			}
		}
		if len(resized) == 0 {
			raw.Failf(op, "there are no images")
		}
		return tensor.Stack(0, resized...).As(tensor.Float32).Mul(p.scale).Sub(tensor.Of(p.mean)).Div(tensor.Of(p.deviation))
	})
}

// asRGB returns an image or a batch as [batch, height, width, 3].
func asRGB(op string, x *tensor.Tensor) *tensor.Tensor {
	given := raw.Inner(x).Spec()
	if x.Rank() == 2 {
		x = x.Unsqueeze(2)
	}
	if x.Rank() == 3 {
		x = x.Unsqueeze(0)
	}
	if x.DType() != tensor.Uint8 || x.Rank() != 4 || x.Shape()[1:].Size() == 0 || x.Dim(3) > 4 {
		raw.Failf(op, "an image is %v, but must be Uint8, from 0 to 255, with up to 4 channels on its last axis; for a batch of grey images, add that with Unsqueeze(-1)", given)
	}
	if x.Dim(3) < 3 {
		return x.Slice(3, 0, 1).Repeat(3, 3)
	}
	return x.Slice(3, 0, 3)
}

// A preprocessor is ConvNextImageProcessor, which ResNet uses, or ViTImageProcessor.
type preprocessor struct {
	// An image is scaled to height and width. If shortSide is set, it is instead scaled until its shorter side
	// has that length, and the height and width are cut from its centre. If height is 0, it is left as it is.
	height, width, shortSide int
	filter                   filter
	scale                    float64
	mean, deviation          []float32
}

func newPreprocessor(c *config, class string) preprocessor {
	key := "image_processor_type"
	if !c.has(key) {
		key = "feature_extractor_type"
	}
	kind := c.text(key, map[string]string{"ResNet": "ConvNextImageProcessor", "ViT": "ViTImageProcessor"}[class])
	convNext := strings.HasPrefix(kind, "ConvNextImage") || strings.HasPrefix(kind, "ConvNextFeature")
	if !convNext && !strings.HasPrefix(kind, "ViTImage") && !strings.HasPrefix(kind, "ViTFeature") {
		c.unsupported(key, "ConvNextImageProcessor", "ViTImageProcessor")
	}
	c.only("do_center_crop", false)
	c.only("do_pad", false)
	p := preprocessor{scale: 1, mean: []float32{0}, deviation: []float32{1}}
	if c.flag("do_resize", true) {
		p.chooseSize(c, convNext)
	}
	if c.flag("do_rescale", true) {
		p.scale = c.positive("rescale_factor", 1.0/255)
	}
	if c.flag("do_normalize", true) {
		p.mean, p.deviation = byChannel(c, "image_mean"), byChannel(c, "image_std")
	}
	return p
}

func (p *preprocessor) chooseSize(c *config, convNext bool) {
	const (
		// ConvNeXt crops nothing at warpedSide and above.
		warpedSide  = 384
		largestSide = 1 << 14
	)
	side, resample := 224, pillowBilinear
	if convNext {
		side, resample = warpedSide, pillowBicubic
	}
	if p.filter = filters[get(c, "resample", resample, "a whole number")]; p.filter.weight == nil {
		c.unsupported("resample", pillowBilinear, pillowBicubic)
	}
	if !strings.HasPrefix(string(c.values["size"]), "{") {
		p.height = c.size("size", side)
		p.width = p.height
	} else if size := c.object("size"); convNext && size.has("shortest_edge") {
		p.height = size.size("shortest_edge", side)
		p.width = p.height
	} else if !convNext && size.has("height") && size.has("width") {
		p.height, p.width = size.size("height", side), size.size("width", side)
	} else {
		c.unsupported("size")
	}
	if convNext && p.height < warpedSide {
		p.shortSide = int(min(float64(p.height)/c.fraction("crop_pct", 224.0/256), largestSide+1))
	}
	if max(p.height, p.width, p.shortSide) > largestSide {
		c.refuse("size", fmt.Sprint("which scales an image beyond the limit of ", largestSide))
	}
}

func byChannel(c *config, key string) []float32 {
	if !strings.HasPrefix(string(c.values[key]), "[") {
		return []float32{get[float32](c, key, 0.5, "a number or a list")}
	}
	values := get[[]float32](c, key, nil, "a list of numbers")
	if len(values) != 3 {
		c.refuse(key, "but must have a number for each of red, green and blue")
	}
	return values
}

// resize takes and returns a Uint8 image of [height, width, 3].
func (p *preprocessor) resize(image *tensor.Tensor) *tensor.Tensor {
	if p.height == 0 {
		return image
	}
	height, width := image.Dim(0), image.Dim(1)
	down, across := p.height, p.width
	if p.shortSide > 0 {
		short := min(height, width)
		down, across = p.shortSide*height/short, p.shortSide*width/short
	}
	devices.NeedGoRoom("Preprocess", (height+p.height)*p.width, 3)
	pixels := raw.Inner(image).Read("Preprocess", nil).([]uint8)
	pixels = p.filter.resample(pixels, height, width, 3, across, p.width)
	pixels = p.filter.resample(pixels, 1, height, 3*p.width, down, p.height)
	return tensor.Of(pixels).Reshape(p.height, p.width, 3)
}
