package parquet

import (
	"encoding/binary"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
)

// The decoders allocate whatever their input declares, so a few damaged bytes could exhaust the memory.
// These functions check it against what the page's header declares.

// expandsTo reports whether compressed data declares no other size.
func expandsTo(codec format.CompressionCodec, data []byte, size int) bool {
	switch codec {
	case format.Snappy:
		declared, _ := binary.Uvarint(data)
		return declared == uint64(size)
	case format.Zstd:
		var frame zstd.Header
		return frame.Decode(data) == nil && frame.FrameContentSize <= uint64(size)
	}
	return true
}

// runsFit reports whether the RLE and bit-packed runs of values of some bits have not many more than n. Writers may pad them.
func runsFit(data []byte, width, n int) bool {
	const padding = 1 << 12
	for room := uint64(n) + padding; len(data) > 0; {
		header, length := binary.Uvarint(data)
		count, size := header>>1, uint64(width+7)/8
		if header&1 == 1 {
			count, size = 8*min(count, room), min(count, room)*uint64(width)
		}
		if length <= 0 || count > room {
			return false
		}
		room, data = room-count, data[min(uint64(length)+size, uint64(len(data))):]
	}
	return true
}

// valuesFit reports whether a page's values declare not many more than n.
func valuesFit(coding format.Encoding, data []byte, n int) bool {
	switch coding {
	case format.RLEDictionary, plainDictionary:
		return len(data) > 0 && runsFit(data[1:], int(data[0]), n)
	case format.RLE:
		runs, _ := cutPrefixed(data)
		return runsFit(runs, 1, n)
	case format.DeltaBinaryPacked, format.DeltaLengthByteArray, format.DeltaByteArray:
		var count uint64
		for range 3 { // the count follows the sizes of a block
			value, length := binary.Uvarint(data)
			count, data = value, data[max(length, 0):]
		}
		return count == uint64(n)
	}
	return true
}
