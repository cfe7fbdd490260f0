package diagram

import (
	"cmp"
	"math"
	"slices"
)

const (
	gap    = 14 // between neighbours in a row
	rowGap = 18
	sweeps = 8
)

// A vertex is a node, or else the place where a node's edges pass through a later
// row. All the edges of a node share those places, which keeps wide graphs narrow.
type vertex struct {
	row          int
	width, x     float64 // x is of the centre
	above, below []*vertex
	passing      bool
}

// A layout has the vertices of the nodes in their order, and all vertices by row, from the left.
type layout struct {
	nodes []*vertex
	rows  [][]*vertex
	width float64
}

// arrange lays out nodes of the given widths in rows, so that every edge runs downwards.
func arrange(widths []float64, edges []Edge) *layout {
	l := new(layout)
	for i, row := range rowsOf(len(widths), edges) {
		l.nodes = append(l.nodes, l.add(&vertex{row: row, width: widths[i]}))
	}
	trunks := make([][]*vertex, len(widths)) // each node, and its places in the rows after it
	for _, e := range edges {
		from, to := l.nodes[e.From], l.nodes[e.To]
		trunk := trunks[e.From]
		if trunk == nil {
			trunk = []*vertex{from}
		}
		for from.row+len(trunk) < to.row {
			place := l.add(&vertex{row: from.row + len(trunk), passing: true})
			join(trunk[len(trunk)-1], place)
			trunk = append(trunk, place)
		}
		join(trunk[to.row-from.row-1], to)
		trunks[e.From] = trunk
	}
	for _, row := range l.rows {
		settle(row, func(*vertex) []*vertex { return nil })
	}
	for range sweeps {
		for _, row := range l.rows {
			settle(row, func(v *vertex) []*vertex { return v.above })
		}
		for _, row := range slices.Backward(l.rows) {
			settle(row, func(v *vertex) []*vertex { return v.below })
		}
	}
	left, right := math.Inf(1), math.Inf(-1)
	for _, v := range slices.Concat(l.rows...) {
		left, right = min(left, v.x-v.width/2), max(right, v.x+v.width/2)
	}
	for _, v := range slices.Concat(l.rows...) {
		v.x, l.width = v.x-left, right-left
	}
	return l
}

// rowsOf puts each last node as high as it can be, and all others just above their first use.
func rowsOf(count int, edges []Edge) []int {
	rows, uses := make([]int, count), make([][]int, count)
	for _, e := range edges {
		uses[e.From] = append(uses[e.From], e.To)
	}
	for i := range rows {
		for _, use := range uses[i] {
			rows[use] = max(rows[use], rows[i]+1)
		}
	}
	for i := range slices.Backward(rows) {
		if len(uses[i]) > 0 {
			rows[i] = rows[slices.MinFunc(uses[i], func(a, b int) int { return rows[a] - rows[b] })] - 1
		}
	}
	return rows
}

func (l *layout) add(v *vertex) *vertex {
	for len(l.rows) <= v.row {
		l.rows = append(l.rows, nil)
	}
	l.rows[v.row] = append(l.rows[v.row], v)
	return v
}

func join(from, to *vertex) {
	if !slices.Contains(from.below, to) {
		from.below, to.above = append(from.below, to), append(to.above, from)
	}
}

// weight is how hard a vertex holds its place. Those inside a chain hold harder
// than the leaves beside them, which keeps the chain straight.
func (v *vertex) weight() float64 {
	weight := 1.0
	for up := v; len(up.above) > 0 && weight < 1e4; up = slices.MaxFunc(up.above, func(a, b *vertex) int { return len(a.above) - len(b.above) }) {
		if weight *= 30; up.passing {
			return 30
		}
	}
	return weight
}

// settle moves each vertex of a row towards the mean of its neighbours in another.
// Sorting by that untangles edges, and vertices that would overlap move as one block.
func settle(row []*vertex, neighbours func(*vertex) []*vertex) {
	for _, v := range row {
		var sum, total float64
		for _, other := range neighbours(v) {
			sum, total = sum+other.x*other.weight(), total+other.weight()
		}
		if total > 0 {
			v.x = math.Round(sum / total)
		}
	}
	slices.SortStableFunc(row, func(a, b *vertex) int { return cmp.Compare(a.x, b.x) })

	type block struct {
		first       int
		sum, weight float64 // their ratio is the block's shift from the packed offsets
	}
	var blocks []block
	offsets := make([]float64, len(row))
	for i, v := range row {
		if i > 0 {
			offsets[i] = offsets[i-1] + row[i-1].width/2 + gap + v.width/2
		}
		b := block{i, (v.x - offsets[i]) * v.weight(), v.weight()}
		for n := len(blocks); n > 0 && blocks[n-1].sum/blocks[n-1].weight > b.sum/b.weight; n-- {
			b, blocks = block{blocks[n-1].first, blocks[n-1].sum + b.sum, blocks[n-1].weight + b.weight}, blocks[:n-1]
		}
		blocks = append(blocks, b)
	}
	for _, b := range blocks {
		for i := b.first; i < len(row); i++ {
			row[i].x = b.sum/b.weight + offsets[i]
		}
	}
}
