package chart

import (
	"math"
	"slices"
)

// A point is a position on a chart, from 0 to 1 each way.
type point struct{ x, y float64 }

func (p point) missing() bool { return math.IsNaN(p.x) || math.IsNaN(p.y) }
func (p point) inside() bool  { return p.x >= 0 && p.x <= 1 && p.y >= 0 && p.y <= 1 }

func (l *Layer) positions(x, y ruler) []point {
	points := make([]point, len(l.X))
	for i := range points {
		points[i] = point{x.at(l.X[i]), y.at(l.Y[i])}
	}
	return points
}

// thinLine returns a line that looks the same when it is some columns wide. Of
// each run of points it keeps the extremes, and one gap if there is any. A run
// is a column's points, or an equal share of a line that doubles back.
func thinLine(points []point, columns int) []point {
	if len(points) <= 4*columns {
		return points
	}
	runs := make([]int, len(points))
	changes := 0
	for i, p := range points {
		if !math.IsNaN(p.x) {
			runs[i] = int(math.Floor(min(max(p.x*float64(columns), -1), float64(columns+1))))
		} else if i > 0 {
			runs[i] = runs[i-1]
		}
		if i > 0 && runs[i] != runs[i-1] {
			changes++
		}
	}
	if changes > 2*columns {
		for i := range runs {
			runs[i] = i / (len(points)/(2*columns) + 1)
		}
	}
	var kept []point
	for from, to := 0, 0; from < len(points); from = to {
		for to < len(points) && runs[to] == runs[from] {
			to++
		}
		for _, i := range extremes(points[from:to]) {
			kept = append(kept, points[from+i])
		}
	}
	return kept
}

// extremes returns, in order, the indices of the outermost points and of the first missing one.
func extremes(points []point) []int {
	const left, right, bottom, top, gap = 0, 1, 2, 3, 4
	best := []int{-1, -1, -1, -1, -1}
	for i, p := range points {
		switch {
		case p.missing():
			if best[gap] < 0 {
				best[gap] = i
			}
			continue
		case best[left] < 0:
			best[left], best[right], best[bottom], best[top] = i, i, i, i
		}
		if p.x < points[best[left]].x {
			best[left] = i
		}
		if p.x > points[best[right]].x {
			best[right] = i
		}
		if p.y < points[best[bottom]].y {
			best[bottom] = i
		}
		if p.y > points[best[top]].y {
			best[top] = i
		}
	}
	slices.Sort(best)
	return slices.DeleteFunc(slices.Compact(best), func(i int) bool { return i < 0 })
}

// mostDots bounds the size of a scatter plot.
const mostDots = 6000

// thinDots returns the visible points. If they are many it keeps the extremes,
// and one in each square of a grid, so that every outlier stays.
func thinDots(points []point) []point {
	points = slices.DeleteFunc(points, func(p point) bool { return !p.inside() })
	for side := 256; len(points) > mostDots; side = side * 3 / 4 {
		var kept []point
		for _, i := range extremes(points) {
			kept = append(kept, points[i])
		}
		taken := make([]bool, (side+1)*(side+1))
		for _, p := range points {
			if square := int(p.y*float64(side))*(side+1) + int(p.x*float64(side)); !taken[square] {
				taken[square], kept = true, append(kept, p)
			}
		}
		points = kept
	}
	return points
}

// pieces splits a line at its gaps.
func pieces(points []point) [][]point {
	var all [][]point
	for len(points) > 0 {
		end := slices.IndexFunc(points, point.missing)
		if end < 0 {
			return append(all, points)
		}
		if end > 0 {
			all = append(all, points[:end])
		}
		points = points[end+1:]
	}
	return all
}

// A box is a bar's corners, within the chart.
type box struct{ from, to point }

// boxes returns the bars of a Bars or Rows layer. One with no value has no length.
func (l *Layer) boxes(x, y ruler) []box {
	places, values, along, up := l.X, l.Y, x, y
	if l.Kind == Rows {
		places, values, along, up = l.Y, l.X, y, x
	}
	within := func(t, otherwise float64) float64 {
		if math.IsNaN(t) {
			return otherwise
		}
		return min(max(t, 0), 1)
	}
	boxes := make([]box, len(places))
	for i, place := range places {
		from := point{within(along.at(place-l.Width/2), 0), up.base()}
		to := point{within(along.at(place+l.Width/2), 0), within(up.at(values[i]), up.base())}
		if l.Base != nil && !math.IsNaN(up.at(values[i])) {
			from.y = within(up.at(l.Base[i]), up.base())
		}
		if l.Kind == Rows {
			from, to = point{from.y, from.x}, point{to.y, to.x}
		}
		boxes[i] = box{from, to}
	}
	return boxes
}

// bands returns the parts of a Band layer between its gaps, as their lower and upper edges.
// Neighbours that fall in the same one of some columns are merged into one that covers them.
func (l *Layer) bands(x, y ruler, columns int) (parts [][]box) {
	var part []box
	for i := range len(l.X) + 1 {
		var b box
		if i < len(l.X) {
			at, base, top := x.at(l.X[i]), y.at(l.Base[i]), y.at(l.Y[i])
			if y.Log && l.Base[i] <= 0 {
				base = 0
			}
			b = box{point{at, min(base, top)}, point{at, max(base, top)}}
		}
		if i < len(l.X) && !b.from.missing() {
			part = append(part, b)
		} else if part != nil {
			parts, part = append(parts, thinBars(part, columns)), nil
		}
	}
	return parts
}

// thinBars merges neighbours that start in the same column into one that covers them.
func thinBars(boxes []box, columns int) []box {
	if len(boxes) <= columns {
		return boxes
	}
	var kept []box
	for _, b := range boxes {
		b.from.y, b.to.y = min(b.from.y, b.to.y), max(b.from.y, b.to.y)
		if n := len(kept) - 1; n >= 0 && int(kept[n].from.x*float64(columns)) == int(b.from.x*float64(columns)) {
			kept[n].from.y = min(kept[n].from.y, b.from.y)
			kept[n].to = point{max(kept[n].to.x, b.to.x), max(kept[n].to.y, b.to.y)}
		} else {
			kept = append(kept, b)
		}
	}
	return kept
}
