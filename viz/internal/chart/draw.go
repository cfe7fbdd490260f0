package chart

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/gonabla/gonabla/viz/internal/shade"
)

// Sizes, in pixels.
const (
	smallText  = 11
	labelText  = 12
	titleText  = 14
	lineHeight = 17
	// TitleHeight is the room that a title takes.
	TitleHeight = 22
	// NoteHeight is the room that a note takes.
	NoteHeight = lineHeight
	// DenseName is the room that each name of a Dense axis takes along it.
	DenseName = 12
	// Margin is the room on each side of a chart.
	Margin = 6
)

func style(size vg.Length, c color.Color, x text.XAlignment) text.Style {
	face := font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
	return text.Style{Color: c, Font: face, XAlign: x, YAlign: text.YCenter, Handler: plot.DefaultTextHandler}
}

// Picture returns the sheet as something to encode.
func (s Sheet) Picture() Picture { return Picture{s.Width, s.Height, s.draw} }

func (s Sheet) draw(c draw.Canvas) {
	surface := c.Canvas
	heading(&c, s.Title, titleText, shade.Ink)
	heading(&c, s.Warning, labelText, shade.Red)
	(&Chart{Layers: s.Legend}).legend(&c)
	columns := max(1, min(s.Columns, len(s.Charts)))
	tiles := draw.Tiles{PadX: 10, Cols: columns, Rows: (len(s.Charts) + columns - 1) / columns}
	for i, chart := range s.Charts {
		tile := draw.Crop(tiles.At(c, i%columns, i/columns), Margin, -Margin, Margin, -Margin)
		if chart.Plot != nil {
			chart.Plot.Draw(tile)
			continue
		}
		size := vg.Length(titleText)
		if len(s.Charts) > 1 {
			size--
		}
		heading(&tile, chart.Title, size, shade.Ink)
		chart.draw(tile, surface)
	}
}

// heading writes a title, and takes its room from the top of the canvas.
func heading(c *draw.Canvas, title string, size vg.Length, colour color.Color) {
	if title != "" {
		at := vg.Point{X: c.Center().X, Y: c.Max.Y - TitleHeight/2 + 2}
		c.FillText(style(size, colour, text.XCenter), at, shorten(title, int(c.Size().X/(size*0.45))))
		c.Max.Y -= TitleHeight
	}
}

func (c *Chart) draw(canvas draw.Canvas, surface vg.Canvas) {
	c.legend(&canvas)
	if remark := c.remark(); remark != "" {
		at := vg.Point{X: canvas.Max.X, Y: canvas.Max.Y - lineHeight/2 + 2}
		canvas.FillText(style(smallText, shade.Amber, text.XRight), at, shorten(remark, int(canvas.Size().X/5)))
		canvas.Max.Y -= lineHeight
	}
	x, y := c.rulers()
	painter := painter{Chart: c, x: x, y: y, surface: surface}
	if c.Bare {
		painter.Plot(canvas, nil)
		return
	}
	if k := slices.IndexFunc(c.Layers, func(l Layer) bool { return l.Scale != nil }); k >= 0 {
		canvas.Max.X -= colorBarWidth(*c.Layers[k].Scale)
	}
	size, longest := canvas.Size(), 1
	for _, name := range c.X.Names {
		longest = max(longest, len([]rune(shorten(name, 28))))
	}
	painter.xTicks = x.ticks(max(int(size.X/80), 3), int(size.X/c.X.nameSpacing()))
	painter.yTicks = y.ticks(max(int(size.Y/45), 3), int(size.Y/c.Y.nameSpacing()))
	p := plot.New()
	p.BackgroundColor = nil
	styleAxis(&p.X, c.X.Label, painter.xTicks)
	styleAxis(&p.Y, c.Y.Label, painter.yTicks)
	if c.X.Names != nil && vg.Length(longest*len(painter.xTicks)*6) > size.X-50 {
		p.X.Tick.Label.Rotation, p.X.Tick.Label.XAlign, p.X.Tick.Label.YAlign = math.Pi/4, text.XRight, text.YCenter
		if c.X.Dense && vg.Length(len(painter.xTicks)*20) > size.X { // slanted names would touch
			p.X.Tick.Label.Rotation = math.Pi / 2
		}
	}
	p.Add(painter)
	p.Draw(canvas)
}

func (a Axis) nameSpacing() vg.Length {
	if a.Dense {
		return DenseName
	}
	return 14
}

func styleAxis(axis *plot.Axis, label string, ticks []plot.Tick) {
	sans := style(smallText, shade.Ink, 0).Font
	axis.Min, axis.Max, axis.Padding = 0, 1, 0
	axis.Color, axis.Width = shade.Fade(shade.Ink, 0.6), 1
	axis.Label.Text, axis.Label.Padding = shorten(label, 80), 4
	axis.Label.TextStyle.Color, axis.Label.TextStyle.Font = shade.Ink, font.From(sans, labelText)
	axis.Tick.Label.Color, axis.Tick.Label.Font = shade.Ink, sans
	axis.Tick.LineStyle, axis.Tick.Length, axis.Tick.Marker = axis.LineStyle, 4, plot.ConstantTicks(ticks)
}

// legend lists the labelled layers above the chart, where they hide no data.
func (c *Chart) legend(canvas *draw.Canvas) {
	const indent, swatch, gap, mostRows = 36, 14, 12, 4
	label := style(smallText, shade.Ink, text.XLeft)
	left, rows := canvas.Max.X, 0
	for i, colour := range c.Colors() {
		name := shorten(c.Layers[i].Label, 32)
		if name == "" || colour == nil {
			continue
		}
		width := swatch + 1.1*label.Width(name) // a browser may have a wider font
		if left+width > canvas.Max.X {
			if rows++; rows > mostRows {
				canvas.FillText(label, vg.Point{X: left - gap, Y: canvas.Max.Y + lineHeight/2 + 2}, "…")
				return
			}
			left, canvas.Max.Y = canvas.Min.X+min(indent, canvas.Size().X/20), canvas.Max.Y-lineHeight
		}
		middle := canvas.Max.Y + lineHeight/2 + 2
		canvas.StrokeLine2(draw.LineStyle{Color: colour, Width: 3}, left, middle-1, left+swatch-4, middle-1)
		canvas.FillText(label, vg.Point{X: left + swatch, Y: middle}, name)
		left += width + gap
	}
}

// A painter is the plot.Plotter of all a chart's layers.
type painter struct {
	*Chart
	x, y           ruler
	xTicks, yTicks []plot.Tick
	surface        vg.Canvas
}

func place(c draw.Canvas, p point) vg.Point { return vg.Point{X: c.X(p.x), Y: c.Y(p.y)} }

func (p painter) Plot(c draw.Canvas, _ *plot.Plot) {
	if !slices.ContainsFunc(p.Layers, func(l Layer) bool { return l.Kind == Raster }) {
		p.grid(c)
	}
	for i, colour := range p.Colors() {
		switch layer := &p.Layers[i]; layer.Kind {
		case Line:
			p.line(c, layer, colour)
		case Points:
			points := thinDots(layer.positions(p.x, p.y))
			radius := vg.Length(min(max(5-math.Log10(float64(len(points)+1)), 1.5), 3.5))
			if layer.Width > 0 {
				radius = vg.Length(layer.Width / 2)
			}
			p.dots(c, points, radius, shade.Fade(colour, 0.8))
		case Bars, Rows:
			p.bars(c, layer, colour)
		case Band:
			p.band(c, layer, colour)
		case Arrows:
			arrows(c, layer.positions(p.x, p.y), colour)
		case Texts:
			for j, at := range layer.positions(p.x, p.y) {
				if at.inside() {
					c.FillText(style(smallText, colour, text.XCenter), place(c, at), shorten(layer.Texts[j], int(layer.Width/5.2)))
				}
			}
		case Raster:
			p.raster(c, layer)
		case Words:
			p.words(c, layer)
		}
	}
}

func (p painter) grid(c draw.Canvas) {
	faint := draw.LineStyle{Color: shade.Fade(shade.Ink, 0.18), Width: 1}
	for _, tick := range p.xTicks {
		if p.X.Names == nil {
			c.StrokeLine2(faint, c.X(tick.Value), c.Min.Y, c.X(tick.Value), c.Max.Y)
		}
	}
	for _, tick := range p.yTicks {
		if p.Y.Names == nil {
			c.StrokeLine2(faint, c.Min.X, c.Y(tick.Value), c.Max.X, c.Y(tick.Value))
		}
	}
}

func (p painter) line(c draw.Canvas, layer *Layer, colour color.Color) {
	points := thinLine(layer.positions(p.x, p.y), max(int(c.Size().X), 1))
	if layer.Backdrop && slices.ContainsFunc(points, point.missing) { // contours are all gaps
		points = layer.positions(p.x, p.y)
	}
	var (
		path vg.Path
		lone []point
	)
	for _, piece := range pieces(points) {
		if len(piece) == 1 {
			lone = append(lone, piece[0])
			continue
		}
		line := make([]vg.Point, len(piece))
		for i, at := range piece {
			line[i] = place(c, at)
		}
		for _, part := range c.ClipLinesXY(line) {
			for i, at := range part {
				if i == 0 {
					path.Move(at)
				} else {
					path.Line(at)
				}
			}
		}
	}
	width := vg.Length(layer.Width)
	if width == 0 {
		width = 1.8
	}
	c.SetLineStyle(draw.LineStyle{Color: colour, Width: width})
	p.stroke(c, path)
	p.dots(c, thinDots(lone), 2.5, colour)
}

// stroke draws a path of straight lines. The PNG rasteriser's time grows with the
// square of a path's crossings of a row, so it gets a few lines at a time.
func (p painter) stroke(c draw.Canvas, path vg.Path) {
	const few = 16
	if _, rasterised := p.surface.(*vgimg.Canvas); !rasterised {
		c.Stroke(path)
		return
	}
	for from := 0; from+1 < len(path); from += few {
		part := slices.Clone(path[from:min(from+few+1, len(path))])
		part[0].Type = vg.MoveComp
		c.Stroke(part)
	}
}

func (p painter) dots(c draw.Canvas, points []point, radius vg.Length, colour color.Color) {
	centres := make([]vg.Point, len(points))
	for i, at := range points {
		centres[i] = place(c, at)
	}
	if svg, ok := p.surface.(*svgCanvas); ok {
		c.SetColor(colour)
		svg.dots(centres, radius)
		return
	}
	for _, centre := range centres {
		c.DrawGlyphNoClip(draw.GlyphStyle{Color: colour, Radius: radius, Shape: draw.CircleGlyph{}}, centre)
	}
}

func (p painter) bars(c draw.Canvas, layer *Layer, colour color.Color) {
	boxes := layer.boxes(p.x, p.y)
	if layer.Kind == Bars {
		boxes = thinBars(boxes, int(c.Size().X))
	}
	var path vg.Path
	for i, b := range boxes {
		from, to := place(c, b.from), place(c, b.to)
		if layer.Kind == Rows && math.Abs(float64(to.Y-from.Y)) >= 8 {
			c.FillText(style(smallText, colour, text.XLeft), vg.Point{X: to.X + 5, Y: (from.Y+to.Y)/2 + 1}, layer.Texts[i])
		}
		if layer.Kind == Bars && to.X-from.X > 4 {
			from.X, to.X = from.X+0.5, to.X-0.5
		}
		if from.X != to.X && from.Y != to.Y {
			path = append(path, vg.Rectangle{Min: from, Max: to}.Path()...)
		}
	}
	opacity := 0.8
	if layer.Faint {
		opacity = 0.45
	}
	c.SetColor(shade.Fade(colour, opacity))
	c.Fill(path)
}

func (p painter) band(c draw.Canvas, layer *Layer, colour color.Color) {
	for _, part := range layer.bands(p.x, p.y, max(int(c.Size().X), 1)) {
		outline := make([]vg.Point, 2*len(part))
		for i, b := range part {
			outline[i], outline[len(outline)-1-i] = place(c, b.from), place(c, b.to)
		}
		c.FillPolygon(shade.Fade(colour, 0.25), c.ClipPolygonXY(outline))
	}
}

func arrows(c draw.Canvas, ends []point, colour color.Color) {
	var path vg.Path
	for i := 0; i+1 < len(ends); i += 2 {
		if !ends[i].inside() || !ends[i+1].inside() {
			continue
		}
		tail, tip := place(c, ends[i]), place(c, ends[i+1])
		back := tail.Sub(tip).Scale(0.3)
		side := vg.Point{X: -back.Y, Y: back.X}.Scale(0.5)
		path.Move(tail)
		path.Line(tip)
		path.Move(tip.Add(back).Add(side))
		path.Line(tip)
		path.Line(tip.Add(back).Sub(side))
	}
	c.SetLineStyle(draw.LineStyle{Color: colour, Width: 1})
	c.Stroke(path)
}
