package pixels

import "image"

// withFullChroma interpolates chroma that has half the width, or half the size, as browsers and Pillow do.
// Package image would repeat each sample, which gives edges between colours a fringe. img must begin at the origin.
func withFullChroma(img *image.YCbCr) *image.YCbCr {
	halfHeight := img.SubsampleRatio == image.YCbCrSubsampleRatio420
	if !halfHeight && img.SubsampleRatio != image.YCbCrSubsampleRatio422 {
		return img
	}
	size := img.Rect.Size()
	// neighbours returns the nearest sample along an axis, and the next nearest.
	neighbours := func(i, n int) (near, far int) { return i / 2, min(max(i/2+2*(i%2)-1, 0), (n-1)/2) }
	enlarged := func(plane []byte) []byte {
		full := make([]byte, size.X*size.Y)
		for y := range size.Y {
			nearRow, farRow := y, y
			if halfHeight {
				nearRow, farRow = neighbours(y, size.Y)
			}
			a, b, row := plane[nearRow*img.CStride:], plane[farRow*img.CStride:], full[y*size.X:][:size.X]
			for x := range row {
				near, far := neighbours(x, size.X)
				row[x] = byte((9*int(a[near]) + 3*int(a[far]) + 3*int(b[near]) + int(b[far]) + 8) / 16)
			}
		}
		return full
	}
	full := *img
	full.Cb, full.Cr, full.CStride, full.SubsampleRatio = enlarged(img.Cb), enlarged(img.Cr), size.X, image.YCbCrSubsampleRatio444
	return &full
}
