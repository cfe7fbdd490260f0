package pixels

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
)

// asBaseline rewrites a JPEG file as one baseline scan with no restart markers, as jpegtran would.
// It decodes only as far as the quantised coefficients (T.81, annexes F and G), so nothing is lost.
func (f *frame) asBaseline(segments []segment) ([]byte, error) {
	for k := range f.components {
		c := &f.components[k]
		c.stride = ceilDiv(f.width, 8*f.maxH) * c.h
		c.blocks = make([][64]int16, c.stride*ceilDiv(f.height, 8*f.maxV)*c.v)
	}
	out, d := []byte{0xff, startOfImage}, entropyDecoder{tables: map[byte]*huffmanTable{}}
	for _, s := range segments {
		switch s.marker {
		case baselineFrame, extendedFrame, progressiveFrame:
		case huffmanTables:
			d.defineTables(s.content)
		case restartInterval:
			d.interval = int(binary.BigEndian.Uint16(append(s.content[:len(s.content):len(s.content)], 0, 0)))
		case startOfScan:
			scope.ExitIfCancelled()
			d.decodeScan(f, f.scanOf(s.content), s.coded)
		default:
			out = appendSegment(out, s.marker, s.content)
		}
		if d.failed {
			return nil, stream.Corrupt("the coded data of the JPEG file is damaged")
		}
	}
	return f.appendScan(appendSegment(out, baselineFrame, f.header)), nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func appendSegment(out []byte, marker byte, content []byte) []byte {
	return append(binary.BigEndian.AppendUint16(append(out, 0xff, marker), uint16(len(content)+2)), content...)
}

// eachBlock visits the blocks of some components in the order of a scan, with the number of each one's
// MCU and of its component, until visit returns false.
func (f *frame) eachBlock(components []*component, visit func(unit, k int, block *[64]int16) bool) {
	if c := components[0]; len(components) == 1 {
		across, down := ceilDiv(f.width*c.h, 8*f.maxH), ceilDiv(f.height*c.v, 8*f.maxV)
		for unit := 0; unit < across*down && visit(unit, 0, &c.blocks[unit/across*c.stride+unit%across]); unit++ {
		}
		return
	}
	across := ceilDiv(f.width, 8*f.maxH)
	for unit := range across * ceilDiv(f.height, 8*f.maxV) {
		for k, c := range components {
			for i := range c.h * c.v {
				if !visit(unit, k, &c.blocks[(unit/across*c.v+i/c.h)*c.stride+unit%across*c.h+i%c.h]) {
					return
				}
			}
		}
	}
}

// A huffmanTable has the number of codes of each length from 1 to 16, and their symbols in order.
type huffmanTable struct{ counts, symbols []byte }

// An entropyDecoder reads the coded data of scans.
type entropyDecoder struct {
	// tables is keyed by the class, which is 0x10 for AC, plus the number.
	tables   map[byte]*huffmanTable
	interval int
	data     []byte
	// current has unread bits left. emptyBlocks counts the blocks that remain of a run with no new coefficients.
	current             byte
	unread, emptyBlocks int
	failed              bool
}

func (d *entropyDecoder) defineTables(b []byte) {
	for len(b) > 0 && !d.failed {
		end := 17
		for _, count := range b[1:min(17, len(b))] {
			end += int(count)
		}
		if d.failed = end > len(b); !d.failed {
			d.tables[b[0]], b = &huffmanTable{b[1:17], b[17:end]}, b[end:]
		}
	}
}

func (d *entropyDecoder) bits(n int) (value int) {
	for range n {
		if d.unread == 0 {
			if len(d.data) == 0 || d.data[0] == 0xff && (len(d.data) == 1 || d.data[1] != 0) {
				d.failed = true
				return 0
			}
			if d.current, d.data, d.unread = d.data[0], d.data[1:], 8; d.current == 0xff {
				d.data = d.data[1:]
			}
		}
		d.unread--
		value = value<<1 | int(d.current>>d.unread&1)
	}
	return value
}

// signed reads a value of a size, in which a leading 0 means a negative one.
func (d *entropyDecoder) signed(size int) int {
	value := d.bits(size)
	if size > 0 && value>>(size-1) == 0 {
		return value + 1 - 1<<size
	}
	return value
}

// symbol reads a Huffman code, and returns the halves of its symbol.
func (d *entropyDecoder) symbol(table *huffmanTable) (run, size int) {
	for length, code, index := 0, 0, 0; table != nil && length < 16; length++ {
		count := int(table.counts[length])
		if code = code<<1 | d.bits(1); code < count {
			return int(table.symbols[index+code] >> 4), int(table.symbols[index+code] & 15)
		}
		code, index = code-count, index+count
	}
	d.failed = true
	return 0, 0
}

func (d *entropyDecoder) decodeScan(f *frame, s *scan, coded []byte) {
	d.data, d.unread, d.emptyBlocks = coded, 0, 0
	predictions, lastUnit := make([]int, len(s.components)), 0
	var dc, ac []*huffmanTable
	for _, numbers := range s.tables {
		dc, ac = append(dc, d.tables[numbers>>4]), append(ac, d.tables[0x10|numbers&15])
	}
	f.eachBlock(s.components, func(unit, k int, block *[64]int16) bool {
		if unit != lastUnit && d.interval > 0 && unit%d.interval == 0 {
			var found bool
			_, d.data, found = bytes.Cut(d.data, []byte{0xff, firstRestart + byte((unit/d.interval-1)%8)})
			d.failed, d.unread, d.emptyBlocks = !found, 0, 0
			clear(predictions)
		}
		if lastUnit = unit; s.first == 0 && s.refines {
			block[0] |= int16(d.bits(1) << s.shift)
		} else if s.first == 0 {
			_, size := d.symbol(dc[k])
			predictions[k] += d.signed(size)
			block[0] = int16(predictions[k] << s.shift)
		}
		if s.last > 0 {
			d.decodeBand(s, ac[k], block)
		}
		return !d.failed
	})
}

// decodeBand reads a block's AC coefficients. A refining scan adds a bit to each that it passes which is not zero.
func (d *entropyDecoder) decodeBand(s *scan, table *huffmanTable, block *[64]int16) {
	i, step := max(s.first, 1), int16(1)<<s.shift
	// skip passes some zeros, and stops at the next one.
	skip := func(zeros int) {
		for ; i <= s.last && (zeros > 0 || s.refines && block[i] != 0); i++ {
			if !s.refines || block[i] == 0 {
				zeros--
			} else if d.bits(1) == 1 {
				block[i] += step * (block[i]>>15 | 1)
			}
		}
	}
	for ; d.emptyBlocks == 0 && i <= s.last && !d.failed; i++ {
		run, size := d.symbol(table)
		if size == 0 && run < 15 {
			d.emptyBlocks = 1<<run + d.bits(run)
			break
		}
		value := int16(d.signed(size)) * step
		if skip(run); i <= s.last {
			block[i] = value
		}
	}
	if d.emptyBlocks > 0 {
		if d.emptyBlocks--; s.refines {
			skip(64)
		}
	}
}

// appendScan writes all the coefficients, and the end of the file. Each code is a byte: 15 times the run, plus the size.
func (f *frame) appendScan(out []byte) []byte {
	const sizes = 15
	for class, count := range []byte{sizes, 16 * sizes} {
		table := make([]byte, 17, 17+int(count))
		table[0], table[8] = byte(class<<4), count
		for code := range count {
			table = append(table, code/sizes<<4|code%sizes)
		}
		out = appendSegment(out, huffmanTables, table)
	}
	header, components := []byte{byte(len(f.components))}, []*component(nil)
	for k := range f.components {
		header, components = append(header, f.components[k].id, 0), append(components, &f.components[k])
	}
	out = appendSegment(out, startOfScan, append(header, 0, 63, 0))
	pending, count := 0, 0
	put := func(value, n int) {
		for pending, count = pending<<n|value&(1<<n-1), count+n; count >= 8; count -= 8 {
			if out = append(out, byte(pending>>(count-8))); out[len(out)-1] == 0xff {
				out = append(out, 0)
			}
		}
	}
	putValue := func(run, value int) {
		size := min(bits.Len(uint(max(value, -value))), sizes-1)
		put(run*sizes+size, 8)
		put(value+value>>63, size)
	}
	predictions := make([]int, len(components))
	f.eachBlock(components, func(_, k int, block *[64]int16) bool {
		putValue(0, int(block[0])-predictions[k])
		predictions[k] = int(block[0])
		run := 0
		for _, value := range block[1:] {
			if run++; value == 0 {
				continue
			}
			for ; run > 16; run -= 16 {
				putValue(15, 0)
			}
			putValue(run-1, int(value))
			run = 0
		}
		if run > 0 {
			putValue(0, 0)
		}
		return true
	})
	put(-1, 7)
	return append(out, 0xff, endOfImage)
}
