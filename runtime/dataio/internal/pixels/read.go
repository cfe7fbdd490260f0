// Package pixels converts between PNG or JPEG files and channels-last tensors.
package pixels

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"

	"golang.org/x/image/draw"

	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

const (
	// PNGMagic begins a PNG file.
	PNGMagic = "\x89PNG"
	// JPEGMagic begins a JPEG file.
	JPEGMagic = "\xff\xd8"
	// MaxPixels is the area of the largest image.
	MaxPixels = 1 << 28
)

// A Form is what an image is converted to. A zero field keeps what the file has.
type Form struct {
	Height, Width int
	// Channels is 1, 3 or 4.
	Channels int
	// Narrow reduces samples of 16 bits to 8.
	Narrow bool
}

// Read returns a file's image as Uint8 or Uint16 [height, width, channels].
func Read(s *stream.Stream, form Form) (*tensor.Tensor, error) {
	img, err := decode(s)
	if err != nil {
		return nil, err
	}
	channels := cmp.Or(form.Channels, channelsOf(img))
	c := canvasOf(img)
	if channels < 4 {
		c.dropAlpha()
	}
	if size := image.Pt(form.Width, form.Height); form.Width > 0 && size != c.size {
		c = c.resized(size, channels < 4)
	}
	dtype := tensor.Uint8
	if c.depth == 2 && !form.Narrow {
		dtype = tensor.Uint16
	}
	return tensorbytes.Fill(dtype, tensor.Shape{c.size.Y, c.size.X, channels}, func(data []byte) error {
		if dtype == tensor.Uint16 {
			extract(tensorbytes.Slice[uint16](data), c.pix, channels, 2, func(b []byte) uint16 { return uint16(b[0])<<8 | uint16(b[1]) })
		} else {
			extract(data, c.pix, channels, c.depth, func(b []byte) uint8 { return b[0] })
		}
		return nil
	})
}

// decode checks the header's size against the file's first, since the decoders allocate whatever it declares.
func decode(s *stream.Stream) (image.Image, error) {
	// A pixel takes at least a bit before deflate, and a JPEG block of 64 at least a bit.
	readConfig, read, pixelsPerByte := png.DecodeConfig, png.Decode, 8*stream.MaxInflation
	if s.Begins(JPEGMagic) {
		readConfig, read, pixelsPerByte = jpeg.DecodeConfig, jpeg.Decode, 8*64
	} else if !s.Begins(PNGMagic) {
		head, _ := s.Peek(12)
		return nil, stream.Corrupt("not a PNG or JPEG file: it begins with %q", head)
	}
	file, err := s.ReadAll()
	if err != nil {
		return nil, err
	}
	config, err := readConfig(bytes.NewReader(file))
	if err != nil {
		return nil, stream.Truncated(err, "its header")
	}
	what := fmt.Sprintf("an image %d wide and %d high", config.Width, config.Height)
	switch area := config.Width * config.Height; {
	case area > len(file)*pixelsPerByte:
		return nil, stream.Corrupt("the header declares %s, which is more than the file can hold", what)
	case area > MaxPixels:
		return nil, status.Errorf(status.ResourceExhausted, "", "%s is over the limit of %d pixels", what, MaxPixels)
	case area == 0:
		return nil, stream.Corrupt("the header declares %s", what)
	default:
		if err := stream.CheckLimit(what, 4*int64(area), s.Limit, true); err != nil {
			return nil, err
		}
	}
	img, err := read(bytes.NewReader(file))
	return img, stream.Truncated(err, "its pixels")
}

func channelsOf(img image.Image) int {
	switch img := img.(type) {
	case *image.Gray, *image.Gray16:
		return 1
	case *image.NRGBA, *image.NRGBA64:
		return 4
	case *image.Paletted:
		if !img.Opaque() {
			return 4
		}
	}
	return 3
}

// A canvas is dense red, green, blue and alpha, not premultiplied, in big-endian samples of depth bytes.
type canvas struct {
	pix   []byte
	size  image.Point
	depth int
}

func newCanvas(size image.Point, depth int) canvas {
	return canvas{make([]byte, size.X*size.Y*4*depth), size, depth}
}

// image returns a view of the canvas. The library has fast paths only for premultiplied
// pixels, which are the same as ours where they are opaque.
func (c canvas) image(opaque bool) draw.Image {
	stride, bounds := c.size.X*4*c.depth, image.Rectangle{Max: c.size}
	switch {
	case c.depth == 2:
		return &image.NRGBA64{Pix: c.pix, Stride: stride, Rect: bounds}
	case opaque:
		return &image.RGBA{Pix: c.pix, Stride: stride, Rect: bounds}
	}
	return &image.NRGBA{Pix: c.pix, Stride: stride, Rect: bounds}
}

func canvasOf(img image.Image) canvas {
	size, depth := img.Bounds().Size(), 1
	switch img := img.(type) {
	case *image.NRGBA:
		return canvas{img.Pix, size, 1}
	case *image.NRGBA64:
		return canvas{img.Pix, size, 2}
	case *image.Paletted: // drawing would lose the colour of what is transparent
		c := newCanvas(size, 1)
		for i, index := range img.Pix {
			p := color.NRGBAModel.Convert(img.Palette[index]).(color.NRGBA)
			copy(c.pix[4*i:], []byte{p.R, p.G, p.B, p.A})
		}
		return c
	case *image.Gray16, *image.RGBA64:
		depth = 2
	}
	c := newCanvas(size, depth)
	draw.Draw(c.image(true), image.Rectangle{Max: size}, img, img.Bounds().Min, draw.Src)
	return c
}

func (c canvas) dropAlpha() {
	for i := 3 * c.depth; i < len(c.pix); i += 4 * c.depth {
		c.pix[i], c.pix[i+c.depth-1] = 0xff, 0xff
	}
}

func (c canvas) resized(size image.Point, opaque bool) canvas {
	to := newCanvas(size, c.depth)
	draw.BiLinear.Scale(to.image(opaque), image.Rectangle{Max: size}, c.image(opaque), image.Rectangle{Max: c.size}, draw.Src, nil)
	return to
}

// extract takes the first channels of a canvas's pixels, or for one channel their luma (ITU-R 601).
func extract[T uint8 | uint16](out []T, pix []byte, channels, depth int, sample func([]byte) T) {
	for ; len(out) > 0; out, pix = out[channels:], pix[4*depth:] {
		if channels == 1 {
			r, g, b := uint64(sample(pix)), uint64(sample(pix[depth:])), uint64(sample(pix[2*depth:]))
			out[0] = T((19595*r + 38470*g + 7471*b + 1<<15) >> 16)
			continue
		}
		for i := range channels {
			out[i] = sample(pix[i*depth:])
		}
	}
}
