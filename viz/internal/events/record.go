// Package events writes and reads training runs as TensorBoard's event files.
//
// A run is a folder of files, one or more for each time that it was started. A file is
// a series of checksummed records, each an Event in the wire format of protocol buffers.
package events

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// The fields of TensorBoard's messages.
const (
	eventTime, eventStep, eventVersion, eventSummary, eventSession = 1, 2, 3, 5, 7

	sessionStatus, sessionStart = 1, 1
	summaryValue                = 1

	valueTag, valueNumber, valueHistogram, valueTensor, valueMetadata = 1, 2, 5, 8, 9

	// valueExact is our own, and other readers pass over it. It has a number that Float32 would round.
	valueExact = 1000

	metadataPlugin, pluginName = 1, 1

	histogramMin, histogramMax, histogramCount, histogramSum = 1, 2, 3, 4
	histogramSquares, histogramLimits, histogramBuckets      = 5, 6, 7

	tensorType, tensorShape, tensorContent, tensorFloats, tensorDoubles, tensorStrings = 1, 2, 4, 5, 6, 8

	shapeAxis, axisSize               = 2, 1
	typeFloat, typeDouble, typeString = 1, 2, 7
)

const (
	// A record is its length, that one's checksum, the data, and the data's checksum.
	headerSize, checksumSize = 12, 4
	// largestRecord is far above any scalar or histogram. Larger records, such as videos, are passed over.
	largestRecord = 64 << 20
)

func checksum(data []byte) uint32 {
	return bits.RotateLeft32(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)), -15) + 0xa282ead8
}

func appendRecord(file, data []byte) []byte {
	file = binary.LittleEndian.AppendUint64(file, uint64(len(data)))
	file = binary.LittleEndian.AppendUint32(file, checksum(file[len(file)-8:]))
	return binary.LittleEndian.AppendUint32(append(file, data...), checksum(data))
}

// errDamaged marks a record that will never be readable, unlike one that is only unfinished.
var errDamaged = errors.New("it is damaged")

// readRecords visits the whole records from an offset on, and moves the offset past each.
func readRecords(file io.ReaderAt, offset *int64, size int64, visit func(message)) error {
	in := bufio.NewReaderSize(io.NewSectionReader(file, *offset, size-*offset), int(min(size-*offset, 1<<20)))
	var (
		header [headerSize]byte
		data   []byte
	)
	for size-*offset >= headerSize+checksumSize {
		scope.ExitIfCancelled()
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return err
		}
		length := binary.LittleEndian.Uint64(header[:])
		if checksum(header[:8]) != binary.LittleEndian.Uint32(header[8:]) {
			return fmt.Errorf("%w at byte %d", errDamaged, *offset)
		}
		if length > uint64(size-*offset-headerSize-checksumSize) {
			break
		}
		end := *offset + headerSize + int64(length) + checksumSize
		if length > largestRecord {
			in.Reset(io.NewSectionReader(file, end, size-end))
			*offset = end
			continue
		}
		data = append(data[:0], make([]byte, length+checksumSize)...)
		if _, err := io.ReadFull(in, data); err != nil {
			return err
		}
		if checksum(data[:length]) != binary.LittleEndian.Uint32(data[length:]) {
			return fmt.Errorf("%w at byte %d", errDamaged, *offset)
		}
		visit(data[:length])
		*offset = end
	}
	return nil
}

// A message is an encoded protocol buffer. It is read up to its first malformed field.
type message []byte

func (m message) with(field protowire.Number, payload []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), payload)
}

func (m message) withInt(field protowire.Number, n int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
}

func (m message) withFloat(field protowire.Number, x float32) message {
	return protowire.AppendFixed32(protowire.AppendTag(m, field, protowire.Fixed32Type), math.Float32bits(x))
}

func (m message) withDouble(field protowire.Number, x float64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), math.Float64bits(x))
}

func (m message) withDoubles(field protowire.Number, xs []float64) message {
	packed := make([]byte, 0, 8*len(xs))
	for _, x := range xs {
		packed = protowire.AppendFixed64(packed, math.Float64bits(x))
	}
	return m.with(field, packed)
}

// all yields the payload of each occurrence of a field.
func (m message) all(field protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for rest := m; len(rest) > 0; {
			number, kind, n := protowire.ConsumeTag(rest)
			if n < 0 || kind == protowire.StartGroupType {
				return
			}
			size := protowire.ConsumeFieldValue(number, kind, rest[n:])
			if size < 0 {
				return
			}
			payload := rest[n : n+size]
			if rest = rest[n+size:]; kind == protowire.BytesType {
				payload, _ = protowire.ConsumeBytes(payload)
			}
			if number == field && !yield(payload) {
				return
			}
		}
	}
}

// get returns the payload of a field, or nil.
func (m message) get(field protowire.Number) (last message) {
	for payload := range m.all(field) {
		last = payload
	}
	return last
}

func (m message) integer(field protowire.Number) int {
	n, _ := protowire.ConsumeVarint(m.get(field))
	return int(n)
}

// numbers returns a field of floats of 4 or 8 bytes, packed or not.
func (m message) numbers(field protowire.Number, width int) (xs []float64) {
	for payload := range m.all(field) {
		for ; len(payload) >= width; payload = payload[width:] {
			if width == 4 {
				xs = append(xs, float64(math.Float32frombits(binary.LittleEndian.Uint32(payload))))
			} else {
				xs = append(xs, math.Float64frombits(binary.LittleEndian.Uint64(payload)))
			}
		}
	}
	return xs
}

func (m message) double(field protowire.Number) float64 {
	return append(m.numbers(field, 8), 0)[0]
}
