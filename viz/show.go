package viz

import (
	"encoding/base64"
	"fmt"
	"image"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/plot"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/gradients/optim"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

func init() { display.Register(renderAndPublish) }

// Show displays a value now, as a cell displays its final expression: a tensor, a
// figure, a run, a tape, a model, a struct, map or slice of tensors, a mat.Matrix, a *plot.Plot or an
// image.Image. Anything else is printed. A compiled program prints the text form.
func Show(v any) {
	if bundle := display.Render(v); len(bundle) > 0 {
		display.Show("", bundle)
	}
}

// Summary returns one line on a tensor: its dtype, shape and device; the range,
// mean and deviation of its finite elements, with a sparkline of how they are
// spread; and whether any are NaN or infinite, or all are zero.
func Summary(x *tensor.Tensor) string {
	if x == nil {
		return "<nil>"
	}
	return summary.Describe(x).String()
}

// render is the package's display.Renderer.
func render(value any) display.Bundle {
	switch v := value.(type) {
	case *tensor.Tensor:
		return unlessNil(v, summary.Tensor)
	case *Figure:
		return unlessNil(v, (*Figure).bundle)
	case *Run:
		return unlessNil(v, func(r *Run) display.Bundle { return r.output.AsValue() })
	case *ProgressBar:
		return unlessNil(v, func(b *ProgressBar) display.Bundle { return b.bar.Output.AsValue() })
	case Control:
		return v.bundle()
	case *gradients.Tape:
		return unlessNil(v, tapeBundle)
	case *graph.Graph:
		return unlessNil(v, graphBundle)
	case *graph.Function:
		return unlessNil(v, functionBundle)
	case *plot.Plot:
		return unlessNil(v, plotBundle)
	case mat.Matrix:
		return matrixBundle(v)
	case image.Image:
		return imageBundle(v)
	case nn.Layer:
	case error, fmt.Stringer:
		return nil
	}
	if opt, ok := value.(*optim.Optimizer); ok {
		return unlessNil(opt, optimizerBundle)
	}
	return summary.Tree(value)
}

func unlessNil[T any](v *T, render func(*T) display.Bundle) display.Bundle {
	if v == nil {
		return display.Bundle{display.Text: "<nil>"}
	}
	return render(v)
}

// pictureBundle has a PNG beside the SVG, for terminals and for notebooks that
// are not yet trusted, where Jupyter shows no SVG. It has a PDF for
// nbconvert's LaTeX, which would otherwise need Inkscape to convert the SVG.
func pictureBundle(picture chart.Picture, text string) display.Bundle {
	preview := picture.Preview()
	return display.Bundle{
		display.Text: text, display.SVG: string(picture.SVG()), display.PNG: shade.Base64(preview),
		display.PDF: base64.StdEncoding.EncodeToString(shade.PDF(preview)),
	}
}

func optimizerBundle(opt *optim.Optimizer) display.Bundle {
	params, count := slices.DeleteFunc(opt.Params(), func(p *tensor.Tensor) bool { return !p.Trainable() }), 0
	for _, param := range params {
		count += param.Size()
	}
	return display.Bundle{display.Text: fmt.Sprintf("Optimizer  %s parameters in %d tensors  rate %.4g", summary.Commas(count), len(params), opt.Rate())}
}

func plotBundle(p *plot.Plot) display.Bundle {
	picture := chart.Picture{Width: defaultWidth, Height: defaultHeight, Draw: p.Draw}
	return pictureBundle(picture, strings.TrimSpace("plot.Plot "+shade.Printable(p.Title.Text)))
}

func imageBundle(img image.Image) display.Bundle {
	switch img.(type) {
	case image.Rectangle, *image.Uniform: // images only by their methods
		return nil
	}
	size := img.Bounds().Size()
	bundle := display.Bundle{display.Text: fmt.Sprintf("%T %d×%d", img, size.X, size.Y)}
	if !img.Bounds().Empty() {
		bundle[display.PNG] = shade.Base64(img)
	}
	return bundle
}
