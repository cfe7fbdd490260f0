package chart

import (
	"image"
	"math"

	xdraw "golang.org/x/image/draw"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/gonabla/gonabla/viz/internal/shade"
)

const colorBarWidth = 62

func (p painter) raster(c draw.Canvas, layer *Layer) {
	corners := layer.positions(p.x, p.y)
	topLeft, bottomRight := corners[0], corners[1]
	size := layer.Image.Bounds().Size()
	left, right, x0, x1 := visible(topLeft.x, bottomRight.x, size.X)
	top, bottom, y0, y1 := visible(1-topLeft.y, 1-bottomRight.y, size.Y)
	if left < right && top < bottom {
		area := vg.Rectangle{Min: place(c, point{x0, 1 - y1}), Max: place(c, point{x1, 1 - y0})}
		p.image(c, area, layer.Image, image.Rect(left, top, right, bottom))
	}
	if layer.Scale != nil && !p.Bare {
		p.colorBar(c, *layer.Scale)
	}
}

// visible returns which of n pixels, laid from one position to another, are on the chart, and where they lie.
func visible(from, to float64, n int) (first, end int, start, stop float64) {
	pixel := (to - from) / float64(n)
	if !(pixel > 0) {
		return 0, 0, 0, 0
	}
	count := func(t float64) int { return int(math.Round(min(max((t-from)/pixel, 0), float64(n)))) }
	first, end = count(0), count(1)
	return first, end, max(from+float64(first)*pixel, 0), min(from+float64(end)*pixel, 1)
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
	r := span{low: scale.Low, high: scale.High, tight: true}.settle(Axis{}, 0)
	for _, tick := range r.ticks(4, 0) {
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
