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
	"math/bits"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/format/protomsg"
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

type message = protomsg.Message
