package pixels

import (
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"slices"

	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const jpegQuality = 95

// WritePNG writes an image tensor as a PNG file.
func WritePNG(w io.Writer, x *tensor.Tensor) error {
	img, err := imageOf(x)
	if err != nil {
		return err
	}
	return png.Encode(w, img)
}

// WriteJPEG writes an image tensor as a JPEG file.
func WriteJPEG(w io.Writer, x *tensor.Tensor) error {
	img, err := imageOf(x)
	if err != nil {
		return err
	}
	if _, hasAlpha := img.(withAlpha); hasAlpha || x.DType() == tensor.Uint16 {
		return refuse("JPEG has no alpha channel and no 16-bit samples, so it cannot hold %v%v; save as .png", x.DType(), x.Shape())
	}
	return jpeg.Encode(w, img, &jpeg.Options{Quality: jpegQuality})
}

func refuse(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, "", format, args...)
}

// withAlpha makes the encoder keep an alpha channel that hides nothing.
type withAlpha struct{ image.Image }

func (withAlpha) Opaque() bool { return false }

func imageOf(x *tensor.Tensor) (image.Image, error) {
	shape := append(x.Shape(), 1)
	channels := shape[min(2, len(shape)-1)]
	if x.Rank() < 2 || x.Rank() > 3 || x.Size() == 0 || channels == 2 || channels > 4 {
		return nil, refuse("an image is [height, width] or [height, width, channels], with 1, 3 or 4 channels, not %v", x.Shape())
	}
	samples, err := samplesOf(x)
	if err != nil {
		return nil, err
	}
	c := canvas{samples, image.Pt(shape[1], shape[0]), len(samples) / x.Size()}
	bounds := image.Rectangle{Max: c.size}
	switch {
	case channels == 4:
		return withAlpha{c.image(false)}, nil
	case channels == 1 && c.depth == 1:
		return &image.Gray{Pix: samples, Stride: c.size.X, Rect: bounds}, nil
	case channels == 1:
		return &image.Gray16{Pix: samples, Stride: 2 * c.size.X, Rect: bounds}, nil
	}
	c = newCanvas(c.size, c.depth)
	for i := range c.size.X * c.size.Y {
		copy(c.pix[4*c.depth*i:], samples[3*c.depth*i:][:3*c.depth])
	}
	c.dropAlpha()
	return c.image(true), nil
}

// samplesOf returns the big-endian samples of x. Floats and bools run from 0 to 1.
func samplesOf(x *tensor.Tensor) (samples []byte, err error) {
	switch dtype := x.DType(); {
	case dtype == tensor.Uint8 || dtype == tensor.Uint16:
		err = tensorbytes.View(x, func(data []byte) error {
			samples = slices.Clone(data)
			stream.SwapBytes(samples, dtype.Size())
			return nil
		})
		return samples, err
	case !dtype.Is(backend.Floats | backend.Bools):
		return nil, refuse("an image is uint8, uint16, or floats from 0 to 1, not %v; convert with As", dtype)
	}
	samples = make([]byte, x.Size())
	for i, v := range x.Float32s() {
		if !(v >= 0 && v <= 1) {
			return nil, refuse("an image of floats runs from 0 to 1, but this has %v; scale or clamp it, or convert it with As(tensor.Uint8)", v)
		}
		samples[i] = byte(v*255 + 0.5)
	}
	return samples, nil
}
