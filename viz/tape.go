package viz

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/gradients"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/tapegraph"
	"github.com/gonabla/gonabla/viz/internal/diagram"
	"github.com/gonabla/gonabla/viz/internal/shade"
	"github.com/gonabla/gonabla/viz/internal/summary"
)

// A tape is drawn op by op if it has at most mostOps, and mostBoxes with its inputs.
const (
	mostOps   = 32
	mostBoxes = 56
)

func tapeBundle(tape *gradients.Tape) display.Bundle {
	d := tapeDiagram(tapegraph.Of(tape))
	if len(d.Nodes) == 0 {
		return display.Bundle{display.Text: "Tape: empty. It records the ops that depend on a variable or a watched tensor."}
	}
	bundle := pictureBundle(d.Picture(), d.String())
	publishTape(d.Title, []byte(bundle[display.SVG]))
	return bundle
}

// A tapeView is a tape without its reads of variables, whose uses lead to the variable itself.
type tapeView struct {
	ops    []tapegraph.Node
	values []tapegraph.Value
	// A gradient is judged against the greatest finite one of its kind. The loss's own is
	// always 1, so for results that is the greatest among the layers': ops that take a variable.
	largestOfVariable, largestOfResult float64
	// measured tells whether any gradient has a size.
	measured bool
}

func viewOf(g *tapegraph.Graph) *tapeView {
	t, variables := &tapeView{values: g.Values}, map[int]int{}
	for _, n := range g.Nodes {
		if n.Label == "ReadVariable" {
			variables[n.Outputs[0]] = n.Inputs[0]
			continue
		}
		for i, input := range n.Inputs {
			if variable, read := variables[input]; read {
				n.Inputs[i] = variable
			}
		}
		if n.Label != n.Op.Name() { // a function with its own rule: its results come first among its inputs
			n.Inputs = slices.DeleteFunc(n.Inputs, func(input int) bool { return g.Values[input].Constant })
		}
		t.ops = append(t.ops, n)
	}
	var ofVariables, ofLayers, ofAll []float64
	for _, v := range g.Values {
		if v.Measured {
			if t.measured, ofAll = true, append(ofAll, v.Norm); v.Variable {
				ofVariables = append(ofVariables, v.Norm)
			}
		}
	}
	for _, op := range t.ops {
		if slices.ContainsFunc(op.Inputs, func(input int) bool { return g.Values[input].Variable }) {
			ofLayers = append(ofLayers, g.Values[op.Outputs[0]].Norm)
		}
	}
	if len(ofLayers) == 0 {
		ofLayers = ofAll
	}
	_, t.largestOfVariable = shade.Extent(ofVariables)
	_, t.largestOfResult = shade.Extent(ofLayers)
	return t
}

func tapeDiagram(g *tapegraph.Graph) diagram.Graph {
	t := viewOf(g)
	title := "Tape of " + counted(len(t.ops), "op")
	d, fits := t.opByOp()
	if !fits {
		groups, how := t.fold()
		d, title = t.folded(groups), title+", folded "+how
	}
	if !t.measured {
		d.Title = title + ". For the gradients' sizes, make it with gradients.KeepSizes()."
		return d
	}
	d.Title = title + ", coloured by gradient size"
	for _, size := range []float64{1e-8, 1e-6, 1e-4, 1e-2, 1} {
		d.Legend = append(d.Legend, diagram.Node{Title: fmt.Sprintf("%.0e", size), Fill: gradientFill(size)})
	}
	d.Legend[len(d.Legend)-1].Title = "1"
	d.Legend = append(d.Legend, diagram.Node{Title: "over 100, or NaN", Fill: gradientFill(math.NaN())}, diagram.Node{Title: "none"})
	return d
}

// opByOp returns a box for each op and each input but the constant scalars, if those are few enough.
func (t *tapeView) opByOp() (d diagram.Graph, fits bool) {
	if len(t.ops) > mostOps {
		return d, false
	}
	boxes := map[int]int{} // by value
	for _, op := range t.ops {
		var sources []int
		for _, input := range op.Inputs {
			v := t.values[input]
			if v.Constant && len(v.Shape) == 0 {
				continue
			}
			if _, drawn := boxes[input]; !drawn {
				boxes[input], d.Nodes = len(d.Nodes), append(d.Nodes, t.leaf(v))
			}
			sources = append(sources, boxes[input])
		}
		for _, source := range sources {
			d.Edges = append(d.Edges, diagram.Edge{From: source, To: len(d.Nodes)})
		}
		for _, output := range op.Outputs {
			boxes[output] = len(d.Nodes)
		}
		d.Nodes = append(d.Nodes, t.box(op.Label, t.values[op.Outputs[0]], lineOf(op)))
	}
	return d, len(d.Nodes) <= mostBoxes
}

func (t *tapeView) leaf(v tapegraph.Value) diagram.Node {
	kind := "watched"
	if v.Variable {
		kind = "variable"
	} else if v.Constant {
		kind = "constant"
	}
	n := t.box(cmp.Or(v.Name, kind), v)
	n.Round = true
	return n
}

// folded returns a box for each group, which shows the group's last result.
func (t *tapeView) folded(groups []opGroup) (d diagram.Graph) {
	boxes, joined := map[int]int{}, map[diagram.Edge]bool{}
	for i, group := range groups {
		var labels []string
		shown, spoiled := group.ops[len(group.ops)-1], false
		for _, op := range group.ops {
			for _, input := range op.Inputs {
				v := t.values[input]
				from, made := boxes[input]
				if e := (diagram.Edge{From: from, To: i}); made && from != i && !joined[e] {
					d.Edges, joined[e] = append(d.Edges, e), true
				}
				spoiled = spoiled || !shade.Finite(v.Norm) && (!made || from == i)
			}
			for _, output := range op.Outputs {
				boxes[output] = i
			}
			if op.Op.Def().View == nil && !slices.Contains(labels, op.Label) {
				labels = append(labels, op.Label)
			}
		}
		if len(labels) > 4 {
			labels = append(labels[:3], "…", labels[len(labels)-1])
		}
		contents := strings.TrimSuffix(counted(len(group.ops), "op")+": "+strings.Join(labels, ", "), ": ")
		result := t.values[shown.Outputs[0]]
		n := t.box(group.name, result, lineOf(shown), contents)
		if spoiled && shade.Finite(result.Norm) {
			n.Facts[0], n.Fill = "grad not finite within", gradientFill(math.NaN())
		}
		d.Nodes = append(d.Nodes, n)
	}
	return d
}

func (t *tapeView) box(title string, v tapegraph.Value, facts ...string) diagram.Node {
	n := diagram.Node{Title: title, Subtitle: v.String(), Facts: append([]string{""}, facts...)}
	if !v.Measured {
		return n
	}
	n.Facts[0], n.Fill = fmt.Sprintf("grad %.2g", v.Norm), gradientFill(v.Norm)
	largest := t.largestOfResult
	if v.Variable {
		largest = t.largestOfVariable
	}
	if mark, _ := judge(v.Norm, largest); mark != "" && v.Norm != 0 && shade.Finite(v.Norm) {
		n.Facts[0] += " " + mark
	}
	return n
}

// gradientFill runs from amber at 1e-8, through nearly white at 1e-4, to blue at 1.
func gradientFill(size float64) color.Color {
	hue, strength := shade.Red, 0.9
	if size <= explodingAbove {
		hue, strength = shade.Blue, min(max(math.Log10(size)/4+1, -1), 1)
		if strength < 0 {
			hue, strength = shade.Amber, -strength
		}
	}
	tint := func(channel uint8) uint8 { return uint8(255 - float64(255-channel)*(0.1+0.45*strength)) }
	return color.NRGBA{tint(hue.R), tint(hue.G), tint(hue.B), 255}
}

func lineOf(op tapegraph.Node) string {
	op.Position.File = filepath.Base(op.Position.File)
	return op.Position.String()
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return summary.Commas(n) + " " + noun
}
