package viz

import (
	"cmp"
	"fmt"
	"image/color"
	"math"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

// The root mean squares beyond which a gradient is marked.
const (
	explodingAbove = 1e2
	// vanishingShare is of the largest gradient, or of 1 if that is more.
	vanishingShare = 1e-4
	// If even the largest is below settledBelow, the model is at a stationary point.
	// Its gradients are then what rounding leaves, and their ratios mean nothing.
	settledBelow = 1e-5
)

// The marks. The dashboard's style sheet has a class for each.
const (
	absent    = "absent"
	vanishing = "vanishing"
	exploding = "exploding"
)

// GradientFlow draws the root mean square of each parameter's gradient, on a log
// axis, in the parameters' order. It marks a gradient as absent if it is nil or all
// zeros, as exploding if it is above 100 or not finite, and as vanishing if it is
// below 1e-4 and 10,000 times smaller than the largest. None is vanishing if all are
// below 1e-5, as they are in a model that has converged. A frozen parameter that has no gradient is left out.
func GradientFlow(params, grads []*tensor.Tensor, options ...Option) *Figure {
	s := configure("GradientFlow", options, frameOptions)
	if len(params) != len(grads) {
		raw.Failf("GradientFlow", "there are %d gradients for %d parameters", len(grads), len(params))
	}
	raw.Need("GradientFlow", params...)
	sizes := make([]float64, len(params))
	for i, grad := range grads {
		if grad == nil {
			continue
		}
		if !grad.Shape().Equal(params[i].Shape()) {
			raw.Failf("GradientFlow", "gradient %d has shape %v, but its parameter has shape %v", i, grad.Shape(), params[i].Shape())
		}
		sizes[i] = summary.Measure(grad).RMS()
	}

	c := chart.Chart{Title: "Gradient flow", X: chart.Axis{Label: "gradient size (root mean square)", Log: true}, Y: chart.Axis{Reversed: true}}
	least, largest := math.Inf(1), 0.0
	for _, size := range sizes {
		if size > 0 && shade.Finite(size) {
			least, largest = min(least, size), max(largest, size)
		}
	}
	if largest > 0 { // with room on the right for the marks
		c.X.Min = max(least/10, math.SmallestNonzeroFloat64)
		c.X.Max = min(largest*math.Pow(largest/c.X.Min, 0.3), math.MaxFloat64)
	}
	if largest > 0 && largest < settledBelow {
		c.Note = "all gradients are small: the model has converged, or is stuck"
	}
	for i, size := range sizes {
		if size == 0 && params[i].IsVariable() && !params[i].Trainable() {
			continue
		}
		row := float64(len(c.Y.Names))
		mark, colour := judge(size, largest)
		text := fmt.Sprintf("%.2g %s", size, mark)
		if grads[i] == nil {
			text = mark
		} else if size == 0 {
			text = mark + " (all zeros)"
		}
		c.Y.Names = append(c.Y.Names, paramName(params[i], i))
		c.Layers = append(c.Layers, chart.Layer{Kind: chart.Rows, Color: colour, Width: 0.72, X: []float64{size}, Y: []float64{row}, Texts: []string{text}})
	}
	return s.figure(c, defaultWidth, min(90+20*max(len(c.Y.Names), 2), 4000))
}

// judge returns the mark and the colour of a gradient's size.
func judge(size, largest float64) (mark string, colour color.Color) {
	switch {
	case size == 0:
		return absent, shade.Ink
	case !(size <= explodingAbove):
		return exploding, shade.Red
	case largest >= settledBelow && size < vanishingShare*min(largest, 1):
		return vanishing, shade.Amber
	}
	return "", shade.Blue
}

func paramName(param *tensor.Tensor, i int) string {
	return cmp.Or(param.Name(), fmt.Sprint("param ", i))
}
