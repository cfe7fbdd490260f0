package chart

import (
	"bytes"
	"image/color"
	"io"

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

// PNG returns the picture with scale pixels to each CSS pixel.
func (p Picture) PNG(scale int, background color.Color) ([]byte, error) {
	canvas := vgimg.NewWith(vgimg.UseWH(p.size()), vgimg.UseDPI(scale*int(vg.Inch)), vgimg.UseBackgroundColor(background))
	p.Draw(draw.New(canvas))
	return encode(vgimg.PngCanvas{Canvas: canvas})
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
