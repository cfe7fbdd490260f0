package diagram

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRandomGraphsHaveNoOverlapAndLoseNoEdge(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		widths := make([]float64, random.IntN(30))
		var edges []Edge
		for to := range widths {
			widths[to] = 20 + 200*random.Float64()
			for range min(to, random.IntN(4)) {
				edges = append(edges, Edge{random.IntN(to), to})
			}
		}
		l := arrange(widths, edges)
		for _, row := range l.rows {
			edge := -1e-6
			for _, v := range row {
				if !(v.x-v.width/2 >= edge && v.x+v.width/2 <= l.width+1e-6) {
					t.Fatalf("a box of %v at %v overlaps, or is off the page, with edges %v", v.width, v.x, edges)
				}
				edge = v.x + v.width/2 + gap - 1e-6
			}
		}
		for _, e := range edges {
			if !reaches(l.nodes[e.From], l.nodes[e.To]) {
				t.Fatalf("edge %v of %v is lost", e, edges)
			}
		}
	}
}

// reaches reports whether a line runs down from one vertex to another, row by row, through no node.
func reaches(from, to *vertex) bool {
	return slices.ContainsFunc(from.below, func(v *vertex) bool {
		return v.row == from.row+1 && (v == to || v.passing && reaches(v, to))
	})
}

func TestText(t *testing.T) {
	g := Graph{
		Title: "sum",
		Nodes: []Node{{Title: "a\x1b"}, {Title: "b"}, {Title: "Add", Subtitle: "[2]", Facts: []string{"", "here"}}},
		Edges: []Edge{{0, 2}, {1, 2}, {1, 2}},
	}
	if got, want := g.String(), "sum\n#1  a\n#2  b\n#3  Add  ← #1 #2  [2]  here"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
