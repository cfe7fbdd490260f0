// Package shade holds the colours of all displays, and maps values to them.
//
// A display cannot know its page's theme, so backgrounds are transparent and
// every colour here can be read on both white and near-black.
package shade

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"

	"strings"

	"gonum.org/v1/plot/palette"
)

// The colours that have a meaning.
var (
	Ink   = rgb(0x7d8590)
	Blue  = rgb(0x3b82d6)
	Amber = rgb(0xd9820f)
	Red   = rgb(0xe0474c)
	NaN   = rgb(0xe020e0)
	Inf   = rgb(0xf5c400)
)

var (
	series     = [SeriesCount]color.NRGBA{Blue, Amber, rgb(0x22a06b), Red, rgb(0x9468d8), rgb(0x1aa3b8), rgb(0xd6609f), rgb(0x8f9a1e), rgb(0x96603c), rgb(0x7d8590)}
	diverging  = []color.NRGBA{rgb(0x1c56a8), rgb(0x74aadc), rgb(0xf1f1f1), rgb(0xee9478), rgb(0xb52430)}
	sequential = []color.NRGBA{rgb(0xf1f5f9), rgb(0xa3cbe8), rgb(0x4a90d0), rgb(0x1c4c9c)}
)

func rgb(v uint32) color.NRGBA { return color.NRGBA{uint8(v >> 16), uint8(v >> 8), uint8(v), 255} }

// SeriesCount is how many colours of series were chosen by eye: enough for the ten digits.
const SeriesCount = 10

// Series returns the colour of a plot's i-th series. Beyond the chosen ones, hues turn by
// the golden angle, and are by turns darker and lighter than those, so that none comes twice.
func Series(i int) color.NRGBA {
	if i < len(series) {
		return series[i]
	}
	const goldenTurn = 0.381966
	tone := [...]palette.HSVA{{S: 0.85, V: 0.55, A: 1}, {S: 0.45, V: 0.88, A: 1}}[i%2]
	tone.H = math.Mod(float64(i)*goldenTurn, 1)
	return color.NRGBAModel.Convert(tone).(color.NRGBA)
}

// Fade returns c with its opacity multiplied by a fraction.
func Fade(c color.Color, fraction float64) color.NRGBA {
	faded := color.NRGBAModel.Convert(c).(color.NRGBA)
	faded.A = uint8(float64(faded.A) * fraction)
	return faded
}

// Hex returns a colour as CSS writes it, without its opacity.
func Hex(c color.Color) string {
	n := Fade(c, 1)
	return fmt.Sprintf("#%02x%02x%02x", n.R, n.G, n.B)
}

// Finite reports whether v is neither NaN nor infinite.
func Finite(v float64) bool { return v-v == 0 }

// Fraction returns how far v is from low to high, without overflow. It is a half if they are equal.
func Fraction(v, low, high float64) float64 {
	switch span := high - low; {
	case span == 0:
		return 0.5
	case Finite(span):
		return (v - low) / span
	}
	return (v/2 - low/2) / (high/2 - low/2)
}

// Extent returns the least and greatest finite values. Low is above high if there are none.
func Extent(values []float64) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, v := range values {
		if Finite(v) {
			low, high = min(low, v), max(high, v)
		}
	}
	return low, high
}

// A Scale colours the values from Low to High. Those beyond take the ends' colours.
type Scale struct {
	Low, High float64
	// Diverging runs from blue through white to red, and otherwise from white to blue.
	Diverging bool
}

// AboutZero returns the diverging scale that covers a range and is white at zero.
func AboutZero(low, high float64) Scale {
	reach := max(math.Abs(low), math.Abs(high))
	if reach == 0 || !Finite(reach) {
		reach = 1
	}
	return Scale{-reach, reach, true}
}

// levels is odd, so that zero has a colour of its own, and small, so that PNGs are.
const levels = 65

// Image returns row-major values as pixels.
func (s Scale) Image(values []float64, rows, columns int) *image.Paletted {
	stops := sequential
	if s.Diverging {
		stops = diverging
	}
	var colours color.Palette
	for level := range levels {
		at := float64(level*(len(stops)-1)) / (levels - 1)
		i := min(int(at), len(stops)-2)
		mix := func(a, b uint8) uint8 { return uint8(float64(a) + (float64(b)-float64(a))*(at-float64(i))) }
		from, to := stops[i], stops[i+1]
		colours = append(colours, color.NRGBA{mix(from.R, to.R), mix(from.G, to.G), mix(from.B, to.B), 255})
	}
	img := image.NewPaletted(image.Rect(0, 0, columns, rows), append(colours, NaN, Inf))
	for i, v := range values {
		switch {
		case math.IsNaN(v):
			img.Pix[i] = levels
		case math.IsInf(v, 0):
			img.Pix[i] = levels + 1
		default:
			img.Pix[i] = uint8(math.Round(min(max(Fraction(v, s.Low, s.High), 0), 1) * (levels - 1)))
		}
	}
	return img
}

// Ramp returns n values spread evenly over the scale.
func (s Scale) Ramp(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		t := float64(i) / float64(n-1)
		values[i] = s.Low*(1-t) + s.High*t
	}
	return values
}

// Enlarge repeats each pixel, for viewers that would blur them.
func Enlarge(img *image.Paletted, across, down int) *image.Paletted {
	size := img.Rect.Size()
	large := image.NewPaletted(image.Rect(0, 0, size.X*across, size.Y*down), img.Palette)
	for i := range large.Pix {
		large.Pix[i] = img.Pix[i/large.Stride/down*img.Stride+i%large.Stride/across]
	}
	return large
}

// Base64 returns an image that is not empty as a PNG, in the form that a notebook holds.
func Base64(img image.Image) string {
	var data bytes.Buffer
	_ = png.Encode(&data, img) // fails only for an empty image
	return base64.StdEncoding.EncodeToString(data.Bytes())
}

// DataURL returns such an image as the source of an HTML or SVG element.
func DataURL(img image.Image) string { return "data:image/png;base64," + Base64(img) }

// Block returns the character that is as dense as a fraction is large.
func Block(fraction float64) rune {
	switch {
	case math.IsNaN(fraction):
		return '?'
	case math.IsInf(fraction, 0):
		return '∞'
	}
	return []rune(" ░▒▓█")[int(math.Round(min(max(fraction, 0), 1)*4))]
}

// Printable replaces what a terminal would obey, or XML refuse, in a user's text.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 || r == 0xfffe || r == 0xffff {
			return ' '
		}
		return r
	}, text)
}
