package parquet

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/plain"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/status"
)

// The sizes of a row group and of a page. A dictionary is used only if it fits in a page.
const (
	groupRows = 1 << 20
	pageRows  = 1 << 16
	pageBytes = 1 << 20
)

// Write writes columns, compressed with Snappy. A missing value is null.
func Write(w io.Writer, columns []*column.Column) error {
	rows := columns[0].Len()
	meta := format.FileMetaData{Version: 1, NumRows: int64(rows), CreatedBy: "gonabla", RowGroups: []format.RowGroup{}}
	meta.Schema = append(meta.Schema, format.SchemaElement{Name: "schema", NumChildren: thrift.New(int32(len(columns)))})
	for _, c := range columns {
		meta.Schema = append(meta.Schema, schemaOf(c))
	}
	var err error
	if meta.KeyValueMetadata, err = zoneMetadata(columns); err != nil {
		return err
	}
	if _, err := io.WriteString(w, Magic); err != nil {
		return err
	}
	offset := int64(len(Magic))
	for from := 0; from < rows; from += groupRows {
		to, chunks := min(from+groupRows, rows), make([]chunkWriter, len(columns))
		column.Each(len(columns), to-from, func(j int) { chunks[j].write(columns[j], meta.Schema[j+1].Type.V, from, to) })
		group := format.RowGroup{NumRows: int64(to - from), FileOffset: offset, Ordinal: int16(len(meta.RowGroups))}
		for _, chunk := range chunks {
			if _, err := w.Write(chunk.data); cmp.Or(chunk.err, err) != nil {
				return cmp.Or(chunk.err, err)
			}
			if chunk.DataPageOffset > 0 {
				chunk.DictionaryPageOffset = offset
			}
			chunk.DataPageOffset += offset
			group.Columns = append(group.Columns, format.ColumnChunk{MetaData: chunk.ColumnMetaData})
			group.TotalByteSize, offset = group.TotalByteSize+chunk.TotalUncompressedSize, offset+chunk.TotalCompressedSize
		}
		meta.RowGroups = append(meta.RowGroups, group)
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &meta)
	if err == nil {
		_, err = w.Write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), Magic...))
	}
	return err
}

func schemaOf(c *column.Column) format.SchemaElement {
	physical, logical := format.Int64, format.LogicalTypeValue(nil)
	e := format.SchemaElement{Name: c.Name, RepetitionType: thrift.New(format.Optional)}
	switch {
	case c.Type == column.Float && c.Narrow:
		physical = format.Float
	case c.Type == column.Float:
		physical = format.Double
	case c.Type == column.Bool:
		physical = format.Boolean
	case c.Type == column.Text:
		if physical = format.ByteArray; !slices.ContainsFunc(c.Texts, func(text string) bool { return !utf8.ValidString(text) }) {
			logical, e.ConvertedType = new(format.StringType), thrift.New(deprecated.UTF8)
		}
	case c.Type == column.Time && c.DateOnly:
		physical, logical, e.ConvertedType = format.Int32, new(format.DateType), thrift.New(deprecated.Date)
	case c.Type == column.Time:
		unit := format.TimeUnit{Value: new(format.MicroSeconds)}
		if c.Nanos {
			unit.Value = new(format.NanoSeconds)
		}
		logical = &format.TimestampType{IsAdjustedToUTC: c.Zone != nil, Unit: unit}
	}
	e.Type, e.LogicalType.Value = thrift.New(physical), logical
	return e
}

// zoneMetadata names the zones other than UTC as pandas does, since Parquet has no place for them.
func zoneMetadata(columns []*column.Column) ([]format.KeyValue, error) {
	pandas := pandasMetadata{IndexColumns: []any{}}
	for _, c := range columns {
		if c.Zone == nil || c.Zone == time.UTC && c.Offsets == nil {
			continue
		}
		entry := pandasColumn{Name: c.Name, FieldName: c.Name, PandasType: "datetimetz", NumpyType: "datetime64[us]"}
		if c.Nanos {
			entry.NumpyType = "datetime64[ns]"
		}
		// The local zone has no name that another machine would know.
		if named, err := time.LoadLocation(c.Zone.String()); err == nil && named != time.Local && c.FitsZone(named) {
			entry.Metadata.Timezone = named.String()
		} else if fixed := c.SharedOffset(); fixed != nil {
			entry.Metadata.Timezone = time.Unix(0, 0).In(fixed).Format("-07:00")
		} else {
			return nil, status.Errorf(status.InvalidArgument, "", "the times of column %.60q differ in their offsets, but Parquet keeps one named zone for a column; "+
				"choose it with InZone, or save as .csv or .jsonl", c.Name)
		}
		pandas.Columns = append(pandas.Columns, entry)
	}
	if pandas.Columns == nil {
		return nil, nil
	}
	text, _ := json.Marshal(pandas)
	return []format.KeyValue{{Key: "pandas", Value: string(text)}}, nil
}

// A chunkWriter encodes one column of a row group. Its offsets count from the chunk's start.
type chunkWriter struct {
	format.ColumnMetaData
	data []byte
	err  error
}

func (w *chunkWriter) write(c *column.Column, physical format.Type, from, to int) {
	w.ColumnMetaData = format.ColumnMetaData{
		Type: physical, PathInSchema: []string{c.Name}, Codec: format.Snappy, NumValues: int64(to - from),
		Encoding: []format.Encoding{format.Plain, format.RLE},
	}
	coding := format.Plain
	if c.Type == column.Text {
		c, from, to = (&column.Column{Meta: c.Meta, Codes: c.Codes[from:to], Texts: c.Texts}).Compact(), 0, to-from
		var entries []byte
		for k := 0; k < len(c.Texts) && len(entries) <= pageBytes; k++ {
			entries = plain.AppendByteArrayString(entries, c.Texts[k])
		}
		if len(entries) <= pageBytes {
			w.writePage(format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(c.Texts))})}, entries)
			coding, w.Encoding, w.DataPageOffset = format.RLEDictionary, append(w.Encoding, format.RLEDictionary), int64(len(w.data))
		}
	}
	var (
		levels, values []byte
		codes          []int32
	)
	for from < to && w.err == nil {
		levels, values, codes = levels[:0], values[:0], codes[:0]
		for present := 0; from < to && len(levels) < pageRows && len(values) < pageBytes; from++ {
			if c.IsMissing(from) {
				levels = append(levels, 0)
				continue
			}
			if levels = append(levels, 1); coding == format.Plain {
				values = appendPlain(values, c, physical, from, present)
			} else {
				codes = append(codes, c.Codes[from])
			}
			present++
		}
		encoded, err := (&rle.Encoding{BitWidth: 1}).EncodeLevels(nil, levels)
		if coding != format.Plain && err == nil {
			values, err = new(rle.DictionaryEncoding).EncodeInt32(values, codes)
		}
		w.err = err
		header := format.DataPageHeader{NumValues: int32(len(levels)), Encoding: coding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE}
		w.writePage(format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, append(plain.AppendByteArray(nil, encoded), values...))
	}
	w.TotalCompressedSize = int64(len(w.data))
}

// appendPlain appends the value in row i, which has some values before it in its page.
func appendPlain(values []byte, c *column.Column, physical format.Type, i, before int) []byte {
	switch physical {
	case format.Boolean:
		return plain.AppendBoolean(values, before, c.Ints[i] != 0)
	case format.Int32:
		return plain.AppendInt32(values, int32(c.Ints[i]/microsPerDay))
	case format.Int64:
		return plain.AppendInt64(values, c.Ints[i])
	case format.Float:
		return plain.AppendFloat(values, float32(c.Floats[i]))
	case format.Double:
		return plain.AppendDouble(values, c.Floats[i])
	}
	return plain.AppendByteArrayString(values, c.Text(i))
}

func (w *chunkWriter) writePage(header format.PageHeader, content []byte) {
	if len(content) > math.MaxInt32/2 {
		w.err = status.Errorf(status.InvalidArgument, "", "column %.60q has a value of more than 1 GiB", w.PathInSchema[0])
		return
	}
	compressed, err := codecs[format.Snappy].Encode(nil, content)
	header.UncompressedPageSize, header.CompressedPageSize, header.CRC = int32(len(content)), int32(len(compressed)), int32(crc32.ChecksumIEEE(compressed))
	start, failure := thrift.Marshal(new(thrift.CompactProtocol), &header)
	w.data, w.err = append(append(w.data, start...), compressed...), cmp.Or(w.err, err, failure)
	w.TotalUncompressedSize += int64(len(start) + len(content))
}
