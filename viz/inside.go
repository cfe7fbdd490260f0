package viz

// These plots show what a model attends to, and what its result depends on. nn.Capture gives their data.

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

const mostHeads, mostTokens = 64, 5000

// Attention draws attention weights, with a row for each query and a column for each key. The weights are
// [queries, keys], or [heads, queries, keys] for a grid of heads, and may have a batch of one before that.
// There is a token for each key, and the queries are the last of those.
func Attention(weights *tensor.Tensor, tokens []string, options ...Option) *Figure {
	const op = "Attention"
	s := configure(op, options, frameOptions+"Columns ValueRange")
	raw.Need(op, weights)
	shape := weights.Shape()
	if rank := len(shape); rank < 2 || rank > 4 || rank == 4 && shape[0] != 1 || weights.Size() == 0 {
		raw.Failf(op, "the weights must be [queries, keys] or [heads, queries, keys], not %v; pick an example with At", shape)
	}
	queries, keys := weights.Dim(-2), weights.Dim(-1)
	heads := weights.Size() / (queries * keys)
	if len(tokens) != keys || queries > keys || heads > mostHeads {
		raw.Failf(op, "weights of shape %v need %d tokens, not %d, no more queries than keys, and at most %d heads", shape, keys, len(tokens), mostHeads)
	}
	names := make([]string, keys)
	for i, token := range tokens {
		names[i] = strings.TrimSpace(chart.Visible(token))
	}
	if s.low == s.high {
		s.high = cmp.Or(max(summary.Measure(weights).Max, 0), 1) // the heads share one scale
	}
	charts := make([]chart.Chart, heads)
	for head := range charts {
		summary.Quietly(func() {
			sheet, _ := Heatmap(weights.Reshape(heads, queries, keys).At(head), ValueRange(s.low, s.high)).take()
			charts[head] = sheet.Charts[0]
		})
		c := &charts[head]
		c.X.Names, c.Y.Names, c.X.Dense, c.Y.Dense = names, names[keys-queries:], true, true
		if heads > 1 {
			c.Title, c.Layers = fmt.Sprint("head ", head), c.Layers[:1] // there is no room for the numbers
		} else if len(c.Layers) > 1 {
			texts := make([]string, weights.Size())
			for i, weight := range read(op, weights) {
				texts[i] = fmt.Sprintf("%.2f", weight)
			}
			c.Layers = append(c.Layers[:1], cellTexts(texts, c.Layers[0].Image)...)
		}
	}
	// The figure grows until each token has its label. The page is what a notebook shows with no scrolling.
	const page, forScale, largest = 900, 60, 4000
	side := func(tokens, least, most int) int {
		return min(max(chart.DenseName*tokens, least), most) + 30 + 6*longest(names)
	}
	if heads == 1 {
		return s.figure(charts[0], side(keys, 380, 2400)+forScale, side(queries, max(380*queries/keys, 30), 2400)+chart.TitleHeight)
	}
	width := side(keys, 100, page) + forScale
	s.columns = min(cmp.Or(s.columns, max(page/width, 1)), heads)
	s.width = cmp.Or(s.width, min(s.columns*width, largest))
	rows := (heads + s.columns - 1) / s.columns
	return newFigure(s.grid(charts, s.columns, min(side(queries, 100*queries/keys, page)+chart.TitleHeight, largest/rows)))
}

// Tokens writes a text with each token coloured by a score, such as an activation's Saliency or Attribution. If any
// is negative, those are blue and the positive ones red. The scores are a vector, which may have a batch of one before it.
func Tokens(tokens []string, scores *tensor.Tensor, options ...Option) *Figure {
	const op = "Tokens"
	s := configure(op, options, frameOptions+"ValueRange")
	if raw.Need(op, scores); scores.Rank() == 0 || scores.Dim(-1) != len(tokens) || scores.Size() != len(tokens) {
		raw.Failf(op, "there are %d tokens, but the scores have shape %v", len(tokens), scores.Shape())
	}
	if len(tokens) > mostTokens {
		raw.Failf(op, "there are %d tokens, over the limit of %d; show a part of the text", len(tokens), mostTokens)
	}
	values := read(op, scores)
	stats := summary.Of(values)
	scale := shade.AboutZero(stats.Min, stats.Max)
	if s.low < s.high {
		scale = shade.Scale{Low: s.low, High: s.high, Diverging: s.low == -s.high}
	} else if stats.Min >= 0 {
		scale.Low, scale.Diverging = 0, false
	}
	c := chart.Chart{Bare: true, Note: oddColors(stats), Layers: []chart.Layer{{
		Kind: chart.Words, X: []float64{0}, Y: []float64{0}, Texts: append([]string{}, tokens...),
		Levels: values, Image: scale.Image(values, 1, len(values)), Scale: &scale,
	}}}
	width, height := chart.WordsSize(tokens, cmp.Or(s.width, 720))
	width = max(width, min(7*len(s.title)+2*chart.Margin, 720))
	if s.title != "" {
		height += chart.TitleHeight
	}
	if c.Note != "" {
		height += chart.NoteHeight
	}
	return s.figure(c, width, min(height, 4000))
}

// Saliency draws images with a map of importance over each: from red to yellow where it is positive, and
// blue where it is negative. The images are [n, height, width, channels], in any range, or one without the first axis.
//
// The maps are [n, rows, columns], of any size, such as an activation's GradCAM. They may instead be the
// gradient by the images, in their shape; each pixel then shows its channel of greatest magnitude, and the
// strongest hundredth are shown alike. Each map has a scale of its own. It takes the options of [Images], apart from ValueRange.
func Saliency(images, maps *tensor.Tensor, options ...Option) *Figure {
	const op = "Saliency"
	configure(op, options, frameOptions+"Labels Columns")
	raw.Need(op, images, maps)
	imageShape, mapShape := images.Shape(), maps.Shape()
	isGradient := mapShape.Equal(imageShape)
	if len(imageShape) == 3 {
		if imageShape = append(tensor.Shape{1}, imageShape...); len(mapShape) == 2 || isGradient {
			mapShape = append(tensor.Shape{1}, mapShape...)
		}
	}
	if len(imageShape) != 4 || imageShape[3] != 1 && imageShape[3] != 3 && imageShape[3] != 4 || images.Size() == 0 || maps.Size() == 0 ||
		!isGradient && (len(mapShape) != 3 || mapShape[0] != imageShape[0]) || !images.DType().Is(backend.Reals) || !maps.DType().Is(backend.Reals) {
		raw.Failf(op, "needs real images of [n, height, width, channels], and maps of [n, rows, columns] or in the images' shape, not %v and %v", images.Shape(), maps.Shape())
	}
	var figure *Figure
	summary.Quietly(func() {
		heat := maps.Reshape(mapShape...).As(tensor.Float32)
		var strongest *tensor.Tensor
		if isGradient {
			heat = heat.Abs().Max(3)
			strongest = heat.Reshape(mapShape[0], -1).Quantile(1, 0.99)
			strongest = tensor.Where(strongest.Equal(0), heat.Max(1, 2), strongest)
		} else {
			strongest = heat.Abs().Max(1, 2)
		}
		heat = heat.DivNoNaN(strongest.Reshape(-1, 1, 1)).Clip(-1, 1).Unsqueeze(3).ResizeBilinear(imageShape[1], imageShape[2])
		picture := overlay(images.Reshape(imageShape...), heat)
		if side := max(imageShape[1], imageShape[2]); imageShape[0] == 1 && side > 160 && side <= 240 { // which Images would not enlarge
			picture = picture.Repeat(1, 2).Repeat(2, 2)
		}
		figure = Images(picture, append(options[:len(options):len(options)], ValueRange(0, 1))...)
	})
	return figure
}

// overlay colours images by values from -1 to 1. Beneath those they are grey, so that no colour of their own misleads.
func overlay(images, heat *tensor.Tensor) *tensor.Tensor {
	grey := images.Slice(3, 0, min(images.Dim(3), 3)).As(tensor.Float32).MeanKeep(3)
	least := grey.MinKeep(1, 2)
	grey = grey.Sub(least).DivNoNaN(grey.MaxKeep(1, 2).Sub(least)).Mul(0.7).Add(0.15)
	strength := heat.Abs()
	colour := tensor.Concat(3, heat.Greater(0).As(tensor.Float32), strength.Mul(2).Sub(1).Clip(0.1, 0.9), heat.Less(0).As(tensor.Float32))
	return grey.Lerp(colour, strength.Mul(1.2).Minimum(0.75))
}
