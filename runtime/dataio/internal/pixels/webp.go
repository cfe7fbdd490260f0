package pixels

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/draw"
	"io"
	"slices"

	"golang.org/x/image/webp"
)

// decodeWebP returns a still image, or the first frame of an animation.
func decodeWebP(file []byte) (image.Image, error) {
	const header, flags, animated, hasAlpha = 12, 20, 1 << 1, 1 << 4
	if len(file) < 30 || string(file[header:header+4]) != "VP8X" || file[flags]&animated == 0 {
		return decodeStillWebP(file)
	}
	uint24 := func(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }
	screen := image.Rect(0, 0, uint24(file[24:])+1, uint24(file[27:])+1)
	for rest := file[header:]; len(rest) >= 8; {
		size := int(binary.LittleEndian.Uint32(rest[4:]))
		if size > len(rest)-8 {
			break
		}
		name, chunk := string(rest[:4]), rest[8:8+size]
		if rest = rest[min(8+size+size%2, len(rest)):]; name != "ANMF" || size < 20 {
			continue
		}
		// A frame has its place and size, and then the chunks of a still image, which the library can read.
		at := image.Pt(2*uint24(chunk), 2*uint24(chunk[3:]))
		place := image.Rect(0, 0, uint24(chunk[6:])+1, uint24(chunk[9:])+1).Add(at)
		still := slices.Concat([]byte("RIFF\x00\x00\x00\x00WEBPVP8X\x0a\x00\x00\x00\x00\x00\x00\x00"), chunk[6:12], chunk[16:])
		binary.LittleEndian.PutUint32(still[4:], uint32(len(still)-8))
		if string(chunk[16:20]) == "ALPH" {
			still[flags] = hasAlpha
		}
		if !place.In(screen) {
			break
		}
		frame, err := decodeStillWebP(still)
		if err != nil || place == screen {
			return frame, err
		}
		whole := image.NewNRGBA(screen)
		draw.Draw(whole, place, frame, image.Point{}, draw.Src)
		return whole, nil
	}
	return nil, io.ErrUnexpectedEOF
}

func decodeStillWebP(file []byte) (image.Image, error) {
	switch img, err := webp.Decode(bytes.NewReader(file)); img := img.(type) {
	case *image.YCbCr:
		return withoutUnusedAlpha(fromVideoRange(img)), err
	case *image.NYCbCrA:
		rgba := fromVideoRange(&img.YCbCr)
		for i := range len(rgba.Pix) / 4 {
			rgba.Pix[4*i+3] = img.A[img.AOffset(i%rgba.Rect.Dx(), i/rgba.Rect.Dx())]
		}
		return rgba, err
	default:
		return withoutUnusedAlpha(img), err
	}
}

// fromVideoRange converts lossy WebP, whose luma runs from 16 to 235 (ITU-R 601). Package image would take
// it for JPEG's full range, and wash the colours out.
func fromVideoRange(img *image.YCbCr) *image.NRGBA {
	size := img.Rect.Size()
	out := image.NewNRGBA(image.Rectangle{Max: size})
	img = withFullChroma(img)
	for y := range size.Y {
		for x := range size.X {
			at := y*img.CStride + x
			luma, cb, cr := 1.1644*(float32(img.Y[y*img.YStride+x])-16), float32(img.Cb[at])-128, float32(img.Cr[at])-128
			for k, v := range [4]float32{luma + 1.596*cr, luma - 0.3918*cb - 0.813*cr, luma + 2.0172*cb, 255} {
				out.Pix[y*out.Stride+4*x+k] = uint8(min(max(v+0.5, 0), 255))
			}
		}
	}
	return out
}
