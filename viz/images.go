package viz

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"math"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

const mostImages = 256

// Images draws a grid of the first 256 pictures in x, which has shape [n, height,
// width] or [n, height, width, channels], with 1, 3 or 4 channels. One picture
// needs no first axis. Uint8 values run from 0 to 255. Others run from 0 to 1 if
// they fit, and otherwise from the least to the greatest, unless [ValueRange] is given.
func Images(x *tensor.Tensor, options ...Option) *Figure {
	s := configure("Images", options, frameOptions+"Labels Columns ValueRange")
	all, height, width, channels := imageShape(x)
	if x.Size() == 0 {
		return s.figure(chart.Chart{Bare: true}, defaultWidth, 100)
	}
	n := min(all, mostImages)
	var values []float64
	summary.Quietly(func() { values = read("Images", x.Reshape(all, height, width, channels).Slice(0, 0, n)) })
	stats := summary.Of(values)
	low, high := stats.Min, stats.Max
	switch {
	case s.low < s.high:
		low, high = s.low, s.high
	case x.DType() == tensor.Uint8:
		low, high = 0, 255
	case low >= 0 && high <= 1:
		low, high = 0, 1
	}

	c := chart.Chart{Bare: true, Note: oddColors(stats)}
	if n < all {
		c.Note = chart.Join(c.Note, fmt.Sprintf("the first %d of %s", n, summary.Commas(all)))
	}
	frame := image.Pt(2*chart.Margin, 2*chart.Margin)
	if s.title != "" {
		frame.Y += chart.TitleHeight
	}
	if c.Note != "" {
		frame.Y += chart.NoteHeight
	}
	m := s.mosaic(n, height, width, frame)
	c.X, c.Y = chart.Axis{Max: m.width}, chart.Axis{Max: m.height, Reversed: true}
	captions := chart.Layer{Kind: chart.Texts, Color: shade.Ink, Width: m.across}
	w, h, size := m.zoom*float64(width), m.zoom*float64(height), height*width*channels
	for i := range n {
		left, top := float64(i%m.columns)*m.across+math.Floor((m.across-imageGap-w)/2), float64(i/m.columns)*m.down
		layer := picture(values[i*size:][:size], height, width, int(1/m.zoom), low, high)
		layer.X, layer.Y = []float64{left, left + w}, []float64{top, top + h}
		c.Layers = append(c.Layers, layer)
		if i < len(s.labels) {
			captions.X, captions.Y = append(captions.X, left+w/2), append(captions.Y, top+h+captionHeight/2)
			captions.Texts = append(captions.Texts, s.labels[i])
		}
	}
	c.Layers = append(c.Layers, captions)
	return s.figure(c, int(m.width)+frame.X, int(m.height)+frame.Y)
}

// A mosaic is the layout of a grid of pictures, in pixels.
type mosaic struct {
	columns int
	zoom    float64
	// across and down are the distances from one picture to the next.
	across, down  float64
	width, height float64
}

const imageGap, captionHeight = 6, 16

// mosaic fits n pictures and their captions to the figure's size, less its frame, if it has one.
func (s *settings) mosaic(n, height, width int, frame image.Point) mosaic {
	caption, below := 0, float64(imageGap)
	for _, label := range s.labels {
		caption, below = max(caption, min(len([]rune(label)), 30)*11/2), imageGap+captionHeight
	}
	room := cmp.Or(s.width, 800) - frame.X + imageGap
	square := int(math.Ceil(math.Sqrt(float64(n))))
	m := mosaic{columns: min(n, cmp.Or(s.columns, max(min(max(8, square), room/(caption+imageGap)), 1)))}
	rows := float64((n + m.columns - 1) / m.columns)
	widest, tallest := float64(room/m.columns-imageGap), 480.0
	m.zoom = max(84, 320/float64(n)) / float64(min(width, height))
	if s.height > 0 {
		m.zoom, tallest = math.Inf(1), float64(s.height-frame.Y+imageGap)/rows-below
	}
	if m.zoom = min(m.zoom, max(widest, 2)/float64(width), max(tallest, 2)/float64(height)); m.zoom > 1 {
		m.zoom = math.Floor(m.zoom)
	}
	m.across = math.Ceil(max(m.zoom*float64(width), min(float64(caption), widest))) + imageGap
	m.down = math.Ceil(m.zoom*float64(height)) + below
	m.width = max(float64(m.columns)*m.across-imageGap, float64(cmp.Or(s.width, 240)-frame.X))
	m.height = max(rows*m.down-imageGap, float64(s.height-frame.Y))
	return m
}

func imageShape(x *tensor.Tensor) (n, height, width, channels int) {
	raw.Need("Images", x)
	shape := x.Shape()
	coloured := len(shape) > 2 && (x.Dim(-1) == 1 || x.Dim(-1) == 3 || x.Dim(-1) == 4)
	switch {
	case len(shape) == 2:
		return 1, shape[0], shape[1], 1
	case len(shape) == 3 && coloured && shape[1] != shape[2]: // [n 3 3] is n small squares
		return 1, shape[0], shape[1], shape[2]
	case len(shape) == 3:
		return shape[0], shape[1], shape[2], 1
	case len(shape) != 4 || !coloured:
		raw.Failf("Images", "needs shape [n height width], or [n height width channels] with 1, 3 or 4 channels, not %v; use Reshape or Permute", shape)
	}
	return shape[0], shape[1], shape[2], shape[3]
}

// picture returns one image as a layer, with every step-th pixel each way.
func picture(values []float64, height, width, step int, low, high float64) chart.Layer {
	channels := len(values) / (height * width)
	step = max(step, 1)
	img := image.NewNRGBA(image.Rect(0, 0, (width-1)/step+1, (height-1)/step+1))
	layer := chart.Layer{Kind: chart.Raster, Image: img}
	for row := 0; row < height; row += step {
		for column := 0; column < width; column += step {
			pixel := values[(row*width+column)*channels:][:channels]
			level := func(i int) uint8 {
				return uint8(min(max(shade.Fraction(pixel[i%channels], low, high), 0), 1)*255 + 0.5)
			}
			c := color.NRGBA{level(0), level(1), level(2), 255}
			if channels == 4 {
				c.A = level(3)
			}
			for _, v := range pixel {
				if math.IsNaN(v) {
					c = shade.NaN
				} else if math.IsInf(v, 0) {
					c = shade.Inf
				}
			}
			img.SetNRGBA(column/step, row/step, c)
		}
	}
	layer.Levels = textLevels(img)
	return layer
}

// textLevels returns how densely text draws each pixel. That is its brightness, unless a
// channel spreads over twice as far: equally bright colours would make one flat block.
func textLevels(img *image.NRGBA) []float64 {
	var brightness []float64
	var channels [3][]float64
	for row := range img.Rect.Dy() {
		for column := range img.Rect.Dx() {
			c := img.NRGBAAt(column, row)
			brightness = append(brightness, float64(color.GrayModel.Convert(c).(color.Gray).Y)/255)
			r, g, b, _ := c.RGBA()
			for i, v := range [...]uint32{r, g, b} {
				channels[i] = append(channels[i], float64(v>>8)/255)
			}
		}
	}
	low, high := shade.Extent(brightness)
	levels, widest := brightness, 2*(high-low)
	for _, channel := range channels {
		if low, high := shade.Extent(channel); high-low > widest {
			levels, widest = channel, high-low
		}
	}
	return levels
}
