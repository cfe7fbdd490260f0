package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/compress/brotli"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/compress/lz4"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/plain"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/status"
)

var codecs = map[format.CompressionCodec]compress.Codec{
	format.Snappy: new(snappy.Codec), format.Gzip: new(gzip.Codec), format.Zstd: new(zstd.Codec),
	format.Brotli: new(brotli.Codec), format.Lz4Raw: new(lz4.Codec),
}

var encodings = map[format.Encoding]encoding.Encoding{
	format.Plain: new(plain.Encoding), format.RLE: new(rle.Encoding), format.ByteStreamSplit: new(bytestreamsplit.Encoding),
	format.DeltaBinaryPacked: new(delta.BinaryPackedEncoding), format.DeltaLengthByteArray: new(delta.LengthByteArrayEncoding),
	format.DeltaByteArray: new(delta.ByteArrayEncoding),
}

// plainDictionary is the deprecated name of format.RLEDictionary, which many files still have.
const plainDictionary format.Encoding = 2

var errShortPage = errors.New("a page does not have the bytes or the values that it declares")

// A pageReader gathers a leaf's values from its pages, in their physical type.
type pageReader struct {
	*leaf
	// values has those that are present: byte arrays as Text, and the rest as Int or Float.
	values column.Column
	// dictionary is that of the current chunk. For byte arrays its codes point into the texts of values.
	dictionary column.Column
	// The levels of every entry. definitions stays empty while all values are present.
	entries                  int
	definitions, repetitions []uint8

	buffer, levels []byte
	indices        []int32
}

// read returns a leaf's column.
func (l *leaf) read(file io.ReaderAt, size int64, groups []format.RowGroup, rows int) (*column.Column, error) {
	if l.lists > 1 {
		return nil, status.Errorf(status.Unimplemented, "", "a table cannot hold lists of lists; pick the other columns with dataio.Columns")
	}
	r := &pageReader{leaf: l}
	switch l.Type.V {
	case format.Float, format.Double:
		r.values.Floats = make([]float64, 0, rows)
	case format.Boolean, format.Int32, format.Int64:
		r.values.Type, r.values.Ints = column.Int, make([]int64, 0, rows)
	default:
		r.values.Type, r.values.Codes = column.Text, make([]int32, 0, rows)
	}
	var chunk []byte
	for _, g := range groups {
		meta := &g.Columns[l.index].MetaData
		if meta.NumValues == 0 {
			continue
		}
		start := meta.DataPageOffset
		if meta.DictionaryPageOffset > 0 {
			start = min(start, meta.DictionaryPageOffset)
		}
		var err error
		if chunk, err = readAt(file, size, start, meta.TotalCompressedSize, chunk); err != nil {
			return nil, err
		}
		r.dictionary = column.Column{}
		for rest, end := chunk, r.entries+int(meta.NumValues); r.entries < end; {
			scope.ExitIfCancelled()
			if rest, err = r.readPage(rest, meta, end-r.entries); err != nil {
				return nil, err
			}
		}
	}
	c, err := r.assemble()
	if err == nil && c.Len() != rows {
		err = fmt.Errorf("it has %d rows of %d", c.Len(), rows)
	}
	return c, err
}

// readPage reads the page that starts data, which has at most some entries, and returns what follows it.
func (r *pageReader) readPage(data []byte, chunk *format.ColumnMetaData, most int) (rest []byte, err error) {
	var header format.PageHeader
	if data, err = decodeThrift(data, &header); err != nil {
		return nil, fmt.Errorf("a page's header is damaged: %w", err)
	}
	size := int(header.UncompressedPageSize)
	if header.CompressedPageSize < 0 || int(header.CompressedPageSize) > len(data) || size < 0 || int64(size) > chunk.TotalUncompressedSize {
		return nil, errShortPage
	}
	data, rest = data[:header.CompressedPageSize], data[header.CompressedPageSize:]
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(data) {
		return nil, errors.New("a page fails its checksum")
	}
	var (
		repetitions, definitions []byte
		v1, v2, codec            = header.DataPageHeader.V, header.DataPageHeaderV2.V, chunk.Codec
		entries, coding          = int(v1.NumValues), v1.Encoding
	)
	if header.Type == format.DataPageV2 { // its levels are not compressed
		a, b := int(v2.RepetitionLevelsByteLength), int(v2.DefinitionLevelsByteLength)
		if a < 0 || b < 0 || a+b > min(len(data), size) {
			return nil, errShortPage
		}
		repetitions, definitions, data, size = data[:a], data[a:a+b], data[a+b:], size-a-b
		if entries, coding = int(v2.NumValues), v2.Encoding; v2.IsCompressed.Valid && !v2.IsCompressed.V {
			codec = format.Uncompressed
		}
	}
	if data, err = r.decompress(codec, data, size); err != nil {
		return nil, err
	}
	switch header.Type {
	case format.DictionaryPage:
		r.dictionary = column.Column{Texts: r.values.Texts}
		err = r.decode(&r.dictionary, format.Plain, data, int(header.DictionaryPageHeader.V.NumValues))
		r.values.Texts = r.dictionary.Texts
		return rest, err
	case format.DataPage:
		if r.lists > 0 {
			repetitions, data = cutPrefixed(data)
		}
		if r.defined > 0 {
			definitions, data = cutPrefixed(data)
		}
	case format.IndexPage:
		return rest, nil
	}
	if entries < 0 || entries > most {
		return nil, errShortPage
	}
	present, err := r.readLevels(repetitions, definitions, entries)
	if err != nil || present == 0 {
		return rest, err
	}
	return rest, r.decode(&r.values, coding, data, present)
}

func (r *pageReader) decompress(codec format.CompressionCodec, data []byte, size int) (_ []byte, err error) {
	switch {
	case codec == format.Uncompressed || size == 0 && len(data) == 0:
		return data, nil
	case codecs[codec] == nil:
		return nil, status.Errorf(status.Unimplemented, "", "it is compressed with %v; save it with snappy, zstd, gzip, brotli or lz4", codec)
	case !expandsTo(codec, data, size):
		return nil, errShortPage
	}
	r.buffer, err = codecs[codec].Decode(slices.Grow(r.buffer[:0], size)[:size], data)
	return r.buffer, err
}

// cutPrefixed cuts off a run of bytes that follows its length. It is empty if that is wrong.
func cutPrefixed(data []byte) (run, rest []byte) {
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, nil
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return data[4:end], data[end:]
}

// readLevels notes the levels of a page's entries, and returns how many have a value.
func (r *pageReader) readLevels(repetitions, definitions []byte, entries int) (present int, err error) {
	decode := func(data []byte, highest uint8) []uint8 {
		if !runsFit(data, bits.Len8(highest), entries) {
			err = errShortPage
		} else if err == nil {
			r.levels, err = (&rle.Encoding{BitWidth: bits.Len8(highest)}).DecodeLevels(r.levels, data)
		}
		if err == nil && len(r.levels) < entries {
			err = errShortPage
		}
		return r.levels[:min(entries, len(r.levels))]
	}
	if r.lists > 0 {
		r.repetitions = append(r.repetitions, decode(repetitions, r.lists)...)
	}
	if present = entries; r.defined > 0 {
		levels := decode(definitions, r.defined)
		if r.defined > 1 && len(levels) > 0 && slices.Max(levels) > r.defined {
			return 0, errShortPage
		}
		if present = bytes.Count(levels, []byte{r.defined}); present < entries || r.definitions != nil || r.lists > 0 {
			r.definitions = append(append(r.definitions, bytes.Repeat([]byte{r.defined}, r.entries-len(r.definitions))...), levels...)
		}
	}
	r.entries += entries
	return present, err
}

// decode appends a page's n values to a column.
func (r *pageReader) decode(to *column.Column, coding format.Encoding, data []byte, n int) (err error) {
	if n < 0 || !valuesFit(coding, data, n) {
		return errShortPage
	} else if coding == format.RLEDictionary || coding == plainDictionary {
		return r.lookUp(data, n)
	}
	e, want := encodings[coding], to.Len()+n
	if e == nil {
		return status.Errorf(status.Unimplemented, "", "its encoding is %v; save it with a plain one", coding)
	}
	switch r.Type.V {
	case format.Boolean:
		packed, failure := e.DecodeBoolean(nil, data)
		for i := range min(n, 8*len(packed)) {
			to.Ints = append(to.Ints, int64(packed[i/8]>>(i%8)&1))
		}
		err = failure
	case format.Int32:
		to.Ints, err = appendConverted(to.Ints, e.DecodeInt32, data)
	case format.Int64:
		to.Ints, err = appendInPlace(to.Ints, e.DecodeInt64, data)
	case format.Float:
		to.Floats, err = appendConverted(to.Floats, e.DecodeFloat, data)
	case format.Double:
		to.Floats, err = appendInPlace(to.Floats, e.DecodeDouble, data)
	case format.ByteArray:
		block, offsets, failure := e.DecodeByteArray(make([]byte, 0, len(data)), data, make([]uint32, 0, min(n, len(data))+1))
		texts := string(block)
		for k := 1; failure == nil && k < len(offsets); k++ {
			to.Codes, to.Texts = append(to.Codes, int32(len(to.Texts))), append(to.Texts, texts[offsets[k-1]:offsets[k]])
		}
		err = failure
	default:
		width := int(r.TypeLength.V)
		if r.Type.V == format.Int96 {
			width = 12
		}
		if coding == format.Plain && width > 0 {
			data = data[:len(data)-len(data)%width]
		}
		block, failure := e.DecodeFixedLenByteArray(nil, data, width)
		for texts := string(block); failure == nil && width > 0 && len(texts) >= width; texts = texts[width:] {
			to.Codes, to.Texts = append(to.Codes, int32(len(to.Texts))), append(to.Texts, texts[:width])
		}
		err = failure
	}
	if err == nil && to.Len() < want {
		return errShortPage
	}
	// Some writers pad a page with zeros.
	to.Floats, to.Ints, to.Codes = to.Floats[:min(want, len(to.Floats))], to.Ints[:min(want, len(to.Ints))], to.Codes[:min(want, len(to.Codes))]
	return err
}

func appendInPlace[T any](to []T, decode func([]T, []byte) ([]T, error), data []byte) ([]T, error) {
	values, err := decode(to[len(to):], data)
	return append(to, values...), err
}

func appendConverted[From int32 | float32, To int64 | float64](to []To, decode func([]From, []byte) ([]From, error), data []byte) ([]To, error) {
	values, err := decode(nil, data)
	for _, v := range values {
		to = append(to, To(v))
	}
	return to, err
}

// lookUp appends the n entries of the dictionary that a page lists.
func (r *pageReader) lookUp(data []byte, n int) (err error) {
	if r.indices, err = new(rle.DictionaryEncoding).DecodeInt32(r.indices, data); err != nil {
		return err
	}
	highest := uint32(0)
	for _, index := range r.indices[:min(n, len(r.indices))] {
		highest = max(highest, uint32(index))
	}
	if len(r.indices) < n || highest >= uint32(r.dictionary.Len()) {
		return errors.New("a page does not fit its dictionary")
	}
	to, from, indices := &r.values, &r.dictionary, r.indices[:n]
	to.Floats, to.Ints, to.Codes = appendAt(to.Floats, from.Floats, indices), appendAt(to.Ints, from.Ints, indices), appendAt(to.Codes, from.Codes, indices)
	return nil
}

func appendAt[T any](to, from []T, indices []int32) []T {
	if len(from) == 0 {
		return to
	}
	to = slices.Grow(to, len(indices))[:len(to)+len(indices)]
	added := to[len(to)-len(indices):]
	for k, i := range indices {
		added[k] = from[i]
	}
	return to
}

// assemble puts the values in their rows.
func (r *pageReader) assemble() (*column.Column, error) {
	c, err := r.interpret(&r.values)
	if err != nil {
		return nil, err
	}
	if c.Name, c.Position = r.name, r.index+1; r.lists > 0 {
		return r.listsAsText(c), nil
	} else if r.definitions == nil {
		return c.Settled(), nil
	}
	rows, next := make([]int32, len(r.definitions)), int32(0)
	for i, level := range r.definitions {
		if rows[i] = -1; level == r.defined {
			rows[i] = next
			next++
		}
	}
	return c.TakeOrMissing(rows), nil
}

// listsAsText spells each row's list as JSON.
func (r *pageReader) listsAsText(elements *column.Column) *column.Column {
	var (
		lists column.Dictionary
		list  []string
		next  int
	)
	for i, level := range r.definitions {
		switch {
		case level < r.element:
		case level < r.defined:
			list = append(list, "null")
		case elements.Type == column.Text || elements.Type == column.Time:
			quoted, _ := json.Marshal(elements.Text(next))
			list, next = append(list, string(quoted)), next+1
		default:
			list, next = append(list, elements.Text(next)), next+1
		}
		if i+1 < len(r.repetitions) && r.repetitions[i+1] > 0 {
			continue
		}
		if level+1 < r.element {
			lists.Add("")
		} else {
			lists.Add("[" + strings.Join(list, ",") + "]")
		}
		list = list[:0]
	}
	return lists.Column(r.name)
}
