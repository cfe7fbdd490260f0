package chart

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/viz/internal/shade"
)

const (
	textWidth  = 78
	labelWidth = 8
	// marks tell the series apart without colour. The first is drawn in braille dots.
	marks = "⠒•+×o*#="
)

// Text returns the sheet in Unicode, with no escapes, for a terminal of 80 columns.
func (s Sheet) Text() string {
	var lines []string
	if s.Title != "" {
		lines = append(lines, shorten(s.Title, textWidth))
	}
	columns, height := 1, 12
	if len(s.Charts) > 1 {
		columns, height = min(max(s.Columns, 1), 2), 5
	}
	width := textWidth / columns
	for row := range slices.Chunk(s.Charts, columns) {
		top := len(lines)
		for column, chart := range row {
			for i, line := range chart.text(width-columns+1, height) {
				if top+i == len(lines) {
					lines = append(lines, "")
				}
				lines[top+i] = strings.TrimRight(fmt.Sprintf("%-*s%s", column*width, lines[top+i], line), " ")
			}
		}
	}
	if legend := s.legendText(); legend != "" {
		lines = append(lines, legend)
	}
	if s.Warning != "" {
		lines = append(lines, shade.Printable(s.Warning))
	}
	return strings.Join(lines, "\n")
}

func markOf(series int) rune { return []rune(marks)[series%utf8.RuneCountInString(marks)] }

func (s Sheet) legendText() (line string) {
	for i, layer := range s.Legend {
		if layer.Label != "" {
			line += "  " + string(markOf(i)) + " " + layer.Label
		}
	}
	return shorten(line, textWidth)
}

func (c *Chart) text(width, height int) []string {
	if c.Plot != nil {
		return []string{shorten(strings.TrimSpace("plot.Plot "+c.Plot.Title.Text), width)}
	}
	var lines, legend []string
	say := func(text string) {
		if text != "" {
			lines = append(lines, shorten(text, width))
		}
	}
	say(strings.Trim(c.Title+": "+c.Y.Label, ": "))
	x, y := c.rulers()
	if slices.ContainsFunc(c.Layers, func(l Layer) bool { return l.Kind == Rows }) {
		lines = append(lines, c.rowsText(x, y, width)...)
		say(c.Note)
		return lines
	}
	if len(c.Layers) > 0 && c.Layers[0].Kind == Words {
		return append(lines, c.Layers[0].wordsText(width)...)
	}
	g := newGrid(width-labelWidth-1, height)
	if c.Bare && c.X.Max > c.X.Min {
		// A character stands for about 8 by 16 pixels.
		zoom := min(float64(width)/c.X.Max, 1.0/6, 2*float64(4*height)/c.Y.Max)
		g = newGrid(max(int(c.X.Max*zoom), 1), max(int(c.Y.Max*zoom/2), 1))
	} else if n := len(c.Y.Names); n > 0 && n <= 2*height {
		g = newGrid(g.width, n)
	}
	series := 0
	for i := range c.Layers {
		layer := &c.Layers[i]
		if layer.Backdrop {
			continue
		}
		mark := markOf(series)
		switch {
		case layer.Kind == Band || layer.Kind == Bars && layer.Faint && layer.Base != nil:
			mark = '░'
		case layer.Kind == Bars && series == 0:
			mark = '█'
		}
		g.draw(layer, x, y, mark)
		if layer.Kind <= Bars && mark != '░' {
			series++
		}
		if layer.Label != "" {
			legend = append(legend, string(mark)+" "+shorten(layer.Label, 24))
		}
		if layer.Scale != nil {
			legend = append(legend, number(layer.Scale.Low, 3)+"  ░▒▓█ "+number(layer.Scale.High, 3))
		}
	}
	if c.Bare {
		for _, row := range g.cells {
			lines = append(lines, strings.TrimRight(string(row), " "))
		}
	} else {
		lines = append(lines, g.framed(x, y)...)
	}
	line := ""
	for _, entry := range legend {
		if utf8.RuneCountInString(line+entry)+2 > width {
			say(line)
			line = ""
		}
		line += "  " + entry
	}
	say(line)
	say(c.remark())
	return lines
}

// rowsText gives each bar a line.
func (c *Chart) rowsText(x, y ruler, width int) []string {
	nameWidth := 0
	for _, name := range c.Y.Names {
		nameWidth = max(nameWidth, utf8.RuneCountInString(shorten(name, width/3)))
	}
	lines := make([]string, len(c.Y.Names))
	for _, layer := range c.Layers {
		for i, b := range layer.boxes(x, y) {
			if row := int(layer.Y[i]); layer.Kind == Rows && row < len(lines) {
				length := int(math.Ceil(b.to.x * float64(max(width-nameWidth-16, 1))))
				bar := strings.Repeat("█", max(min(length, width-nameWidth-3-len(layer.Texts[i])), 0))
				lines[row] = fmt.Sprintf("%*s │%s %s", nameWidth, shorten(c.Y.Names[row], width/3), bar, layer.Texts[i])
			}
		}
	}
	return lines
}

// A grid is a chart's characters, from the top left.
type grid struct {
	cells         [][]rune
	width, height int
}

func newGrid(width, height int) *grid {
	g := &grid{width: width, height: height}
	for range height {
		g.cells = append(g.cells, []rune(strings.Repeat(" ", width)))
	}
	return g
}

// slot returns which of n equal parts of the chart a position is in.
func slot(t float64, n int) int { return min(max(int(t*float64(n)), 0), n-1) }

func (g *grid) draw(layer *Layer, x, y ruler, mark rune) {
	points := layer.positions(x, y)
	switch layer.Kind {
	case Line:
		for _, piece := range pieces(thinLine(points, 2*g.width)) {
			g.dot(piece[0], mark)
			for i := 1; i < len(piece); i++ {
				g.segment(piece[i-1], piece[i], mark)
			}
		}
	case Points:
		for _, p := range points {
			g.dot(p, mark)
		}
	case Bars:
		for _, b := range thinBars(layer.boxes(x, y), 2*g.width) {
			g.bar(b, mark)
		}
	case Band:
		for _, part := range layer.bands(x, y, g.width) {
			g.band(part, mark)
		}
	case Arrows:
		for i := 0; i+1 < len(points); i += 2 {
			if tail, tip := points[i], points[i+1]; tail.inside() && tip.inside() && tail != tip {
				eighth := int(math.Round(math.Atan2(tip.y-tail.y, tip.x-tail.x)/(math.Pi/4))+8) % 8
				g.write(point{(tail.x + tip.x) / 2, (tail.y + tip.y) / 2}, string([]rune("→↗↑↖←↙↓↘")[eighth]))
			}
		}
	case Texts:
		for i, p := range points {
			if p.inside() && x.Max > x.Min {
				g.write(p, shorten(layer.Texts[i], int(layer.Width/(x.Max-x.Min)*float64(g.width))-1))
			}
		}
	case Raster:
		g.raster(layer, points[0], points[1])
	}
}

func (g *grid) write(centre point, text string) {
	runes := []rune(text)
	copy(g.cells[slot(1-centre.y, g.height)][max(slot(centre.x, g.width)-len(runes)/2, 0):], runes)
}

func (g *grid) dot(p point, mark rune) {
	if !p.inside() {
		return
	}
	const braille = 0x2800
	column, row := slot(p.x, 2*g.width), slot(1-p.y, 4*g.height)
	cell := &g.cells[row/4][column/2]
	if mark&^0xff != braille {
		*cell = mark
		return
	}
	if *cell&^0xff != braille {
		*cell = braille
	}
	*cell |= [4][2]rune{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}[row%4][column%2]
}

func (g *grid) segment(from, to point, mark rune) {
	steps := min(math.Ceil(max(math.Abs(to.x-from.x)*float64(2*g.width), math.Abs(to.y-from.y)*float64(4*g.height))), 1000)
	for i := 1.0; i < steps; i++ {
		g.dot(point{from.x + (to.x-from.x)*i/steps, from.y + (to.y-from.y)*i/steps}, mark)
	}
	g.dot(to, mark)
}

func (g *grid) bar(b box, mark rune) {
	low, high := min(b.from.y, b.to.y)*float64(g.height), max(b.from.y, b.to.y)*float64(g.height)
	first := slot(b.from.x+0.5/float64(g.width), g.width)
	for column := first; column <= max(first, slot(b.to.x-0.5/float64(g.width), g.width)) && low < high; column++ {
		for row := int(low); float64(row) < high; row++ {
			cell, block := &g.cells[g.height-1-row][column], mark
			if mark == '█' {
				block = max('▁'+rune(slot(high-float64(row), 8)), min(*cell, '█'))
			}
			*cell = block
		}
	}
}

// band shades the cells between a band's edges that nothing else has taken.
func (g *grid) band(edges []box, mark rune) {
	for i, b := range edges {
		a := edges[max(i-1, 0)]
		first, last := slot(min(a.from.x, b.from.x), g.width), slot(max(a.from.x, b.from.x), g.width)
		for column := first; column <= last; column++ {
			t := min(max(shade.Fraction((float64(column)+0.5)/float64(g.width), a.from.x, b.from.x), 0), 1)
			for row := slot(1-a.to.y-t*(b.to.y-a.to.y), g.height); row <= slot(1-a.from.y-t*(b.from.y-a.from.y), g.height); row++ {
				if g.cells[row][column] == ' ' {
					g.cells[row][column] = mark
				}
			}
		}
	}
}

func (g *grid) raster(layer *Layer, topLeft, bottomRight point) {
	size := layer.Image.Bounds().Size()
	for row, cells := range g.cells {
		down := shade.Fraction(1-(float64(row)+0.5)/float64(g.height), topLeft.y, bottomRight.y)
		for column := range cells {
			across := shade.Fraction((float64(column)+0.5)/float64(g.width), topLeft.x, bottomRight.x)
			if (point{across, down}).inside() {
				cells[column] = shade.Block(layer.Levels[slot(down, size.Y)*size.X+slot(across, size.X)])
			}
		}
	}
}

// framed returns the grid's rows with their axes.
func (g *grid) framed(x, y ruler) []string {
	labels := make([]string, g.height)
	for _, tick := range y.ticks(g.height/3+1, g.height) {
		labels[slot(1-tick.Value, g.height)] = tick.Label
	}
	var lines []string
	for row, cells := range g.cells {
		edge := "│"
		if labels[row] != "" {
			edge = "┤"
		}
		lines = append(lines, fmt.Sprintf("%*s%s%s", labelWidth, shorten(labels[row], labelWidth), edge, string(cells)))
	}
	rule, under := []rune(strings.Repeat("─", g.width)), ""
	for _, tick := range x.ticks(g.width/11, g.width/4) {
		column, length := slot(tick.Value, g.width), utf8.RuneCountInString(tick.Label)
		start := labelWidth + 1 + min(column-length/2, g.width-length)
		if start > utf8.RuneCountInString(under) {
			rule[column], under = '┬', fmt.Sprintf("%-*s%s", start, under, tick.Label)
		}
	}
	label := shorten(cmp.Or(x.Label, " "), labelWidth-1)
	return append(lines, fmt.Sprintf("%*s └%s", labelWidth-1, label, string(rule)), under)
}
