// Package diagram lays out and draws a directed graph of boxes, from the top down.
// It knows nothing of what the boxes stand for. Tapes and graph.Functions are both
// drawn with it. It is meant for a few hundred at most: fold a larger graph first.
package diagram

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/gonabla/gonabla/viz/internal/chart"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// A Graph is boxes and the arrows between them.
type Graph struct {
	Title string
	Nodes []Node
	Edges []Edge
	// Legend explains the fills. Only the Title and the Fill of its nodes are used.
	Legend []Node
}

// A Node is a box with two lines: the Title and the Subtitle, over the Facts.
type Node struct {
	Title, Subtitle string
	// Facts are columns in the text form, and may be empty.
	Facts []string
	// Fill must be light, since the text on it is dark in every theme. Nil is grey.
	Fill color.Color
	// Round sets a node apart, as one of another kind.
	Round bool
}

// An Edge joins two Nodes by their indices. From must be less than To.
type Edge struct{ From, To int }

const (
	boxHeight   = 34
	padding     = 10
	margin      = 8
	header      = 46
	swatch      = 11
	titleSize   = 12
	smallSize   = 10.5
	longestText = 60
)

var (
	dark  = color.NRGBA{0x1f, 0x23, 0x28, 255}
	muted = color.NRGBA{0x42, 0x4a, 0x53, 255}
	grey  = color.NRGBA{0xe6, 0xe8, 0xeb, 255}
)

func style(size vg.Length, c color.Color) text.Style {
	face := font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
	return text.Style{Color: c, Font: face, YAlign: text.YCenter, Handler: plot.DefaultTextHandler}
}

// clipped makes a user's text fit for one short line. It keeps both ends.
func clipped(s string) string {
	runes := []rune(shade.Printable(s))
	if len(runes) > longestText {
		runes = slices.Concat(runes[:longestText/2], []rune("…"), runes[len(runes)-longestText/2:])
	}
	return string(runes)
}

// A label is a node's text as it is drawn, with the widths of its parts.
type label struct {
	title, subtitle, facts string
	indent, top, bottom    vg.Length
}

func labelOf(n Node) label {
	var facts []string
	for _, fact := range n.Facts {
		if fact != "" {
			facts = append(facts, clipped(fact))
		}
	}
	l := label{title: clipped(n.Title), subtitle: clipped(n.Subtitle), facts: strings.Join(facts, " · ")}
	l.indent = style(titleSize, dark).Width(l.title) + 7
	l.top, l.bottom = l.indent+style(smallSize, muted).Width(l.subtitle), style(smallSize, muted).Width(l.facts)
	return l
}

// Picture returns the graph drawn on a transparent background.
func (g Graph) Picture() chart.Picture {
	labels, widths := make([]label, len(g.Nodes)), make([]float64, len(g.Nodes))
	for i, n := range g.Nodes {
		labels[i] = labelOf(n)
		widths[i] = math.Ceil(float64(max(labels[i].top, labels[i].bottom))) + 2*padding
	}
	l, title, small := arrange(widths, g.Edges), shade.Printable(g.Title), style(smallSize, shade.Ink)
	keys := []vg.Length{0} // where each key of the legend starts
	for i, key := range g.Legend {
		keys = append(keys, keys[i]+swatch+4+small.Width(key.Title)+padding)
	}
	width := max(vg.Length(l.width), style(titleSize+1, shade.Ink).Width(title), keys[len(keys)-1]) + 2*margin
	height := header + len(l.rows)*(boxHeight+rowGap) - rowGap + margin + 2

	return chart.Picture{Width: int(width) + 1, Height: height, Draw: func(c draw.Canvas) {
		c.FillText(style(titleSize+1, shade.Ink), vg.Point{X: margin, Y: c.Max.Y - 11}, title)
		for i, key := range g.Legend {
			centre := vg.Point{X: margin + keys[i] + swatch/2, Y: c.Max.Y - 29}
			box(c, centre, swatch, swatch, 2, key.Fill)
			c.FillText(small, centre.Add(vg.Point{X: swatch/2 + 4}), key.Title)
		}
		centreOf := func(v *vertex) vg.Point {
			return vg.Point{X: (width-vg.Length(l.width))/2 + vg.Length(v.x), Y: c.Max.Y - vg.Length(header+v.row*(boxHeight+rowGap)+boxHeight/2)}
		}
		l.drawEdges(c, centreOf)
		for i, v := range l.nodes {
			radius := vg.Length(4)
			if g.Nodes[i].Round {
				radius = 14
			}
			box(c, centreOf(v), vg.Length(v.width), boxHeight, radius, g.Nodes[i].Fill)
			labels[i].draw(c, centreOf(v))
		}
	}}
}

func (l label) draw(c draw.Canvas, centre vg.Point) {
	if l.facts != "" {
		c.FillText(style(smallSize, muted), centre.Sub(vg.Point{X: l.bottom / 2, Y: 7}), l.facts)
		centre.Y += 7
	}
	c.FillText(style(titleSize, dark), centre.Sub(vg.Point{X: l.top / 2}), l.title)
	c.FillText(style(smallSize, muted), centre.Add(vg.Point{X: l.indent - l.top/2, Y: -0.3}), l.subtitle)
}

func box(c draw.Canvas, centre vg.Point, width, height, radius vg.Length, fill color.Color) {
	var path vg.Path
	dx, dy := width/2-radius, height/2-radius
	path.Move(centre.Add(vg.Point{X: width / 2, Y: dy}))
	for i, corner := range []vg.Point{{X: dx, Y: dy}, {X: -dx, Y: dy}, {X: -dx, Y: -dy}, {X: dx, Y: -dy}} {
		path.Arc(centre.Add(corner), radius, float64(i)*math.Pi/2, math.Pi/2)
	}
	path.Close()
	c.SetColor(cmp.Or[color.Color](fill, grey))
	c.Fill(path)
}

// drawEdges draws all the lines as one path, and all the arrowheads as another.
func (l *layout) drawEdges(c draw.Canvas, centreOf func(*vertex) vg.Point) {
	const head = 5
	var lines, heads vg.Path
	for _, to := range slices.Concat(l.rows...) {
		top := centreOf(to).Add(vg.Point{Y: boxHeight / 2})
		if to.passing {
			lines.Move(top)
			lines.Line(top.Sub(vg.Point{Y: boxHeight}))
		}
		for _, from := range to.above {
			// Each end slides along its box towards the other, so most edges are short and upright.
			start, end := centreOf(from).Sub(vg.Point{Y: boxHeight / 2}), top
			start.X = from.port(start.X, end.X)
			end.X = to.port(end.X, start.X)
			if !to.passing {
				heads.Move(end)
				end.Y += head
				heads.Line(end.Add(vg.Point{X: 3}))
				heads.Line(end.Sub(vg.Point{X: 3}))
				heads.Close()
			}
			middle := (start.Y + end.Y) / 2
			lines.Move(start)
			lines.CubeTo(vg.Point{X: start.X, Y: middle}, vg.Point{X: end.X, Y: middle}, end)
		}
	}
	c.SetColor(shade.Ink)
	c.SetLineWidth(1.1)
	c.Stroke(lines)
	c.Fill(heads)
}

// port returns the point of a vertex's side that is nearest to x, clear of its corners.
func (v *vertex) port(centre, x vg.Length) vg.Length {
	reach := vg.Length(max(v.width/2-16, 0))
	return min(max(x, centre-reach), centre+reach)
}

// String returns the graph as a table, with a numbered row for each node.
func (g Graph) String() string {
	inputs := make([][]string, len(g.Nodes))
	for _, e := range g.Edges {
		if name := fmt.Sprint("#", e.From+1); !slices.Contains(inputs[e.To], name) {
			inputs[e.To] = append(inputs[e.To], name)
		}
	}
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', tabwriter.DiscardEmptyColumns)
	for i, n := range g.Nodes {
		cells := append([]string{fmt.Sprint("#", i+1), n.Title, "", n.Subtitle}, n.Facts...)
		if inputs[i] != nil {
			cells[2] = "← " + strings.Join(inputs[i], " ")
		}
		for j, cell := range cells {
			cells[j] = clipped(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\v"))
	}
	_ = w.Flush() // a Builder cannot fail
	out := shade.Printable(g.Title)
	for line := range strings.Lines(table.String()) {
		out += "\n" + strings.TrimRight(line, " \n")
	}
	return out
}
