package pixels

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/bep/imagemeta"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"

	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
)

// HeadLength is how many of a file's first bytes IsImage needs.
const HeadLength = 64

// A codec reads one format.
type codec struct {
	name string
	// magic is how a file may begin. A question mark stands for any byte.
	magic  []string
	config func(io.Reader) (image.Config, error)
	decode func(file []byte) (image.Image, error)
	// pixelsPerByte is the most that the format can pack, or 0 if there is no useful bound.
	pixelsPerByte int
	// exif is 0 for a format that has none.
	exif imagemeta.ImageFormat
}

// A PNG pixel takes at least a bit before deflate, and a JPEG block of 64 at least a bit.
var codecs = []codec{
	{"PNG", []string{"\x89PNG"}, png.DecodeConfig, decodePNG, 8 * stream.MaxInflation, imagemeta.PNG},
	{"JPEG", []string{"\xff\xd8"}, jpeg.DecodeConfig, decodeJPEG, 8 * 64, imagemeta.JPEG},
	{"WebP", []string{"RIFF????WEBP"}, webp.DecodeConfig, decodeWebP, 0, imagemeta.WebP},
	{"GIF", []string{"GIF87a", "GIF89a"}, gif.DecodeConfig, decodeGIF, 0, 0},
	{"BMP", []string{"BM?????????????\x00\x00\x00"}, bmp.DecodeConfig, decodeBMP, 8, 0},
	{"TIFF", []string{"II*\x00", "MM\x00*"}, tiff.DecodeConfig, decodeTIFF, 0, imagemeta.TIFF},
	{"Netpbm", []string{"P5\n", "P6\n", "P5 ", "P6 ", "P5\r", "P6\r"}, netpbmConfig, decodeNetpbm, 1, 0},
}

// unread are the formats that are recognised only to be named.
var unread = []codec{
	{name: "HEIC", magic: []string{"????ftyphei", "????ftyphev", "????ftypmif1", "????ftypmsf1"}},
	{name: "AVIF", magic: []string{"????ftypavi"}},
	{name: "JPEG XL", magic: []string{"\xff\x0a", "\x00\x00\x00\x0cJXL "}},
	{name: "JPEG 2000", magic: []string{"\x00\x00\x00\x0cjP  ", "\xff\x4f\xff\x51"}},
	{name: "BigTIFF", magic: []string{"II+\x00", "MM\x00+"}},
	{name: "Photoshop", magic: []string{"8BPS\x00"}},
	{name: "OpenEXR", magic: []string{"v/1\x01"}},
}

func find(among []codec, head []byte) *codec {
	for k := range among {
		for _, magic := range among[k].magic {
			matches := len(head) >= len(magic)
			for i := 0; matches && i < len(magic); i++ {
				matches = magic[i] == '?' || magic[i] == head[i]
			}
			if matches {
				return &among[k]
			}
		}
	}
	return nil
}

// IsImage reports whether a file that begins with head is an image, though perhaps of a format that Read refuses.
func IsImage(head []byte) bool {
	c := find(codecs, head)
	if c != nil && c.name == "Netpbm" { // text may begin with "P5" too
		_, _, _, _, err := netpbmHeader(head)
		return err == nil || len(head) > 3 && head[3] == '#'
	}
	return c != nil || find(unread, head) != nil
}

// tagOf returns a number in a file's EXIF or TIFF tags, or 0. As in viewers, damaged metadata counts as none.
func tagOf(file []byte, format imagemeta.ImageFormat, name string) (value uint64) {
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: bytes.NewReader(file), ImageFormat: format, Sources: imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Tag == name && tag.Namespace == "IFD0" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			if v := reflect.ValueOf(tag.Value); v.CanUint() {
				value = v.Uint()
			}
			return imagemeta.ErrStopWalking
		},
	})
	return value
}

// decodeTIFF guards against two kinds of file that the library would misread.
func decodeTIFF(file []byte) (image.Image, error) {
	const separatePlanes, group3, group4, blackIsZero = 2, 3, 4, 1
	tag := func(name string) uint64 { return tagOf(file, imagemeta.TIFF, name) }
	if tag("PlanarConfiguration") == separatePlanes && tag("SamplesPerPixel") > 1 {
		return nil, tiff.UnsupportedError("a plane for each channel")
	}
	img, err := tiff.Decode(bytes.NewReader(file))
	if fax, ok := img.(*image.Gray); ok && slices.Contains([]uint64{group3, group4}, tag("Compression")) && tag("PhotometricInterpretation") == blackIsZero {
		for i, v := range fax.Pix {
			fax.Pix[i] = ^v
		}
	}
	return img, err
}

// decodePNG also takes a file that ends after its pixels, without the closing chunk.
func decodePNG(file []byte) (image.Image, error) {
	const signature, frame, end = 8, 12, "\x00\x00\x00\x00IEND\xae\x42\x60\x82"
	whole, last := signature, ""
	for last != "IEND" && len(file)-whole >= frame && uint64(binary.BigEndian.Uint32(file[whole:])) <= uint64(len(file)-whole-frame) {
		whole, last = whole+frame+int(binary.BigEndian.Uint32(file[whole:])), string(file[whole+4:whole+8])
	}
	if last == "IEND" {
		return png.Decode(bytes.NewReader(file))
	}
	img, err := png.Decode(bytes.NewReader(append(file[:whole:whole], end...)))
	if err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	return img, nil
}

// decodeGIF returns the first frame, at its place on the screen.
func decodeGIF(file []byte) (image.Image, error) {
	img, err := gif.Decode(bytes.NewReader(file))
	frame, ok := img.(*image.Paletted)
	if !ok {
		return nil, err
	}
	screen := image.Rect(0, 0, int(binary.LittleEndian.Uint16(file[6:])), int(binary.LittleEndian.Uint16(file[8:])))
	background := max(slices.Index(frame.Palette, color.Color(color.RGBA{})), 0)
	whole := &image.Paletted{Pix: bytes.Repeat([]byte{byte(background)}, screen.Dx()*screen.Dy()), Stride: screen.Dx(), Rect: screen, Palette: frame.Palette}
	for y := frame.Rect.Min.Y; y < frame.Rect.Max.Y; y++ {
		copy(whole.Pix[whole.PixOffset(frame.Rect.Min.X, y):], frame.Pix[frame.PixOffset(frame.Rect.Min.X, y):][:frame.Rect.Dx()])
	}
	return whole, nil
}

func decodeBMP(file []byte) (image.Image, error) {
	img, err := bmp.Decode(bytes.NewReader(file))
	if p, ok := img.(*image.Paletted); ok && len(p.Palette) == 256 { // the format has no grey but by a palette
		for i, c := range p.Palette {
			if c != (color.RGBA{R: uint8(i), G: uint8(i), B: uint8(i), A: 255}) {
				return img, err
			}
		}
		return &image.Gray{Pix: p.Pix, Stride: p.Stride, Rect: p.Rect}, err
	}
	return withoutUnusedAlpha(img), err
}

// withoutUnusedAlpha is for decoders that give an alpha channel whether or not the file has one.
func withoutUnusedAlpha(img image.Image) image.Image {
	if p, ok := img.(*image.NRGBA); ok && p.Opaque() {
		return &image.RGBA{Pix: p.Pix, Stride: p.Stride, Rect: p.Rect}
	}
	return img
}

var netpbmFields = sync.OnceValue(func() *regexp.Regexp {
	const field = `(?:\s|#[^\n]*\n)+(\d{1,9})`
	return regexp.MustCompile(`^P[56]` + field + field + field + `\s`)
})

// netpbmHeader reads the header of a binary PGM or PPM file.
func netpbmHeader(file []byte) (width, height, most int, samples []byte, err error) {
	fields := netpbmFields().FindSubmatch(file[:min(len(file), 4096)])
	if fields == nil {
		return 0, 0, 0, nil, stream.Corrupt("the header of a PGM or PPM file is damaged")
	}
	width, _ = strconv.Atoi(string(fields[1]))
	height, _ = strconv.Atoi(string(fields[2]))
	if most, _ = strconv.Atoi(string(fields[3])); most == 0 || most > 0xffff {
		err = stream.Corrupt("the header declares samples up to %d", most)
	}
	return width, height, most, file[len(fields[0]):], err
}

func netpbmConfig(r io.Reader) (image.Config, error) {
	head, _ := io.ReadAll(io.LimitReader(r, 4096))
	width, height, _, _, err := netpbmHeader(head)
	return image.Config{Width: width, Height: height}, err
}

func decodeNetpbm(file []byte) (image.Image, error) {
	width, height, most, samples, err := netpbmHeader(file)
	bounds, channels, depth := image.Rect(0, 0, width, height), 1+2*int(file[1]-'5'), 1+min(most>>8, 1)
	if err != nil || len(samples) < width*height*channels*depth {
		return nil, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	next := func() uint16 {
		v := int(samples[0])<<(8*depth-8) | int(samples[depth-1])
		samples = samples[depth:]
		return uint16((min(v, most)*0xffff + most/2) / most)
	}
	var img draw.Image
	switch channels * depth {
	case 1:
		img = image.NewGray(bounds)
	case 2:
		img = image.NewGray16(bounds)
	case 3:
		img = image.NewRGBA(bounds)
	default:
		img = image.NewRGBA64(bounds)
	}
	for i := range width * height {
		if channels == 1 {
			img.Set(i%width, i/width, color.Gray16{Y: next()})
		} else {
			img.Set(i%width, i/width, color.RGBA64{R: next(), G: next(), B: next(), A: 0xffff})
		}
	}
	return img, nil
}
