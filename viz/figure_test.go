package viz

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

var nan, inf = math.NaN(), math.Inf(1)

func vector(values ...float64) *tensor.Tensor { return tensor.Of(values) }

func TestAwkwardDataGivesAPicture(t *testing.T) {
	const most = math.MaxFloat64
	for name, x := range map[string]*tensor.Tensor{
		"empty": tensor.Zeros(0), "one": vector(3), "zeros": vector(0, 0, 0), "constant": vector(7.5, 7.5),
		"NaN": vector(nan, nan), "mixed": vector(1, nan, inf, -inf, -2), "huge": vector(-most, most, 0),
		"greatest": vector(most, most), "tiny": vector(5e-324, 1e-323), "close": vector(1e15, 1e15+0.125),
		"whole": vector(1e300, 1e300), "bool": tensor.Of([]bool{true, false}),
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "mixed" {
				t.Skip("one kind of data is enough for a short run")
			}
			for _, f := range []*Figure{
				Line(x, x), Line(nil, x, LogY(), LogX()), Line(x, x, XRange(0, 1), YRange(0, 1)), Scatter(x, x, LogX()),
				Bar(x, x), Bar(nil, x, LogY()), Hist(x), Hist(x, Bins(3), LogY()), Heatmap(x), Heatmap(x, XRange(5, 9)),
				Box(nil, x), Box(x, x, LogY()), Band(x, x.Flip(), x), Bar(nil, tensor.Stack(1, x, x), Stacked()), Pairs(x),
				Images(x.Unsqueeze(0)), GradientFlow([]*tensor.Tensor{x}, []*tensor.Tensor{x}),
			} {
				needSoundSVG(t, string(f.sheet.Picture().SVG()))
				for line := range strings.Lines(f.String()) {
					if len([]rune(line)) > 81 {
						t.Errorf("too wide for a terminal: %s", line)
					}
				}
			}
			if bundle := Grid([]*Figure{Line(x, x), Hist(x), Heatmap(x)}, Size(400, 200)).bundle(); bundle[display.PNG] == "" {
				t.Error("no PNG")
			}
		})
	}
}

func TestWhatIsLeftOutIsSaid(t *testing.T) {
	needAll(t, Line(nil, vector(1, nan, inf, -1, 2), LogY()).String(), "1 NaN, 1 Inf, 1 ≤ 0 not drawn")
	needAll(t, Hist(vector(1, nan, nan)).String(), "2 NaN not drawn")
	needAll(t, Scatter(nil, tensor.Zeros(0)).String(), "no data")
	needAll(t, Heatmap(vector(1, nan)).String(), "1 NaN in magenta")
	needAll(t, Images(tensor.Zeros(300, 2, 2)).String(), "the first 256 of 300")
}

func TestFiguresAreDisplayedOnce(t *testing.T) {
	p := newPage(t)
	titled := func(title string) *Figure { return Line(nil, vector(1, 2), Title(title), Size(200, 100)) }
	Show(titled("shown"))
	kept := titled("left").Add(titled("added"))
	Grid([]*Figure{titled("in a grid")})
	display.Render(titled("final"))
	display.EndCell()
	display.EndCell()
	kept.Add(titled("added later"))
	display.EndCell()
	var titles []string
	for _, text := range p.texts() {
		title, _, _ := strings.Cut(text, "\n")
		titles = append(titles, title)
	}
	if want := []string{"shown", "left", "in a grid", "left"}; !slices.Equal(titles, want) {
		t.Errorf("displayed %q, want %q", titles, want)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text = "<script>&\"\x1b[2J\x00\xff"
	x := vector(1, 2)
	for _, value := range []any{
		Line(x, x, Title(text), XLabel(text), YLabel(text), Label(text)), Bar(nil, x, Labels(text, text)),
		Images(tensor.Ones(2, 2), Labels(text)), map[string]*tensor.Tensor{text: x}, tensor.Of([]string{text}),
		NewProgressBar(1, Title(text)),
	} {
		bundle := display.Render(value)
		needSoundSVG(t, bundle[display.SVG])
		if strings.Contains(bundle[display.HTML], "<script") || strings.Contains(bundle[display.Text], "\x1b") {
			t.Errorf("a %T passes markup on: %q", value, bundle)
		}
	}
}

func TestSave(t *testing.T) {
	folder := t.TempDir()
	f := Grid([]*Figure{Line(nil, vector(1, 3, 2), Title("μ ÷ σ → 語")), Heatmap(tensor.Eye(3)), Images(tensor.Ones(2, 2))})
	for name, magic := range map[string]string{"a.svg": "<svg", "a.PNG": "\x89PNG", "a.pdf": "%PDF"} {
		if err := f.Save(filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
		if data, _ := os.ReadFile(filepath.Join(folder, name)); !strings.HasPrefix(string(data), magic) {
			t.Errorf("%s begins %.10q", name, data)
		}
	}
	err := f.Save("mem://figure.svg")
	if data, _ := vfs.ReadFile("mem://figure.svg"); err != nil || !strings.HasPrefix(string(data), "<svg") {
		t.Errorf("saving to a URI gave %.10q, %v", data, err)
	}
	for name, want := range map[string]string{"a.gif": ".svg, .png or .pdf", "missing/a.svg": "missing"} {
		if err := f.Save(filepath.Join(folder, name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("saving %s gave %v", name, err)
		}
	}
}

func TestMisuseIsRefused(t *testing.T) {
	x := vector(1, 2, 3)
	needRefusal(t, "x has shape [2] and y has shape [3]", func() { Line(vector(1, 2), x) })
	needRefusal(t, "nil", func() { Scatter(x, nil) })
	needRefusal(t, "Bins does not apply", func() { Line(x, x, Bins(3)) })
	needRefusal(t, "log axis cannot start at 0", func() { Line(x, x, LogX(), XRange(0, 1)) })
	needRefusal(t, "finite and rising", func() { Derivative((*tensor.Tensor).Sin, 1, nan) })
	needRefusal(t, "a value for each", func() { Derivative(func(x *tensor.Tensor) *tensor.Tensor { return x.Sum() }, 0, 1) })
	needRefusal(t, "one number", func() { Field((*tensor.Tensor).Sin, 0, 1) })
	needRefusal(t, "not [2 3 8 8]", func() { Images(tensor.Zeros(2, 3, 8, 8)) })
	needRefusal(t, "cannot plot string", func() { Hist(tensor.Of([]string{"a"})) })
	needRefusal(t, "0 gradients for 1 parameters", func() { GradientFlow([]*tensor.Tensor{x}, nil) })
	needRefusal(t, "grid", func() { Grid([]*Figure{Hist(x), Hist(x)}).Add(Hist(x)) })
}

func TestDerivativeDrawsTrueValuesUnseenByATape(t *testing.T) {
	w := tensor.Variable(tensor.Full(2.0))
	tape := gradients.NewTape()
	defer tape.Close()
	var inside *tensor.Tensor
	layers := Derivative(func(x *tensor.Tensor) *tensor.Tensor {
		inside = x.Sin().Mul(w)
		return inside
	}, -3, 3, Order(2)).sheet.Charts[0].Layers
	for order, layer := range layers {
		for i, x := range layer.X {
			if want := 2 * math.Sin(x+float64(order)*math.Pi/2); math.Abs(layer.Y[i]-want) > 1e-5 {
				t.Fatalf("%s(%v) = %v, want %v", layer.Label, x, layer.Y[i], want)
			}
		}
	}
	if len(layers) != 3 || tape.Gradient(inside, w)[0] != nil {
		t.Errorf("got %d layers, or the tape recorded them", len(layers))
	}
}

func TestFieldOfABowl(t *testing.T) {
	layers := Field(func(p *tensor.Tensor) *tensor.Tensor { return p.Square().Sum() }, -1, 1).sheet.Charts[0].Layers
	contour, arrows := layers[4], layers[len(layers)-1]
	for i := range contour.X {
		if math.Abs(math.Hypot(contour.X[i], contour.Y[i])-math.Hypot(contour.X[0], contour.Y[0])) > 1e-3 {
			t.Fatalf("the contour is no circle at (%v, %v)", contour.X[i], contour.Y[i])
		}
	}
	for i := 0; i < len(arrows.X); i += 2 {
		if math.Hypot(arrows.X[i+1], arrows.Y[i+1]) < math.Hypot(arrows.X[i], arrows.Y[i])-1e-9 {
			t.Fatalf("the arrow at (%v, %v) points downhill", arrows.X[i], arrows.Y[i])
		}
	}
}

func TestHistCounts(t *testing.T) {
	if bars := Hist(tensor.Of([]int{2, 2, 5})).sheet.Charts[0].Layers[0]; !slices.Equal(bars.Y, []float64{2, 0, 0, 1}) || bars.X[0] != 2 {
		t.Errorf("integers give bars %v at %v", bars.Y, bars.X)
	}
	if bars := Hist(vector(0, 0.4, 0.5, 1), Bins(2)).sheet.Charts[0].Layers[0]; !slices.Equal(bars.Y, []float64{2, 2}) {
		t.Errorf("two bins count %v", bars.Y)
	}
}

func TestLargeHeatmapKeepsOutliers(t *testing.T) {
	values := make([]float32, 700*700)
	values[351*700+3], values[5] = -9, float32(nan)
	pooled, _, _ := pool(tensor.Of(values).Reshape(700, 700), 700, 700, 0)
	if !slices.Contains(pooled, -9) || !math.IsNaN(pooled[2]) {
		t.Error("an outlier was lost")
	}
	values = slices.Repeat([]float32{100}, len(values))
	values[351*700+3] = 0
	if levels := Heatmap(tensor.Of(values).Reshape(700, 700)).sheet.Charts[0].Layers[0].Levels; !slices.Contains(levels, 0) {
		t.Error("a zero among large values was lost")
	}
}

func TestGradientFlowMarks(t *testing.T) {
	grads := []*tensor.Tensor{vector(3, -3), vector(1e-30, 0), vector(2e-5, 2e-5), vector(1e3, 1e3), vector(nan, 1), vector(0, 0), nil}
	lines := strings.Split(GradientFlow(slices.Repeat(grads[:1], len(grads)), grads).String(), "\n")[1:]
	for i, want := range []string{" 3", "7.1e-31 vanishing", "2e-05 vanishing", "1e+03 exploding", "NaN exploding", "absent (all zeros)", "absent"} {
		if !strings.HasSuffix(lines[i], want) {
			t.Errorf("%q does not end with %q", lines[i], want)
		}
	}
}

func TestGonumPlotsDisplay(t *testing.T) {
	p := plot.New()
	p.Title.Text = "plain gonum"
	svg := display.Render(p)[display.SVG]
	needSoundSVG(t, svg)
	needAll(t, svg, "plain gonum")
}

func TestScatterColorsByClass(t *testing.T) {
	x, y := tensor.Arange(4), tensor.Arange(4).Mul(10)
	for want, options := range map[string][]Option{
		"0[1 3][10 30] 2[0 2][0 20] ":        {ColorBy(tensor.Of([]int{2, 0, 2, 0}))},
		"a[1 3][10 30] c[0 2][0 20] ":        {ColorBy(tensor.Of([]int{2, 0, 2, 0})), Labels("a", "b", "c")},
		"cat[3][30] dog[0 1 2][0 10 20] ":    {ColorBy(tensor.Of([]string{"dog", "dog", "dog", "cat"}))},
		"false[0 1][0 10] true[2 3][20 30] ": {ColorBy(x.Greater(1))},
	} {
		got := ""
		for _, layer := range Scatter(x, y, options...).sheet.Charts[0].Layers {
			got += fmt.Sprintf("%s%v%v ", layer.Label, layer.X, layer.Y)
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := Scatter(x, y, ColorBy(tensor.Of([]int{2, 2, 2, 2}))).sheet.Charts[0].Layers[0].Color; got != shade.Series(2) {
		t.Errorf("class 2 alone has the colour %v", got)
	}
	needRefusal(t, "a class for each point", func() { Scatter(x, y, ColorBy(tensor.Arange(3))) })
	needRefusal(t, "the class 1 has no name", func() { Scatter(x, y, ColorBy(x), Labels("a")) })
	needRefusal(t, "not float32", func() { ColorBy(tensor.Ones(4)) })
}

func TestHeatmapWithAnExtentHasRowZeroAtTheBottom(t *testing.T) {
	c := Heatmap(tensor.Arange(6).Reshape(3, 2), Extent(-1, 1, 10, 20)).sheet.Charts[0]
	layer := c.Layers[0]
	if got := fmt.Sprintf("%v %v %v %.1f", c.Y.Reversed, layer.X, layer.Y, layer.Levels); got != "false [-1 1] [20 10] [0.8 1.0 0.4 0.6 0.0 0.2]" {
		t.Error(got)
	}
}

func TestTextTellsColorsApart(t *testing.T) {
	for name, test := range map[string]struct {
		pixels [][]float32
		shades string
	}{
		"equally bright": {[][]float32{{0.23, 0.51, 0.84}, {0.85, 0.51, 0.06}, {0.13, 0.63, 0.42}}, "▓ ▒"},
		"bright and dim": {[][]float32{{1, 1, 0}, {0, 0, 0.9}, {0.5, 0.5, 0.5}}, "█ ▒"},
		"grey":           {[][]float32{{0.25, 0.25, 0.25}, {0.5, 0.5, 0.5}, {1, 1, 1}}, "░▒█"},
	} {
		text := Images(tensor.Of(test.pixels).Reshape(1, 1, 3, 3)).String()
		row := []rune(strings.TrimSpace(strings.Split(strings.TrimSpace(text), "\n")[0]))
		if got := string(slices.Compact(row)); got != test.shades {
			t.Errorf("%s: the shades are %q, want %q\n%s", name, got, test.shades, text)
		}
	}
}
