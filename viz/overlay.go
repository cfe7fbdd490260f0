package viz

import (
	"cmp"
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/viz/internal/chart"
)

// Add draws other over f, on the same axes, and returns f. Titles, labels and
// ranges are f's, or other's where f has none. Bars stand beside f's, and histograms share their bins.
func (f *Figure) Add(other *Figure) *Figure {
	under, over := f.content("Add"), other.content("Add")
	if len(under.Charts) != 1 || len(over.Charts) != 1 || under.Charts[0].Plot != nil || over.Charts[0].Plot != nil {
		raw.Failf("Add", "a grid has no single pair of axes; add to its figures before calling Grid")
	}
	other.take()
	c, added := under.Charts[0], over.Charts[0]
	c.Title, c.Note = cmp.Or(c.Title, added.Title), chart.Join(c.Note, added.Note)
	added.X.Whole, added.Y.Whole = false, false
	added.Layers = slices.Clone(added.Layers)
	shareCategories(c.X.Names, added.X.Names, added.Layers, func(l *chart.Layer) *[]float64 { return &l.Places })
	c.X.Names = shareCategories(c.X.Names, added.X.Names, added.Layers, func(l *chart.Layer) *[]float64 { return &l.X })
	c.Y.Names = shareCategories(c.Y.Names, added.Y.Names, added.Layers, func(l *chart.Layer) *[]float64 { return &l.Y })
	c.X, c.Y = mergeAxes(c.X, added.X), mergeAxes(c.Y, added.Y)
	c.Layers = slices.Concat(c.Layers, added.Layers)
	layOutAgain(&c, func(l chart.Layer) bool { return l.Places != nil }, regroupedBars)
	layOutAgain(&c, func(l chart.Layer) bool { return l.Samples != nil }, sharedBins)
	nameColumns(&c)
	f.mu.Lock()
	f.sheet.Charts = []chart.Chart{c}
	f.mu.Unlock()
	f.showLater()
	return f
}

// shareCategories renumbers the categories on one axis of some layers to agree with names, and returns those with any that were new.
func shareCategories(names, own []string, layers []chart.Layer, positions func(*chart.Layer) *[]float64) []string {
	if names == nil || own == nil || slices.ContainsFunc(layers, func(l chart.Layer) bool { return l.Kind == chart.Raster }) {
		return names
	}
	all := categoryData(slices.Concat(names, own))
	if len(all.axis.Names) < len(names) || !slices.Equal(all.axis.Names[:len(names)], names) { // Labels may repeat
		return names
	}
	for k := range layers {
		moved := slices.Clone(*positions(&layers[k]))
		for i, v := range moved {
			if place := math.Round(v); place >= 0 && place < float64(len(own)) {
				moved[i] += all.columns[0][len(names)+int(place)] - place
			}
		}
		*positions(&layers[k]) = moved
	}
	return all.axis.Names
}

// nameColumns moves the names of tables' columns from an axis to the legend, if the layers show several.
func nameColumns(c *chart.Chart) {
	columns := distinct(lists.Map(c.Layers, func(l chart.Layer) string { return l.Column }))
	if columns = slices.DeleteFunc(columns, func(name string) bool { return name == "" }); len(columns) < 2 {
		return
	}
	for k, layer := range c.Layers {
		values := &c.Y
		if layer.Samples != nil {
			values = &c.X
		}
		if c.Layers[k].Label = cmp.Or(layer.Label, layer.Column); values.Label == layer.Column {
			values.Label = ""
		}
	}
}

// layOutAgain replaces the layers of one sort, if there are several, with what arrange makes of a chart of those alone.
func layOutAgain(c *chart.Chart, isOfSort func(chart.Layer) bool, arrange func(chart.Chart) []chart.Layer) {
	alone := chart.Chart{X: c.X, Layers: slices.DeleteFunc(slices.Clone(c.Layers), func(l chart.Layer) bool { return !isOfSort(l) })}
	if len(alone.Layers) < 2 {
		return
	}
	arranged := arrange(alone)
	for k, layer := range c.Layers {
		if isOfSort(layer) {
			c.Layers[k], arranged = arranged[0], arranged[1:]
		}
	}
}

func regroupedBars(c chart.Chart) []chart.Layer {
	for k, layer := range c.Layers {
		c.Layers[k].X = layer.Places
	}
	width := sideBySide(&c)
	for k := range c.Layers {
		c.Layers[k].Width = width
	}
	return c.Layers
}

func sharedBins(c chart.Chart) []chart.Layer {
	s := settings{x: c.X}
	for k, layer := range c.Layers {
		c.Layers[k].Y, s.bins = layer.Samples, cmp.Or(s.bins, layer.Bins)
	}
	return s.histogram(chart.Chart{Layers: c.Layers}).Layers
}
