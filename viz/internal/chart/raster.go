package chart

import (
	"image"
	"math"
	"slices"

	xdraw "golang.org/x/image/draw"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/gonabla/gonabla/viz/internal/shade"
)

func colorBarWidth(scale shade.Scale) vg.Length {
	width := vg.Length(62)
	for _, tick := range colorTicks(scale) {
		width = max(width, 26+style(smallText, shade.Ink, text.XLeft).Width(tick.Label))
	}
	return width
}

func colorTicks(scale shade.Scale) []plot.Tick {
	return span{low: scale.Low, high: scale.High, tight: true}.settle(Axis{}, 0).ticks(4, 0)
}

func (p painter) raster(c draw.Canvas, layer *Layer) {
	corners := layer.positions(p.x, p.y)
	topLeft, bottomRight := corners[0], corners[1]
	size := layer.Image.Bounds().Size()
	for _, x := range visible(topLeft.x, bottomRight.x, size.X) {
		for _, y := range visible(1-topLeft.y, 1-bottomRight.y, size.Y) {
			area := vg.Rectangle{Min: place(c, point{x.start, 1 - y.stop}), Max: place(c, point{x.stop, 1 - y.start})}
			p.image(c, area, layer.Image, image.Rect(x.first, y.first, x.end, y.end))
		}
	}
	if layer.Scale != nil && !p.Bare {
		p.colorBar(c, *layer.Scale)
	}
}

// A strip is the pixels from first up to end, which lie between two positions.
type strip struct {
	first, end  int
	start, stop float64
}

// visible returns which of n pixels, laid from one position to another, are on the chart.
// A pixel that the chart's edge cuts is a strip of its own, so that the others keep their size.
func visible(from, to float64, n int) (strips []strip) {
	pixel := (to - from) / float64(n)
	if !(pixel > 0) {
		return nil
	}
	const slack = 1e-6 // of a pixel, for rounding
	count := func(t float64) float64 { return min(max((t-from)/pixel, 0), float64(n)) }
	low, high := count(0), count(1)
	edges := []float64{math.Floor(low + slack), math.Ceil(low - slack), math.Floor(high + slack), math.Ceil(high - slack)}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	for i := 1; i < len(edges); i++ {
		strips = append(strips, strip{int(edges[i-1]), int(edges[i]), max(from+edges[i-1]*pixel, 0), min(from+edges[i]*pixel, 1)})
	}
	return strips
}

// image draws part of an image with sharp pixels. Only SVG can be asked for
// that, so for the other formats it is first enlarged.
func (p painter) image(c draw.Canvas, area vg.Rectangle, img image.Image, part image.Rectangle) {
	size := part.Size()
	if _, sharp := p.surface.(*svgCanvas); !sharp {
		size = image.Pt(max(int(area.Size().X*2), 1), max(int(area.Size().Y*2), 1))
	}
	if size != img.Bounds().Size() || part != img.Bounds() {
		scaled := image.NewRGBA(image.Rectangle{Max: size})
		xdraw.NearestNeighbor.Scale(scaled, scaled.Rect, img, part, xdraw.Src, nil)
		img = scaled
	}
	c.DrawImage(area, img)
}

// colorBar explains a scale, to the right of the canvas.
func (p painter) colorBar(c draw.Canvas, scale shade.Scale) {
	const steps = 64
	values := shade.Scale{Low: scale.High, High: scale.Low}.Ramp(steps)
	bar := scale.Image(values, steps, 1)
	area := vg.Rectangle{Min: vg.Point{X: c.Max.X + 10, Y: c.Min.Y}, Max: vg.Point{X: c.Max.X + 20, Y: c.Max.Y}}
	p.image(c, area, bar, bar.Rect)
	for _, tick := range colorTicks(scale) {
		c.FillText(style(smallText, shade.Ink, text.XLeft), vg.Point{X: area.Max.X + 4, Y: c.Y(tick.Value)}, tick.Label)
	}
}

// Contours returns the lines along which a grid of values crosses the levels, as
// pairs of points between gaps. Row i of the grid is at ys[i], and column j at xs[j].
func Contours(values, xs, ys, levels []float64) (x, y []float64) {
	corners := [5][2]int{{0, 0}, {0, 1}, {1, 1}, {1, 0}, {0, 0}}
	for _, level := range levels {
		for i := range len(ys) - 1 {
			for j := range len(xs) - 1 {
				var crossings []point
				for k := range 4 {
					i0, j0, i1, j1 := i+corners[k][0], j+corners[k][1], i+corners[k+1][0], j+corners[k+1][1]
					a, b := values[i0*len(xs)+j0], values[i1*len(xs)+j1]
					if shade.Finite(a) && shade.Finite(b) && (a < level) != (b < level) {
						t := shade.Fraction(level, a, b)
						crossings = append(crossings, point{xs[j0] + t*(xs[j1]-xs[j0]), ys[i0] + t*(ys[i1]-ys[i0])})
					}
				}
				for ; len(crossings) >= 2; crossings = crossings[2:] {
					x = append(x, crossings[0].x, crossings[1].x, math.NaN())
					y = append(y, crossings[0].y, crossings[1].y, math.NaN())
				}
			}
		}
	}
	return x, y
}
