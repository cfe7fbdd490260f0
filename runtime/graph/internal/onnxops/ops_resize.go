package onnxops

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

func defineResizeOps() {
	options := attrs{
		"mode": oneOf{"nearest", "linear", "cubic"}, "nearest_mode": oneOf{"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"},
		"coordinate_transformation_mode": oneOf{
			"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize",
		},
		"keep_aspect_ratio_policy": oneOf{"stretch", "not_larger", "not_smaller"},
		"axes":                     list, "antialias": 0, "exclude_outside": 0, "cubic_coeff_a": -0.75, "extrapolation_value": 0.0,
	}
	define("Resize", 1, 4, resize).with(options).reads(1, 2, 3)
	define("Upsample", 1, 2, resize).with(options).with(attrs{"scales": []float64{}}).reads(1)
}

// A stretch says how one axis is resized.
type stretch struct {
	axis, in, out int
	// The scale is over/under, kept apart so that a whole quotient stays whole.
	over, under float64
	// start and end are the region of interest, as shares of the axis.
	start, end float64
}

func resize(c *call) T {
	x := c.in(0)
	if c.Text("mode") != "nearest" && !x.DType().Is(backend.Floats) {
		unsupported("it interpolates %v", x.DType())
	}
	stretches := c.stretches()
	return inMemoryOrder([]T{x}, func(operands []T, moved func(int) int) T {
		y := widened(operands[0])
		for _, s := range stretches {
			y = c.resizeAxis(y, moved(s.axis), s)
		}
		return narrowed(y, x)
	})
}

// stretches returns those of the axes that change.
func (c *call) stretches() (stretches []stretch) {
	floats := func(i int) []float64 {
		if c.in(i) == nil {
			return nil
		}
		return c.in(i).Float64s()
	}
	region, scales, sizes, axes, shape := floats(1), floats(2), c.lengths(3), c.Ints("axes"), shapeOf(c.in(0))
	if c.has("scales") {
		scales = c.attr("scales").([]float64)
	} else if c.opset < 11 {
		scales = region
	}
	if len(axes) == 0 {
		axes = lists.Span(0, len(shape))
	}
	if len(scales)+len(sizes) != len(axes) || len(scales) > 0 && len(sizes) > 0 {
		failf("there are %d scales and %d sizes, for %d axes", len(scales), len(sizes), len(axes))
	}
	crops, policy := c.Text("coordinate_transformation_mode") == "tf_crop_and_resize", c.Text("keep_aspect_ratio_policy")
	for i, axis := range axes {
		s := stretch{axis: axisIn(axis, len(shape)), end: 1}
		if crops && len(region) > 0 {
			s.start, s.end = region[i], region[len(axes)+i]
		} else if len(scales) > 0 && scales[i] == 1 || len(sizes) > 0 && sizes[i] == shape[s.axis] && policy == "stretch" {
			continue
		}
		if s.in = c.in(0).Dim(axis); len(scales) > 0 {
			s.over, s.under, s.out = scales[i], 1, int(float32(scales[i])*float32(s.in))
		} else {
			s.over, s.under, s.out = float64(sizes[i]), float64(s.in), sizes[i]
		}
		if !(s.over > 0) && s.in > 0 {
			failf("axis %d must be given a positive scale or size that is known", axis)
		}
		stretches = append(stretches, s)
	}
	if len(sizes) > 0 && policy != "stretch" {
		choose := map[string]func([]stretch, func(a, b stretch) int) stretch{"not_larger": slices.MinFunc[[]stretch], "not_smaller": slices.MaxFunc[[]stretch]}
		chosen := choose[policy](stretches, func(a, b stretch) int { return int(a.over*b.under - b.over*a.under) })
		for i := range stretches {
			s := &stretches[i]
			s.over, s.under, s.out = chosen.over, chosen.under, int(math.Round(float64(s.in)*chosen.over/chosen.under))
		}
	}
	return stretches
}

// source returns the position in the input that one in the output comes from.
func (c *call) source(s stretch, position int) float64 {
	x, in := float64(position), float64(s.in)
	out, centre := in*s.over/s.under, (x+0.5)*s.under/s.over
	switch mode := c.Text("coordinate_transformation_mode"); {
	case mode == "asymmetric" || c.opset < 11:
		return x * s.under / s.over
	case mode == "tf_crop_and_resize" && s.out == 1:
		return (s.start + s.end) * (in - 1) / 2
	case mode == "tf_crop_and_resize":
		return s.start*(in-1) + x*(s.end-s.start)*(in-1)/(out-1)
	case s.out == 1 && (mode == "align_corners" || mode == "pytorch_half_pixel"):
		return 0
	case mode == "align_corners":
		return x * (in - 1) / (out - 1)
	case mode == "half_pixel_symmetric":
		return in/2*(1-float64(s.out)/out) + centre - 0.5
	case mode == "tf_half_pixel_for_nn":
		return centre
	}
	return centre - 0.5
}

func (c *call) nearest(s stretch, x float64) int {
	switch mode := c.Text("nearest_mode"); {
	case c.opset < 11 && s.over < s.under || c.opset >= 11 && mode == "ceil":
		x = math.Ceil(x)
	case c.opset < 11 || mode == "floor":
		x = math.Floor(x)
	case mode == "round_prefer_floor":
		x = math.Ceil(x - 0.5)
	default:
		x = math.Floor(x + 0.5)
	}
	return min(max(int(x), 0), s.in-1)
}

func (c *call) resizeAxis(x T, axis int, s stretch) (y T) {
	sources, outside := makeSlice[float64](s.out), makeSlice[bool](s.out)
	for i := range sources {
		sources[i] = c.source(s, i)
		outside[i] = c.Text("coordinate_transformation_mode") == "tf_crop_and_resize" && (sources[i] < 0 || sources[i] > float64(s.in-1))
	}
	if c.Text("mode") == "nearest" {
		places := make([]int, s.out)
		for i, source := range sources {
			places[i] = c.nearest(s, source)
		}
		y = x.Take(axis, beside(x, places))
	} else {
		y = c.interpolate(x, axis, s, sources)
	}
	if slices.Contains(outside, true) {
		return tensor.Where(onAxis(beside(x, outside), axis, x.Rank()), scalar(x, c.Float("extrapolation_value")), y)
	}
	return y
}

// interpolate weighs the neighbours of each source by a filter, which antialiasing widens.
func (c *call) interpolate(x T, axis int, s stretch, sources []float64) (y T) {
	filter, radius, narrowing := func(d float64) float64 { return max(0, 1-d) }, 1.0, 1.0
	if a := c.Float("cubic_coeff_a"); c.Text("mode") == "cubic" {
		filter, radius = func(d float64) float64 { return cubic(d, a) }, 2
	}
	if c.Flag("antialias") {
		narrowing = min(1, s.over/s.under)
	}
	half := int(math.Ceil(radius / narrowing))
	all := makeSlice[float64](2 * half * s.out)
	places, weights := make([]int, len(all)), slices.Collect(slices.Chunk(all, max(1, s.out))) // by tap
	for i, source := range sources {
		total := 0.0
		for tap := range weights {
			place := int(math.Floor(source)) + 1 - half + tap
			if places[tap*s.out+i] = min(max(place, 0), s.in-1); places[tap*s.out+i] == place || !c.Flag("exclude_outside") {
				weights[tap][i] = filter(math.Abs(float64(place)-source) * narrowing)
				total += weights[tap][i]
			}
		}
		for tap := 0; tap < len(weights) && total != 0; tap++ {
			weights[tap][i] /= total
		}
	}
	y = x.Slice(axis, 0, 0)
	for tap, weight := range weights {
		part := x.Take(axis, beside(x, places[tap*s.out:][:s.out])).Mul(onAxis(beside(x, weight).As(x.DType()), axis, x.Rank()))
		if tap > 0 {
			part = y.Add(part)
		}
		y = part
	}
	return y
}

// cubic is Keys's filter at a distance.
func cubic(d, a float64) float64 {
	if d <= 1 {
		return ((a+2)*d-(a+3))*d*d + 1
	}
	return a * (d - 1) * (min(d, 2) - 2) * (d - 2)
}
