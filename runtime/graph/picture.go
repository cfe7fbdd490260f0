package graph

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
)

// A picture shows up to mostDrawn nodes as boxes, in rows by their depth. The rest are sizes in pixels.
const (
	mostDrawn           = 300
	boxWidth, boxHeight = 150, 36
	columnStep, rowStep = 162, 60
	labelLength         = 24
)

func init() {
	display.Register(func(value any) display.Bundle {
		if f, ok := value.(*Function); ok && f != nil {
			return bundle(f.String(), f.body.nodes, f.outputs)
		}
		if g, ok := value.(*Graph); ok && g != nil {
			return bundle(g.String(), g.nodes, nil)
		}
		return nil
	})
}

func bundle(text string, nodes []*Node, results []Output) display.Bundle {
	if len(nodes) > mostDrawn {
		lines := strings.SplitN(text, "\n", mostDrawn+1)[:mostDrawn]
		return display.Bundle{display.Text: fmt.Sprintf("%s\n... %d nodes in all; print it to see them", strings.Join(lines, "\n"), len(nodes))}
	}
	return display.Bundle{display.Text: text, "image/svg+xml": picture(nodes, results)}
}

type point struct{ x, y int }

// arrange returns the top middle of each node's box, and the picture's size.
func arrange(nodes []*Node) (places []point, size point) {
	depths, deepest := make([]int, len(nodes)), 0
	for id, n := range nodes {
		for _, source := range n.sources() {
			depths[id] = max(depths[id], depths[source.id]+1)
		}
		deepest = max(deepest, depths[id])
	}
	// Each node then sinks to just above its first user, which keeps weights beside their layers.
	limits := slices.Repeat([]int{deepest + 1}, len(nodes))
	for id, n := range slices.Backward(nodes) {
		if limits[id] <= deepest {
			depths[id] = limits[id] - 1
		}
		for _, source := range n.sources() {
			limits[source.id] = min(limits[source.id], depths[id])
		}
	}
	filled := make([]int, deepest+1)
	for _, depth := range depths {
		places = append(places, point{filled[depth]*columnStep + columnStep/2, depth*rowStep + 4})
		filled[depth]++
	}
	return places, point{max(1, slices.Max(filled)) * columnStep, deepest*rowStep + boxHeight + 8}
}

// sources returns the nodes of the inputs, and then those that n runs after.
func (n *Node) sources() (nodes []*Node) {
	for _, o := range n.def.Inputs {
		nodes = append(nodes, o.Node)
	}
	return append(nodes, n.def.After...)
}

func picture(nodes []*Node, results []Output) string {
	places, size := arrange(nodes)
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="sans-serif" font-size="11" text-anchor="middle">`, size.x, size.y)
	for id, n := range nodes {
		for i, source := range n.sources() {
			from, to, dashes := places[source.id], places[id], "none"
			if i >= len(n.def.Inputs) {
				dashes = "4"
			}
			bow := 0
			if from.x == to.x && to.y-from.y > rowStep { // around the boxes between
				bow = columnStep * 2 / 3
			}
			fmt.Fprintf(&svg, `<path d="M%d %dC%d %d %d %d %d %d" fill="none" stroke="#888" stroke-dasharray="%s"/>`,
				from.x, from.y+boxHeight, from.x-bow, from.y+boxHeight+20, to.x-bow, to.y-20, to.x, to.y, dashes)
		}
	}
	for id, n := range nodes {
		fill := cmp.Or(map[string]string{inputOp: "#d5ecd4", constantOp: "#eee", "Fused": "#ffe2b3", "FusedMatMul": "#ffe2b3"}[n.def.Op], "#dbe8fa")
		border, detail := 1, n.def.Op
		if slices.ContainsFunc(results, func(o Output) bool { return o.Node == n }) {
			border = 3
		}
		if len(n.outputs) > 0 {
			detail = n.outputs[0].String()
		}
		label := n.Name()
		for _, attr := range []string{"program", "value"} {
			if value := n.def.Attrs[attr]; value != nil {
				label = cmp.Or(attrText(value), label)
			}
		}
		if n.def.Op == "FusedMatMul" {
			label = "MatMul," + label
		}
		short := func(text string) string { return html.EscapeString(fmt.Sprintf("%.*s", labelLength, text)) }
		fmt.Fprintf(&svg, `<g transform="translate(%d %d)"><title>%s</title>`+
			`<rect x="%d" width="%d" height="%d" rx="6" fill="%s" stroke="#666" stroke-width="%d"/>`+
			`<text y="15" fill="#111">%s</text><text y="29" fill="#555">%s</text></g>`,
			places[id].x, places[id].y, html.EscapeString(n.String()), -boxWidth/2, boxWidth, boxHeight, fill, border, short(label), short(detail))
	}
	return svg.String() + "</svg>"
}
