package viz

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"math"
	"strconv"

	"github.com/gonabla/gonabla/internal/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

const (
	mostImages = 256
	// mostCells is the longest side of a heatmap, in values.
	mostCells = 320
)

// Heatmap colours the elements of a matrix, with row 0 at the top. The scale is
// white at zero if the values have both signs. NaN is magenta and Inf is yellow.
// In a large matrix, each block shows its element of the greatest magnitude.
func Heatmap(x *tensor.Tensor, options ...Option) *Figure {
	s := configure("Heatmap", options, axisOptions+"Labels ValueRange")
	raw.Need("Heatmap", x)
	if x.Rank() != 1 && x.Rank() != 2 {
		failf("Heatmap", "needs a matrix, not shape %v; pick one with At, or use Show or Images", x.Shape())
	}
	c := chart.Chart{X: chart.Axis{Whole: true}, Y: chart.Axis{Whole: true, Reversed: true}}
	if x.Size() == 0 {
		return s.figure(c, defaultWidth, defaultHeight)
	}
	columns := x.Dim(-1)
	rows := x.Size() / columns
	if n := len(s.labels); n > 0 && n != rows && n != columns {
		failf("Heatmap", "%d labels fit neither axis of shape %v", n, x.Shape())
	}
	if len(s.labels) == rows {
		c.Y.Names = s.labels
	}
	if len(s.labels) == columns {
		c.X.Names = s.labels
	}
	values, down, across := pool(x, rows, columns)
	stats := summary.Measure(x)
	scale := shade.Scale{Low: stats.Min, High: stats.Max}
	if s.low < s.high {
		scale = shade.Scale{Low: s.low, High: s.high, Diverging: s.low == -s.high}
	} else if stats.Min < 0 && stats.Max > 0 {
		scale = shade.AboutZero(stats.Min, stats.Max)
	}
	layer := raster(values, down, across, scale)
	layer.X, layer.Y, layer.Scale = []float64{-0.5, float64(columns) - 0.5}, []float64{-0.5, float64(rows) - 0.5}, &scale
	c.Layers, c.Note = []chart.Layer{layer}, oddColors(stats)
	if rows <= 12 && columns <= 12 {
		c.Layers = append(c.Layers, cellTexts(values, layer.Image)...)
	}
	height := min(max(440*rows/columns, 110), 400)
	return s.figure(c, min(max(height*columns/rows+130, 300), 720), height+40)
}

func oddColors(s summary.Stats) string {
	note := ""
	if s.NaN > 0 {
		note = fmt.Sprint(s.NaN, " NaN in magenta")
	}
	if n := s.PosInf + s.NegInf; n > 0 {
		note = chart.Join(note, fmt.Sprint(n, " Inf in yellow"))
	}
	return note
}

// raster returns a layer of coloured values, which has yet to be placed.
func raster(values []float64, rows, columns int, scale shade.Scale) chart.Layer {
	layer := chart.Layer{Kind: chart.Raster, Image: scale.Image(values, rows, columns), Levels: make([]float64, len(values))}
	for i, v := range values {
		if layer.Levels[i] = v; shade.Finite(v) {
			layer.Levels[i] = shade.Fraction(v, scale.Low, scale.High)
		}
	}
	return layer
}

// pool shrinks a matrix to at most mostCells each way. It reads a band of rows at a time.
func pool(x *tensor.Tensor, rows, columns int) (pooled []float64, down, across int) {
	down, across = min(rows, mostCells), min(columns, mostCells)
	pooled = make([]float64, down*across)
	for band := range down {
		summary.Quietly(func() {
			values := read("Heatmap", x.Reshape(rows, columns).Slice(0, band*rows/down, (band+1)*rows/down))
			for i, v := range values {
				if cell := &pooled[band*across+i%columns*across/columns]; math.IsNaN(v) || math.Abs(v) > math.Abs(*cell) {
					*cell = v
				}
			}
		})
	}
	return pooled, down, across
}

// cellTexts writes each value on its cell, in black or white.
func cellTexts(values []float64, img image.Image) []chart.Layer {
	layers := []chart.Layer{{Color: color.Black}, {Color: color.White}}
	for i, v := range values {
		column, row := i%img.Bounds().Dx(), i/img.Bounds().Dx()
		l := &layers[0]
		if color.GrayModel.Convert(img.At(column, row)).(color.Gray).Y < 135 {
			l = &layers[1]
		}
		text := strconv.FormatFloat(v, 'g', 2, 64)
		if size := math.Abs(v); size >= 10 && size < 1e5 {
			text = strconv.FormatFloat(v, 'f', 0, 64)
		}
		l.Kind, l.Width, l.Backdrop = chart.Texts, 50, true
		l.X, l.Y, l.Texts = append(l.X, float64(column)), append(l.Y, float64(row)), append(l.Texts, text)
	}
	return layers
}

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

	// The chart's units are pixels.
	const gap, captionHeight, widest = 6, 16, 760
	columns := min(n, cmp.Or(s.columns, max(8, int(math.Ceil(math.Sqrt(float64(n)))))))
	zoom := min(float64(max(widest/columns-gap, 2))/float64(width), max(84, 320/float64(n))/float64(min(width, height)), 480/float64(height))
	if zoom > 1 {
		zoom = math.Floor(zoom)
	}
	w, h := max(math.Round(float64(width)*zoom), 1), max(math.Round(float64(height)*zoom), 1)
	pitch := h + gap
	if len(s.labels) > 0 {
		pitch += captionHeight
	}
	c := chart.Chart{Bare: true, Note: oddColors(stats)}
	c.X.Max = max(float64(columns)*(w+gap)-gap, 100)
	c.Y = chart.Axis{Max: float64((n+columns-1)/columns)*pitch - gap, Reversed: true}
	captions := chart.Layer{Kind: chart.Texts, Color: shade.Ink, Width: w + gap}
	size := height * width * channels
	for i := range n {
		left, top := float64(i%columns)*(w+gap), float64(i/columns)*pitch
		layer := picture(values[i*size:][:size], height, width, int(1/zoom), low, high)
		layer.X, layer.Y = []float64{left, left + w}, []float64{top, top + h}
		c.Layers = append(c.Layers, layer)
		if i < len(s.labels) {
			captions.X, captions.Y = append(captions.X, left+w/2), append(captions.Y, top+h+captionHeight/2)
			captions.Texts = append(captions.Texts, s.labels[i])
		}
	}
	c.Layers = append(c.Layers, captions)
	if n < all {
		c.Note = chart.Join(c.Note, fmt.Sprintf("the first %d of %s", n, summary.Commas(all)))
	}
	extra := 2 * chart.Margin
	if s.title != "" {
		extra += chart.TitleHeight
	}
	if c.Note != "" {
		extra += chart.NoteHeight
	}
	return s.figure(c, int(c.X.Max)+2*chart.Margin, int(c.Y.Max)+extra)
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
		failf("Images", "needs shape [n height width], or [n height width channels] with 1, 3 or 4 channels, not %v; use Reshape or Permute", shape)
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
			layer.Levels = append(layer.Levels, (float64(c.R)+float64(c.G)+float64(c.B))/(3*255))
		}
	}
	return layer
}
