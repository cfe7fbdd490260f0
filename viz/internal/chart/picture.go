package chart

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"io"
	"maps"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
)

// A Picture is anything that gonum/plot can draw, with its size in CSS pixels.
type Picture struct {
	Width, Height int
	Draw          func(draw.Canvas)
}

func (p Picture) size() (width, height vg.Length) { return vg.Length(p.Width), vg.Length(p.Height) }

// SVG returns the picture on a transparent background.
func (p Picture) SVG() []byte {
	canvas := newSVG(p.Width, p.Height)
	p.Draw(draw.NewCanvas(canvas, vg.Length(p.Width), vg.Length(p.Height)))
	return canvas.finish()
}

// PNG returns the picture for print: on white, at twice its size.
func (p Picture) PNG() ([]byte, error) {
	return encode(vgimg.PngCanvas{Canvas: p.paint(2, color.White)})
}

// Preview returns the picture for a page: on a transparent background, and with
// a palette if that hardly changes it, which makes a PNG several times smaller.
func (p Picture) Preview() image.Image {
	img := p.paint(1, color.Transparent).Image().(*image.RGBA)
	pixels, counts := make([]color.NRGBA, len(img.Pix)/4), map[color.NRGBA]int{}
	blank := 0
	for i := range pixels {
		if img.Pix[4*i+3] < 8 {
			blank++
			continue
		}
		pixels[i] = coarse(img.RGBAAt(i%img.Rect.Dx(), i/img.Rect.Dx()))
		counts[pixels[i]]++
	}
	common := slices.SortedFunc(maps.Keys(counts), func(a, b color.NRGBA) int {
		return cmp.Or(counts[b]-counts[a], bytes.Compare([]byte{a.R, a.G, a.B, a.A}, []byte{b.R, b.G, b.B, b.A}))
	})
	palette, covered := color.Palette{color.NRGBA{}}, blank
	for _, c := range common[:min(len(common), 255)] {
		palette, covered = append(palette, c), covered+counts[c]
	}
	if covered < len(pixels)*97/100 {
		return img
	}
	indices := make(map[color.NRGBA]uint8, len(common))
	for _, c := range common {
		indices[c] = uint8(palette.Index(c))
	}
	paletted := image.NewPaletted(img.Rect, palette)
	for i, c := range pixels {
		if c.A > 0 {
			paletted.Pix[i] = indices[c]
		}
	}
	return paletted
}

// coarse rounds a colour, and the soft edge of a shape most.
func coarse(c color.RGBA) color.NRGBA {
	n, step := color.NRGBAModel.Convert(c).(color.NRGBA), 17
	if n.A == 255 {
		step = 5
	}
	round := func(v uint8) uint8 { return uint8((int(v) + step/2) / step * step) }
	return color.NRGBA{round(n.R), round(n.G), round(n.B), round(n.A)}
}

func (p Picture) paint(scale int, background color.Color) *vgimg.Canvas {
	canvas := vgimg.NewWith(vgimg.UseWH(p.size()), vgimg.UseDPI(scale*int(vg.Inch)), vgimg.UseBackgroundColor(background))
	p.Draw(draw.New(canvas))
	return canvas
}

// PDF returns the picture as one page.
func (p Picture) PDF() ([]byte, error) {
	canvas := vgpdf.New(p.size())
	p.Draw(draw.New(canvas))
	return encode(canvas)
}

func encode(canvas io.WriterTo) ([]byte, error) {
	var out bytes.Buffer
	_, err := canvas.WriteTo(&out)
	return out.Bytes(), err
}
