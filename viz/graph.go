package viz

import (
	"encoding/base64"
	"fmt"
	"image/color"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/runtime/graph"
	"github.com/gonabla/gonabla/viz/internal/diagram"
)

// mostGraphNodes is how many nodes of a graph are drawn, or listed.
const mostGraphNodes = 300

var (
	inputFill  = color.NRGBA{0xd5, 0xec, 0xd4, 255}
	opFill     = color.NRGBA{0xdb, 0xe8, 0xfa, 255}
	fusedFill  = color.NRGBA{0xff, 0xe2, 0xb3, 255}
	graphFills = map[string]color.Color{"Input": inputFill, "Constant": nil, "Fused": fusedFill, "FusedMatMul": fusedFill}
)

func graphBundle(g *graph.Graph) display.Bundle {
	return nodesBundle("Graph", g.String(), g.Nodes(), nil)
}

func functionBundle(f *graph.Function) display.Bundle {
	return nodesBundle("Function "+clip(f.Name()), f.String(), f.Nodes(), f.Outputs())
}

func nodesBundle(title, text string, nodes []*graph.Node, results []graph.Output) display.Bundle {
	if len(nodes) > mostGraphNodes {
		lines := strings.SplitN(text, "\n", mostGraphNodes+1)
		lines = lines[:min(len(lines), mostGraphNodes)] // a function's inputs share one
		return display.Bundle{display.Text: fmt.Sprintf("%s\n... %d nodes in all; print it to see them", strings.Join(lines, "\n"), len(nodes))}
	}
	d, boxes := diagram.Graph{Title: title + ", of " + counted(len(nodes), "node")}, map[*graph.Node]int{}
	for i, n := range nodes {
		def := n.Def()
		for _, input := range def.Inputs {
			d.Edges = append(d.Edges, diagram.Edge{From: boxes[input.Node], To: i})
		}
		box := nodeBox(n, def.Op)
		for _, earlier := range def.After {
			d.Edges, box.Facts = append(d.Edges, diagram.Edge{From: boxes[earlier], To: i}), append(box.Facts, "after "+earlier.Name())
		}
		if slices.ContainsFunc(results, func(o graph.Output) bool { return o.Node == n }) {
			box.Facts = append(box.Facts, "result")
		}
		boxes[n], d.Nodes = i, append(d.Nodes, box)
	}
	if len(nodes) > mostBoxes { // as pixels, it would take megabytes
		picture := d.Picture()
		bundle := display.Bundle{display.Text: text, display.SVG: string(picture.SVG())}
		if pdf, err := picture.PDF(); err == nil {
			bundle[display.PDF] = base64.StdEncoding.EncodeToString(pdf)
		}
		return bundle
	}
	return pictureBundle(d.Picture(), text)
}

func nodeBox(n *graph.Node, op string) diagram.Node {
	box := diagram.Node{Title: n.Name(), Fill: opFill, Round: op == "Input" || op == "Constant"}
	if fill, isSpecial := graphFills[op]; isSpecial {
		box.Fill = fill
	}
	if len(n.Outputs()) > 0 {
		box.Subtitle = specText(n.Output(0))
	}
	// A node's line begins "name = Op[attributes](".
	call, _, _ := strings.Cut(strings.TrimPrefix(n.String(), n.Name()+" = "), "(")
	if call = strings.Replace(call, "[dtype="+strings.Split(box.Subtitle, "[")[0]+"]", "", 1); call != op || !strings.HasPrefix(n.Name(), op) {
		box.Facts = []string{call}
	}
	return box
}

// specText returns an output's spec, with its open lengths by name.
func specText(o graph.Output) string {
	if o.Spec().AnyRank {
		return o.Spec().String()
	}
	return fmt.Sprint(o.Spec().DType.String(), o.Lengths())
}
