package viz

import (
	"fmt"
	"image/color"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/plot"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/dataio"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/chart"
)

func sales() *dataio.Table {
	return dataio.NewTable([]string{"day", "shop", "a", "b"},
		tensor.Of([]string{"2024-01-01", "2024-03-01", "2024-06-01"}), tensor.Of([]string{"west", "east", "west"}), vector(1, 2, 3), vector(10, -20, 30))
}

func svgOf(f *Figure) string { return string(f.sheet.Picture().SVG()) }

// needLayers checks the labels and the points of a figure's first chart.
func needLayers(t *testing.T, f *Figure, want string) chart.Chart {
	t.Helper()
	var layers []string
	for _, l := range f.sheet.Charts[0].Layers {
		layers = append(layers, strings.TrimSuffix(fmt.Sprintf("%s%.3g%.3g%.3g", l.Label, l.X, l.Y, l.Base), "[]"))
	}
	if got := strings.Join(layers, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	return f.sheet.Charts[0]
}

func TestSlicesAndTablesArePlotted(t *testing.T) {
	table := sales()
	needLayers(t, Line([]int{1, 2}, [][]float32{{3, 5}, {4, 6}}), "[1 2][3 4] [1 2][5 6]")
	if c := needLayers(t, Line(table.Select("a"), table.Select("a", "b")), "a[1 2 3][1 2 3] b[1 2 3][10 -20 30]"); c.X.Label != "a" {
		t.Errorf("the axis is named %q", c.X.Label)
	}
	needLayers(t, Line(nil, table.Column("a"), ColorBy(table.Select("shop"))), "east[1][2] west[0 2][1 3]")
	needLayers(t, Hist([]int{1, 2, 2}, ColorBy([]bool{true, true, false})), "false[1 2][0 1] true[1 2][1 1]")
	needRefusal(t, `not the string "a"`, func() { Hist("a") })
	needRefusal(t, "cannot plot a map", func() { Line(nil, map[int]int{}) })
	needRefusal(t, `"day" holds date`, func() { Line(nil, table) })
}

func TestTimeAxes(t *testing.T) {
	table := sales()
	for _, days := range []any{table.Column("day"), table.Select("day"), table.Times("day")} {
		needAll(t, svgOf(Line(days, table.Column("a"))), ">Jan 2024<", ">Feb<", ">Jun<")
	}
	start := time.Date(2019, 12, 31, 22, 0, 0, 0, time.FixedZone("", 5*3600+1800))
	for span, want := range map[time.Duration][]string{
		0: {">Jan 1 00:00<"}, 50 * time.Millisecond: {">22:00:00.000<", ">00.050<"}, time.Minute: {">22:00:30<"},
		6 * time.Hour: {">Dec 31 22:00<", ">23:00<", ">Jan 1 00:00<"}, 20 * 24 * time.Hour: {">Jan 4 2020<", ">Jan 8<"}, 60 * 8760 * time.Hour: {">2020<", ">2070<"},
	} {
		needAll(t, svgOf(Scatter([]time.Time{start, start.Add(span), {}}, vector(1, 2, 3))), append(want, "1 NaN not drawn")...)
	}
}

func TestCategoriesAgreeBetweenAddedFigures(t *testing.T) {
	f := Bar([]string{"oak", "ash"}, []int{1, 2}).Add(Scatter([]string{"elm", "oak", ""}, []int{3, 4, 5}))
	if c := needLayers(t, f, "[0 1][1 2] [2 0 NaN][3 4 5]"); !slices.Equal(c.X.Names, []string{"oak", "ash", "elm"}) {
		t.Errorf("the categories are %q", c.X.Names)
	}
}

func TestGroupedAndStackedBars(t *testing.T) {
	table := sales()
	needLayers(t, Bar(nil, table.Select("a", "b")), "a[-0.2 0.8 1.8][1 2 3] b[0.2 1.2 2.2][10 -20 30]")
	needLayers(t, Bar(nil, table.Select("a", "b"), Stacked()), "a[0 1 2][1 2 3][0 0 0] b[0 1 2][11 -20 33][1 0 3]")
	needLayers(t, Bar(table.Column("shop"), table.Column("a"), ColorBy([]int{0, 0, 1}), Stacked()), "0[0 1][1 2][0 0] 1[0][4][1]")
	needRefusal(t, "GroupBy", func() { Bar(table.Column("shop"), table.Column("a")) })
}

func TestAddedBarsStandSideBySide(t *testing.T) {
	f := Bar([]string{"oak", "ash"}, []int{1, 2}).Add(Line(nil, []int{7})).Add(Bar([]string{"ash", "oak"}, []int{3, 4}))
	needLayers(t, f, "[-0.2 0.8][1 2] [0][7] [1.2 0.2][3 4]")
	needLayers(t, f.Add(Bar([]string{"elm"}, []int{5})), "[-0.267 0.733][1 2] [0][7] [1 0][3 4] [2.27][5]")
}

func TestAnAddedStackStaysOneBar(t *testing.T) {
	table := sales().Head(1)
	needLayers(t, Bar(nil, table.Select("a", "b"), Stacked()).Add(Bar(nil, []int{5})), "a[-0.2][1][0] b[-0.2][11][1] [0.2][5]")
}

func TestAddedColumnsAreNamedInTheLegend(t *testing.T) {
	table := sales().Head(1)
	if c := needLayers(t, Line(nil, table.Select("a")).Add(Line(nil, table.Select("b"))), "a[0][1] b[0][10]"); c.Y.Label != "" {
		t.Errorf("the axis of both is called %q", c.Y.Label)
	}
	if c := needLayers(t, Line(nil, table.Select("a")).Add(Scatter(nil, table.Select("a"))), "[0][1] [0][1]"); c.Y.Label != "a" {
		t.Errorf("the axis of one column is called %q", c.Y.Label)
	}
}

func TestAddedHistogramsShareTheirBins(t *testing.T) {
	needLayers(t, Hist([]float64{0, 1}, Bins(2)).Add(Hist([]float64{3, 4, 4})), "[1 3][2 0] [1 3][0 3]")
}

func TestALogAxisSaysWhatItHides(t *testing.T) {
	f := Box(nil, []float64{0, 0, 2, 10, 11, 12, 20, 21, 22}, LogY())
	if needAll(t, f.String(), "2 ≤ 0 not drawn"); slices.Min(finite(f.sheet.Charts[0].Layers[1].Y)) != 2 {
		t.Errorf("the whiskers are %v", f.sheet.Charts[0].Layers[1].Y)
	}
	needAll(t, Bar(nil, []int{0, 2}, LogY()).String(), "1 ≤ 0 not drawn")
}

func TestNoTwoSeriesShareAColour(t *testing.T) {
	colors := Line(nil, tensor.Ones(2, mostSeries)).sheet.Charts[0].Colors()
	if !lists.AllDiffer(colors, func(c color.Color) color.Color { return c }) {
		t.Errorf("the colours are %v", colors)
	}
}

func TestKeysNameAHeatmapsRows(t *testing.T) {
	pivot := Heatmap(sales().Pivot("a", "shop", dataio.Sum("b"))).sheet.Charts[0]
	grouped := Heatmap(sales().GroupBy("shop", "a").Sum().SortDescending("b")).sheet.Charts[0]
	if got := fmt.Sprintf("%q", [][]string{pivot.Y.Names, pivot.X.Names, grouped.Y.Names, grouped.X.Names}); got != `[["1" "2" "3"] ["east" "west"] ["west, 3" "west, 1" "east, 2"] ["b"]]` {
		t.Errorf("the labels are %s", got)
	}
}

func TestBoxHasQuartilesWhiskersAndOutliers(t *testing.T) {
	f := Box(slices.Repeat([]string{"a"}, 7), []float64{4, 1, 2, 3, 5, 100, nan})
	c := needLayers(t, f, "[0][4.75][2.25] [-0.34 0.34 0 0 0 0 0 0 0 -0.113 0.113 0 -0.113 0.113 0][3.5 3.5 NaN 1 2.25 NaN 4.75 5 NaN 1 1 NaN 5 5 NaN] [0][100]")
	if needAll(t, f.String(), "1 NaN not drawn"); strings.Count(f.String(), "NaN") != 1 || c.X.Names[0] != "a" {
		t.Errorf("got\n%v", f)
	}
	needAll(t, svgOf(Box(nil, sales().Select("a", "b"))), ">a<", ">b<")
	needRefusal(t, "up to 100 boxes", func() { Box(tensor.Arange(101), tensor.Arange(101)) })
}

func TestABandHasItsLinesColour(t *testing.T) {
	x := vector(1, 2)
	f := Line(x, x).Add(Band(x, x.Sub(1), x.Add(1))).Add(Band(x, x, x)).Add(Line(x, x))
	c := needLayers(t, f, "[1 2][1 2] [1 2][2 3][0 1] [1 2][1 2][1 2] [1 2][1 2]")
	if colors := c.Colors(); colors[0] != colors[1] || colors[2] != colors[3] || colors[0] == colors[2] {
		t.Errorf("the colours are %v", colors)
	}
	needAll(t, f.String(), "░")
	needAll(t, Band(x, vector(nan, 1), x).String(), "1 NaN not drawn")
}

func TestPairs(t *testing.T) {
	f := Pairs(sales(), ColorBy(sales().Column("shop")))
	charts := f.sheet.Charts
	if len(charts) != 4 || charts[0].Layers[0].Kind != chart.Bars || fmt.Sprint(charts[2].Layers[1].X, charts[2].Layers[1].Y) != "[1 3] [10 30]" || charts[2].X.Label != "a" || charts[2].Y.Label != "b" {
		t.Errorf("got\n%v", f)
	}
	needAll(t, svgOf(f), ">east<", ">west<", ">a (count)<")
	needRefusal(t, "up to 8 columns", func() { Pairs(tensor.Ones(2, 9)) })
}

func TestHeatmapLabelsAndDigits(t *testing.T) {
	c := Heatmap([][]float64{{1, 2}, {3, 4}}, RowLabels("r", "s"), ColumnLabels("c", "d")).sheet.Charts[0]
	of := Heatmap(sales().Drop("day")).sheet.Charts[0]
	if got := fmt.Sprint(c.Y.Names, c.X.Names, of.Y.Names, of.X.Names); got != "[r s] [c d] [west east west] [a b]" {
		t.Errorf("the labels are %s", got)
	}
	needRefusal(t, "do not fit shape [2 2]", func() { Heatmap(tensor.Eye(2), RowLabels("a")) })
	for want, values := range map[string][]float64{
		"[0.999 0.995 0.001]": {0.999, 0.995, 0.001}, "[0.999 0.2]": {0.999, 0.2}, "[1 1 0.12]": {1, 0.99999994, 0.123},
		"[1000.01 1000.02]": {1000.011, 1000.022}, "[112 0.5 NaN]": {112.3, 0.5, nan},
	} {
		if got := fmt.Sprint(cellLabels(values)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestATensorFarFromZeroIsNotFlat(t *testing.T) {
	picture := func(x *tensor.Tensor) string {
		_, after, _ := strings.Cut(display.Render(x.Reshape(20, 20))[display.HTML], `alt="heatmap"`)
		first, _, _ := strings.Cut(after, ">")
		return first
	}
	ramp := tensor.Linspace(1000, 1000.5, 400)
	if picture(ramp) == picture(ramp.Flip()) {
		t.Error("the picture is the same upside down")
	}
	needAll(t, display.Render(ramp.Reshape(20, 20))[display.Text], "1000  ░▒▓█ 1000.5")
}

func TestAGonumPlotInAGrid(t *testing.T) {
	p := plot.New()
	p.Title.Text = "<theirs>"
	f := Grid([]any{Hist([]int{1}, Title("ours")), p})
	needAll(t, svgOf(f), ">ours<", "&lt;theirs&gt;")
	needAll(t, f.String(), "plot.Plot <theirs>")
	needRefusal(t, "one is nil or a int", func() { Grid([]any{1}) })
}
