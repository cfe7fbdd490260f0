package shade

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"image"
	"image/color"
)

// PDF returns a page that holds only the image, on white, at 96 pixels an inch. gonum's PDF
// canvas would add a font of 200 kB to each picture.
func PDF(img image.Image) []byte {
	onWhite := func(samples []byte, c color.Color) []byte {
		r, g, b, a := c.RGBA()
		return append(samples, byte((r+0xffff-a)>>8), byte((g+0xffff-a)>>8), byte((b+0xffff-a)>>8))
	}
	area, space := img.Bounds(), "/DeviceRGB"
	paletted, _ := img.(*image.Paletted)
	if paletted != nil {
		var table []byte
		for _, c := range paletted.Palette {
			table = onWhite(table, c)
		}
		space = fmt.Sprintf("[/Indexed /DeviceRGB %d <%x>]", len(paletted.Palette)-1, table)
	}
	var samples []byte
	for y := area.Min.Y; y < area.Max.Y; y++ {
		if paletted != nil {
			samples = append(samples, paletted.Pix[paletted.PixOffset(area.Min.X, y):][:area.Dx()]...)
			continue
		}
		for x := area.Min.X; x < area.Max.X; x++ {
			samples = onWhite(samples, img.At(x, y))
		}
	}
	var packed bytes.Buffer
	compressor := zlib.NewWriter(&packed)
	_, _ = compressor.Write(samples) // a Buffer cannot fail
	compressor.Close()

	const pointsPerPixel = 0.75
	width, height := pointsPerPixel*float64(area.Dx()), pointsPerPixel*float64(area.Dy())
	stream := func(entries string, data []byte) string {
		return fmt.Sprintf("<<%s /Length %d>>\nstream\n%s\nendstream", entries, len(data), data)
	}
	objects := []string{
		"<</Type /Catalog /Pages 2 0 R>>",
		"<</Type /Pages /Kids [3 0 R] /Count 1>>",
		fmt.Sprintf("<</Type /Page /Parent 2 0 R /MediaBox [0 0 %.2f %.2f] /Resources <</XObject <</Picture 5 0 R>>>> /Contents 4 0 R>>", width, height),
		stream("", fmt.Appendf(nil, "%.2f 0 0 %.2f 0 0 cm /Picture Do", width, height)),
		stream(fmt.Sprintf("/Type /XObject /Subtype /Image /Width %d /Height %d /ColorSpace %s /BitsPerComponent 8 /Filter /FlateDecode",
			area.Dx(), area.Dy(), space), packed.Bytes()),
	}
	out, index := []byte("%PDF-1.4\n"), fmt.Appendf(nil, "xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		index = fmt.Appendf(index, "%010d 00000 n \n", len(out))
		out = fmt.Appendf(out, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(out, "%strailer\n<</Size %d /Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", index, len(objects)+1, len(out))
}
