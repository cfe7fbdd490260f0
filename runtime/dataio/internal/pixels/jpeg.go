package pixels

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"io"
	"slices"
)

// The markers of JPEG (ITU-T T.81, table B.1).
const (
	baselineFrame    = 0xc0
	extendedFrame    = 0xc1
	progressiveFrame = 0xc2
	huffmanTables    = 0xc4
	firstRestart     = 0xd0
	startOfImage     = 0xd8
	endOfImage       = 0xd9
	startOfScan      = 0xda
	restartInterval  = 0xdd
)

// A segment is a marker's content, and for a scan the coded data after it.
type segment struct {
	marker         byte
	content, coded []byte
}

// segmentsOf cuts a file up, as far as it is whole, and reports whether it has its end marker.
func segmentsOf(file []byte) (segments []segment, ended bool) {
	// next returns the position of the next marker that is not a restart, or the file's length.
	next := func(i int) int {
		for {
			n := bytes.IndexByte(file[i:], 0xff)
			if n < 0 || i+n+1 == len(file) {
				return len(file)
			}
			if i += n + 1; file[i] != 0 && file[i] != 0xff && (file[i] < firstRestart || file[i] > startOfImage) {
				return i - 1
			}
		}
	}
	for i := next(0); i < len(file); {
		if file[i+1] == endOfImage {
			return segments, true
		}
		if i+4 > len(file) {
			break
		}
		end := i + 2 + int(binary.BigEndian.Uint16(file[i+2:]))
		if end < i+4 || end > len(file) {
			break
		}
		after := next(end)
		segments, i = append(segments, segment{file[i+1], file[i+4 : end], file[end:after]}), after
	}
	return segments, false
}

// decodeJPEG mends two kinds of file that other programs open and image/jpeg does not.
func decodeJPEG(file []byte) (image.Image, error) {
	segments, ended := segmentsOf(file)
	f := frameOf(segments)
	if !ended && (f == nil || !f.isComplete()) {
		return nil, io.ErrUnexpectedEOF
	}
	var err error
	switch {
	case f != nil && f.hasMiscountedRestarts:
		file, err = f.asBaseline(segments)
	case !ended:
		file = slices.Concat(file, []byte{0xff, endOfImage})
	}
	var img image.Image
	if err == nil {
		img, err = jpeg.Decode(bytes.NewReader(file))
	}
	if err != nil && !ended {
		return nil, io.ErrUnexpectedEOF
	}
	if subsampled, ok := img.(*image.YCbCr); ok && err == nil {
		return withFullChroma(subsampled), nil
	}
	return img, err
}

// A frame is what a file's headers say of its image.
type frame struct {
	header        []byte
	width, height int
	components    []component
	// maxH and maxV are the blocks across and down a minimum coded unit (MCU).
	maxH, maxV  int
	progressive bool
	// hasMiscountedRestarts is set if a scan has restart markers and one component, which has several blocks in an MCU.
	// The standard then counts blocks between the markers, but image/jpeg counts MCUs.
	hasMiscountedRestarts bool
}

type component struct {
	id   byte
	h, v int
	// finished has a bit for each coefficient whose last bit some scan has.
	finished uint64
	// blocks has rows of stride blocks, each in zigzag order.
	blocks [][64]int16
	stride int
}

// A scan is a band of coefficients, at some precision, of some components.
type scan struct {
	components []*component
	// tables has the numbers of each one's DC and AC Huffman tables, four bits each.
	tables      []byte
	first, last int
	refines     bool
	shift       int
}

// frameOf returns nil for headers that it does not understand, and leaves those to image/jpeg.
func frameOf(segments []segment) (f *frame) {
	restarts := false
	for _, s := range segments {
		switch b := s.content; s.marker {
		case baselineFrame, extendedFrame, progressiveFrame:
			if f != nil || len(b) < 9 || len(b) != 6+3*int(b[5]) || b[5] > 4 {
				return nil
			}
			f = &frame{header: b, height: int(binary.BigEndian.Uint16(b[1:])), width: int(binary.BigEndian.Uint16(b[3:])), progressive: s.marker == progressiveFrame}
			for spec := range slices.Chunk(b[6:], 3) {
				c := component{id: spec[0], h: int(spec[1] >> 4), v: int(spec[1] & 15)}
				if c.h < 1 || c.h > 4 || c.v < 1 || c.v > 4 {
					return nil
				}
				f.components, f.maxH, f.maxV = append(f.components, c), max(f.maxH, c.h), max(f.maxV, c.v)
			}
		case restartInterval:
			restarts = len(b) == 2 && b[0]|b[1] != 0
		case startOfScan:
			sc := f.scanOf(b)
			if sc == nil {
				return nil
			}
			for _, c := range sc.components {
				if sc.shift == 0 {
					c.finished |= (2<<sc.last - 1) &^ (1<<sc.first - 1)
				}
				f.hasMiscountedRestarts = f.hasMiscountedRestarts || restarts && len(sc.components) == 1 && len(f.components) > 1 && c.h*c.v > 1
			}
		}
	}
	return f
}

func (f *frame) scanOf(header []byte) *scan {
	if f == nil || len(header) < 6 || len(header) != 4+2*int(header[0]) {
		return nil
	}
	s, band := &scan{last: 63}, header[len(header)-3:]
	if f.progressive {
		s.first, s.last, s.refines, s.shift = int(band[0]), int(band[1]), band[2]>>4 != 0, int(band[2]&15)
	}
	for spec := range slices.Chunk(header[1:len(header)-3], 2) {
		k := slices.IndexFunc(f.components, func(c component) bool { return c.id == spec[0] })
		if k < 0 || s.first > s.last || s.last > 63 {
			return nil
		}
		s.components, s.tables = append(s.components, &f.components[k]), append(s.tables, spec[1])
	}
	return s
}

// isComplete reports whether no scan is lacking. A progressive file that is cut between two would decode, but blurred.
func (f *frame) isComplete() bool {
	return !slices.ContainsFunc(f.components, func(c component) bool { return ^c.finished != 0 })
}
