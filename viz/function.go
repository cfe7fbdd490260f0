package viz

import (
	"cmp"
	"math"
	"slices"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// Derivative draws f and its derivative, or as many as [Order] says. The function
// gets a Float32 vector of points, and must treat each of them on its own.
func Derivative(f func(*tensor.Tensor) *tensor.Tensor, from, to float64, options ...Option) *Figure {
	s := configure("Derivative", options, axisOptions+"LogX LogY Label Order")
	needFunction("Derivative", f, from, to)
	const points = 401
	name := cmp.Or(s.label(0), "f")
	c := chart.Chart{X: chart.Axis{Label: "x"}}
	raw.Unhandled(func() {
		x := tensor.Linspace(from, to, points)
		if s.x.Log && from > 0 {
			x = tensor.Linspace(math.Log(from), math.Log(to), points).Exp()
		}
		for order := range s.order + 1 {
			y := f(x)
			if y == nil || y.Size() != points {
				raw.Failf("Derivative", "the function must give a value for each of its %d points, but gave %s", points, Summary(y))
			}
			c.Layers = append(c.Layers, chart.Layer{Label: derivativeName(name, order), X: x.Float64s(), Y: read("Derivative", y)})
			f = gradients.Grad(f)
		}
	})
	return s.figure(c, defaultWidth, defaultHeight)
}

func derivativeName(name string, order int) string {
	if order == 0 {
		return name
	}
	if len([]rune(name)) > 1 {
		name = "(" + name + ")"
	}
	power := []string{"", "²", "³", "⁴", "⁵", "⁶"}[order-1]
	return "d" + power + name + "/dx" + power
}

func needFunction(op string, f func(*tensor.Tensor) *tensor.Tensor, from, to float64) {
	if f == nil {
		raw.Failf(op, "the function is nil")
	}
	needRange(op, from, to)
}

// Field draws the contours of f over a square, or over [XRange] and [YRange], with
// arrows along its gradient, which point uphill. The function gets one Float32
// point, of shape [2], and returns one number. [Path] adds an optimiser's steps.
func Field(f func(*tensor.Tensor) *tensor.Tensor, from, to float64, options ...Option) *Figure {
	s := configure("Field", options, axisOptions+"Label Path")
	needFunction("Field", f, from, to)
	square := chart.Axis{Min: from, Max: to}
	c := chart.Chart{X: mergeAxes(s.x, square), Y: mergeAxes(s.y, square)}
	value := func(p *tensor.Tensor) *tensor.Tensor {
		y := f(p)
		if y == nil || y.Size() != 1 {
			raw.Failf("Field", "the function must give one number for a point, but gave %s", Summary(y))
		}
		return y
	}
	raw.Unhandled(func() {
		c.Layers, c.Note = contourLayers(value, c.X, c.Y)
		c.Layers = append(c.Layers, arrowLayer(gradients.Grad(value), c.X, c.Y))
	})
	if s.path != nil {
		p := columnsOf("Field", s.path)
		c.Layers = append(c.Layers, chart.Layer{Label: s.label(0), Color: shade.Red, X: p[0], Y: p[1]})
		if n := len(p[0]); n > 0 {
			shown := min(n, 50)
			c.Layers = append(c.Layers, chart.Layer{Kind: chart.Points, Color: shade.Red, Backdrop: true, X: p[0][:shown], Y: p[1][:shown]})
		}
	}
	return s.figure(c, 460, 440)
}

func pointAt(x, y float64) *tensor.Tensor { return tensor.Of([]float32{float32(x), float32(y)}) }

// contourLayers puts the levels at quantiles, so that a narrow valley gets as many lines as its steep sides.
func contourLayers(f func(*tensor.Tensor) *tensor.Tensor, x, y chart.Axis) (layers []chart.Layer, note string) {
	const side, levels = 61, 11
	xs, ys := shade.Scale{Low: x.Min, High: x.Max}.Ramp(side), shade.Scale{Low: y.Min, High: y.Max}.Ramp(side)
	var values []float64
	for _, b := range ys {
		for _, a := range xs {
			values = append(values, read("Field", f(pointAt(a, b)))[0])
		}
	}
	sorted := finite(values)
	slices.Sort(sorted)
	if len(sorted) < len(values) {
		note = "f is not finite in places"
	}
	for i := 0; i < levels && len(sorted) > 0; i++ {
		t := (float64(i) + 0.7) / levels
		layer := chart.Layer{Color: shade.Fade(shade.Blue, 1-0.65*t), Width: 1.2, Backdrop: true}
		layer.X, layer.Y = chart.Contours(values, xs, ys, []float64{sorted[int(math.Pow(t, 1.7)*float64(len(sorted)))]})
		layers = append(layers, layer)
	}
	return layers, note
}

// arrowLayer gives steeper places longer arrows, by a root, so that gentle slopes still show.
func arrowLayer(gradient func(*tensor.Tensor) *tensor.Tensor, x, y chart.Axis) chart.Layer {
	const side = 13
	dx, dy := (x.Max-x.Min)/side, (y.Max-y.Min)/side
	centre := func(i int) (float64, float64) {
		return x.Min + (float64(i%side)+0.5)*dx, y.Min + (float64(i/side)+0.5)*dy
	}
	slopes, sizes := make([][]float64, side*side), make([]float64, side*side)
	for i := range slopes {
		slopes[i] = gradient(pointAt(centre(i))).Float64s()
		sizes[i] = math.Hypot(slopes[i][0], slopes[i][1])
	}
	_, steepest := shade.Extent(sizes)
	layer := chart.Layer{Kind: chart.Arrows, Color: shade.Ink}
	for i, g := range slopes {
		if sizes[i] > 0 && shade.Finite(sizes[i]) {
			a, b := centre(i)
			half := 0.38 * max(math.Cbrt(sizes[i]/steepest), 0.3) / math.Hypot(g[0]/dx, g[1]/dy)
			layer.X, layer.Y = append(layer.X, a-g[0]*half, a+g[0]*half), append(layer.Y, b-g[1]*half, b+g[1]*half)
		}
	}
	return layer
}
