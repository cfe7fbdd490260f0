// Package pixels converts between image files and channels-last tensors.
package pixels

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"slices"

	"golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	"golang.org/x/image/tiff"

	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// MaxPixels is the area of the largest image.
const MaxPixels = 1 << 28

// A Form is what an image is converted to. A zero field keeps what the file has.
type Form struct {
	Height, Width int
	// Channels is 1, 3 or 4.
	Channels int
	// Narrow reduces samples of 16 bits to 8.
	Narrow bool
	// Indices gives a palette's indices in place of its colours.
	Indices bool
}

// Read returns a file's image, upright, as Uint8 or Uint16 [height, width, channels]. The content gives the format.
func Read(s *stream.Stream, form Form) (*tensor.Tensor, error) {
	img, orientation, err := decode(s)
	if err != nil {
		return nil, err
	}
	channels, filter := cmp.Or(form.Channels, channelsOf(img)), draw.Interpolator(draw.BiLinear)
	if form.Indices {
		if p, ok := img.(*image.Paletted); ok {
			img = &image.Gray{Pix: p.Pix, Stride: p.Stride, Rect: p.Rect}
		}
		if channels, filter = 1, draw.NearestNeighbor; channelsOf(img) != 1 {
			return nil, status.Errorf(status.InvalidArgument, "", "the image has colours and no palette, so dataio.PaletteIndices has no indices to give")
		}
	}
	c := canvasOf(img).upright(orientation)
	if channels < 4 {
		c.dropAlpha()
	}
	if size := image.Pt(form.Width, form.Height); form.Width > 0 && size != c.size {
		c = c.resized(size, channels < 4, filter)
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
func decode(s *stream.Stream) (img image.Image, orientation int, err error) {
	head, _ := s.Peek(HeadLength)
	c := find(codecs, head)
	if other := find(unread, head); other != nil {
		return nil, 0, status.Errorf(status.Unimplemented, "", "images in the %s format cannot be read; convert it to PNG or JPEG", other.name)
	} else if c == nil {
		return nil, 0, stream.Corrupt("not a PNG, JPEG, WebP, GIF, BMP, TIFF, PGM or PPM file: it begins with %q", head[:min(len(head), 12)])
	}
	file, err := s.ReadAll()
	if err != nil {
		return nil, 0, err
	}
	config, err := c.config(bytes.NewReader(file))
	if err == nil {
		err = c.checkSize(config, len(file), s.Limit)
	}
	if err != nil {
		return nil, 0, c.explain(err, "its header")
	}
	if img, err = c.decode(file); err != nil {
		return nil, 0, c.explain(err, "its pixels")
	}
	return img, int(tagOf(file, c.exif, "Orientation")), nil
}

// explain tells a variant of the format that no decoder here knows from a damaged file.
func (c *codec) explain(err error, part string) error {
	_, isJPEG := errors.AsType[jpeg.UnsupportedError](err)
	if _, isTIFF := errors.AsType[tiff.UnsupportedError](err); isJPEG || isTIFF || errors.Is(err, bmp.ErrUnsupported) {
		return status.Errorf(status.Unimplemented, "", "this kind of %s file cannot be read (%w); convert it to PNG", c.name, err)
	}
	return stream.Truncated(err, part)
}

func (c *codec) checkSize(config image.Config, size int, limit int64) error {
	what := fmt.Sprintf("an image %d wide and %d high", config.Width, config.Height)
	area := min(config.Width, MaxPixels+1) * min(config.Height, MaxPixels+1)
	switch {
	case c.pixelsPerByte > 0 && area > size*c.pixelsPerByte:
		return stream.Corrupt("the header declares %s, which is more than the file can hold", what)
	case area > MaxPixels:
		return status.Errorf(status.ResourceExhausted, "", "%s is over the limit of %d pixels", what, MaxPixels)
	case config.Width <= 0 || config.Height <= 0:
		return stream.Corrupt("the header declares %s", what)
	}
	return stream.CheckLimit(what, 4*int64(area), limit, true)
}

func channelsOf(img image.Image) int {
	switch img := img.(type) {
	case *image.Gray, *image.Gray16:
		return 1
	case *image.NRGBA, *image.NRGBA64:
		return 4
	case *image.Paletted:
		if slices.ContainsFunc(img.Pix, func(index byte) bool { return int(index) >= len(img.Palette) }) || img.Opaque() {
			break
		}
		return 4
	case interface{ Opaque() bool }:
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
		c, colours := newCanvas(size, 1), [256][4]byte{}
		for index, colour := range img.Palette[:min(len(img.Palette), len(colours))] {
			p := color.NRGBAModel.Convert(colour).(color.NRGBA)
			colours[index] = [4]byte{p.R, p.G, p.B, p.A}
		}
		for i, index := range img.Pix {
			copy(c.pix[4*i:], colours[index][:])
		}
		return c
	case *image.Gray16, *image.RGBA64:
		depth = 2
	}
	c := newCanvas(size, depth)
	draw.Draw(c.image(channelsOf(img) < 4), image.Rectangle{Max: size}, img, img.Bounds().Min, draw.Src)
	return c
}

func (c canvas) dropAlpha() {
	for i := 3 * c.depth; i < len(c.pix); i += 4 * c.depth {
		c.pix[i], c.pix[i+c.depth-1] = 0xff, 0xff
	}
}

// upright undoes an EXIF orientation. Those from 5 to 8 swap the axes.
func (c canvas) upright(orientation int) canvas {
	if orientation < 2 || orientation > 8 {
		return c
	}
	to, pixel := newCanvas(c.size, c.depth), 4*c.depth
	// across and down are the steps in the stored image for a step in the upright one.
	start, across, down := 0, pixel, pixel*c.size.X
	if slices.Contains([]int{2, 3, 7, 8}, orientation) {
		start, across = across*(c.size.X-1), -across
	}
	if slices.Contains([]int{3, 4, 6, 7}, orientation) {
		start, down = start+down*(c.size.Y-1), -down
	}
	if orientation >= 5 {
		to.size, across, down = image.Pt(c.size.Y, c.size.X), down, across
	}
	for y := range to.size.Y {
		for x := range to.size.X {
			copy(to.pix[(y*to.size.X+x)*pixel:][:pixel], c.pix[start+y*down+x*across:])
		}
	}
	return to
}

func (c canvas) resized(size image.Point, opaque bool, filter draw.Interpolator) canvas {
	to := newCanvas(size, c.depth)
	filter.Scale(to.image(opaque), image.Rectangle{Max: size}, c.image(opaque), image.Rectangle{Max: c.size}, draw.Src, nil)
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
