package chart

import (
	"fmt"
	"html"
	"image"
	"image/color"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"

	"github.com/gonabla/gonabla/viz/internal/shade"
)

// An svgCanvas is a vg.Canvas for notebooks. Unlike gonum's own, it keeps the
// pixels of images sharp, names fonts that every browser has, and writes little
// enough to be sent several times a second.
type svgCanvas struct {
	out   []byte
	pen   pen
	saved []pen
}

type pen struct {
	color  color.NRGBA
	width  vg.Length
	dashes []vg.Length
	groups int // the elements opened since the last Push
}

// newSVG starts a document. As in vg, y points up from the bottom; points are written with it negated.
func newSVG(width, height int) *svgCanvas {
	c := &svgCanvas{pen: pen{color: color.NRGBA{A: 255}, width: 1}}
	c.printf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 -%[2]d %[1]d %[2]d" `+
		`font-family="Liberation Sans,Arial,Helvetica,sans-serif" stroke-linejoin="round" xml:space="preserve">`, width, height)
	return c
}

func (c *svgCanvas) finish() []byte {
	return append(c.out, strings.Repeat("</g>", c.pen.groups)+"</svg>"...)
}

func (c *svgCanvas) printf(format string, args ...any) { c.out = fmt.Appendf(c.out, format, args...) }

func (c *svgCanvas) SetLineWidth(width vg.Length)                { c.pen.width = width }
func (c *svgCanvas) SetLineDash(dashes []vg.Length, _ vg.Length) { c.pen.dashes = dashes }

func (c *svgCanvas) SetColor(colour color.Color) {
	if colour == nil {
		colour = color.Black
	}
	c.pen.color = shade.Fade(colour, 1)
}

func (c *svgCanvas) Rotate(radians float64) { c.group("rotate(%.4g)", -radians*180/math.Pi) }
func (c *svgCanvas) Translate(by vg.Point)  { c.group("translate(%g %g)", by.X, -by.Y) }
func (c *svgCanvas) Scale(x, y float64)     { c.group("scale(%g %g)", x, y) }

func (c *svgCanvas) group(transform string, args ...any) {
	c.printf(`<g transform="`+transform+`">`, args...)
	c.pen.groups++
}

func (c *svgCanvas) Push() {
	c.saved = append(c.saved, c.pen)
	c.pen.groups = 0
}

func (c *svgCanvas) Pop() {
	c.out = append(c.out, strings.Repeat("</g>", c.pen.groups)...)
	c.pen, c.saved = c.saved[len(c.saved)-1], c.saved[:len(c.saved)-1]
}

// paint writes the pen's colour as the fill or the stroke.
func (c *svgCanvas) paint(attribute string) {
	c.printf(` %s="%s"`, attribute, shade.Hex(c.pen.color))
	if c.pen.color.A < 255 {
		c.printf(` opacity="%.2f"`, float64(c.pen.color.A)/255)
	}
}

func (c *svgCanvas) Stroke(path vg.Path) {
	if len(path) == 0 || c.pen.width <= 0 {
		return
	}
	c.path(path)
	c.paint("stroke")
	if len(c.pen.dashes) > 0 {
		c.printf(` stroke-dasharray="%s"`, strings.Trim(fmt.Sprint(c.pen.dashes), "[]"))
	}
	c.printf(` fill="none" stroke-width="%.3g"/>`, c.pen.width)
}

func (c *svgCanvas) Fill(path vg.Path) {
	if len(path) > 0 {
		c.path(path)
		c.paint("fill")
		c.printf("/>")
	}
}

// dots draws discs as strokes of no length, which take the fewest bytes.
func (c *svgCanvas) dots(centres []vg.Point, radius vg.Length) {
	if len(centres) == 0 {
		return
	}
	c.printf(`<path d="`)
	for _, centre := range centres {
		c.point('M', centre)
		c.out = append(c.out, "h0"...)
	}
	c.printf(`" stroke-linecap="round" stroke-width="%.3g"`, 2*radius)
	c.paint("stroke")
	c.printf("/>")
}

func (c *svgCanvas) point(command byte, p vg.Point) {
	c.out = strconv.AppendFloat(append(c.out, command), math.Round(float64(p.X)*10)/10, 'f', -1, 64)
	c.out = strconv.AppendFloat(append(c.out, ' '), math.Round(float64(-p.Y)*10)/10, 'f', -1, 64)
}

func (c *svgCanvas) path(path vg.Path) {
	c.printf(`<path d="`)
	for i, part := range path {
		switch part.Type {
		case vg.MoveComp:
			c.point('M', part.Pos)
		case vg.LineComp:
			c.point('L', part.Pos)
		case vg.ArcComp:
			c.arc(part, i == 0)
		case vg.CurveComp:
			command := "LQC"[len(part.Control)]
			for _, control := range part.Control {
				c.point(command, control)
				command = ' '
			}
			c.point(command, part.Pos)
		case vg.CloseComp:
			c.out = append(c.out, 'Z')
		}
	}
	c.out = append(c.out, '"')
}

// arc writes two halves, because one SVG arc cannot be a whole circle.
func (c *svgCanvas) arc(part vg.PathComp, first bool) {
	along := func(fraction float64) vg.Point {
		sin, cos := math.Sincos(part.Start + part.Angle*fraction)
		return part.Pos.Add(vg.Point{X: vg.Length(cos), Y: vg.Length(sin)}.Scale(part.Radius))
	}
	command, sweep := byte('L'), 0
	if first {
		command = 'M'
	}
	if part.Angle < 0 {
		sweep = 1
	}
	c.point(command, along(0))
	for _, fraction := range []float64{0.5, 1} {
		c.printf("A%.4g %.4[1]g 0 0 %d", part.Radius, sweep)
		c.point(' ', along(fraction))
	}
}

func (c *svgCanvas) FillString(face font.Face, at vg.Point, text string) {
	c.printf(`<text x="%.1f" y="%.1f" font-size="%.3g"`, at.X, -at.Y, face.Font.Size)
	c.paint("fill")
	// A browser that lacks our fonts takes another, and DejaVu Sans is a seventh wider.
	if utf8.RuneCountInString(text) > 1 && !strings.ContainsFunc(text, func(r rune) bool { return !hasGlyph(face, r) }) {
		c.printf(` textLength="%.1f" lengthAdjust="spacingAndGlyphs"`, face.Width(text))
	}
	c.printf(">%s</text>", html.EscapeString(shade.Printable(text)))
}

// hasGlyph reports whether the face can measure a character.
func hasGlyph(face font.Face, r rune) bool {
	index, err := face.Face.GlyphIndex(nil, r)
	return err == nil && index != 0
}

func (c *svgCanvas) DrawImage(area vg.Rectangle, img image.Image) {
	c.printf(`<image x="%.1f" y="%.1f" width="%.1f" height="%.1f" preserveAspectRatio="none" `+
		`image-rendering="optimizeSpeed" style="image-rendering:pixelated" href="%s"/>`,
		area.Min.X, -area.Max.Y, area.Size().X, area.Size().Y, shade.DataURL(img))
}
