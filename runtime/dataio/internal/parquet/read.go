// Package parquet reads and writes tables as Apache Parquet.
//
// The metadata, encodings and compression are those of parquet-go. Its root package is not used: that links
// the protobuf runtime and adds 12 MB to a program, and yields values one by one where a table needs whole pages.
package parquet

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
)

// Magic begins and ends a Parquet file.
const Magic = "PAR1"

// Options limit what is read.
type Options struct {
	// Wanted reports whether to read a column.
	Wanted func(name string) bool
	// MaxRows, unless it is 0, stops the reading at the row group that reaches it.
	MaxRows int
	// MaxBytes is as for stream.CheckLimit.
	MaxBytes int64
}

// A leaf is a column of the file.
type leaf struct {
	format.SchemaElement
	// name has a point between the names of nested fields, and index counts the leaves before it.
	name  string
	index int
	// defined is the definition level of a value that is present.
	defined uint8
	// lists counts the lists around it. element is the level at which the innermost has an element.
	lists, element uint8
}

// Read returns the columns of a file, and the names of all that it has.
func Read(file io.ReaderAt, size int64, o Options) (columns []*column.Column, names []string, err error) {
	meta, err := readFooter(file, size)
	if err != nil {
		return nil, nil, err
	}
	leaves, err := leavesOf(meta.Schema)
	if err != nil {
		return nil, nil, err
	}
	groups, rows := meta.RowGroups, int64(0)
	for k, g := range groups {
		if g.NumRows < 0 || g.NumRows > column.MaxRows-rows || len(g.Columns) != len(leaves) {
			return nil, nil, stream.Corrupt("row group %d declares %d rows and %d columns", k, g.NumRows, len(g.Columns))
		}
		if rows += g.NumRows; o.MaxRows > 0 && rows >= int64(o.MaxRows) {
			groups = groups[:k+1]
			break
		}
	}
	if len(groups) == len(meta.RowGroups) && rows < meta.NumRows {
		return nil, nil, stream.Corrupt("the file declares %d rows, but has %d", meta.NumRows, rows)
	}
	for _, l := range leaves {
		names = append(names, l.name)
	}
	leaves = slices.DeleteFunc(leaves, func(l leaf) bool { return !o.Wanted(l.name) })
	var bytes int64
	for _, l := range leaves {
		for _, g := range groups {
			chunk := &g.Columns[l.index].MetaData
			bytes += 8*min(max(chunk.NumValues, g.NumRows), 1<<40) + min(max(chunk.TotalUncompressedSize, 0), 1<<40)
			if err := stream.CheckLimit("the table", bytes, o.MaxBytes, true); err != nil {
				return nil, nil, err
			}
		}
	}
	columns, errs, meanings := make([]*column.Column, len(leaves)), make([]error, len(leaves)), meaningsOf(meta)
	column.Each(len(leaves), int(rows), func(j int) {
		if columns[j], errs[j] = leaves[j].read(file, size, groups, int(rows)); errs[j] == nil {
			columns[j], errs[j] = meanings[leaves[j].name].apply(columns[j])
		}
		if errs[j] != nil {
			errs[j] = status.Errorf(codeOr(errs[j], status.DataLoss), "", "column %.60q: %w", leaves[j].name, errs[j])
		}
	})
	return columns, names, cmp.Or(errs...)
}

func codeOr(err error, code status.Code) status.Code {
	if own := status.CodeOf(err); own != status.Unknown {
		return own
	}
	return code
}

func readAt(file io.ReaderAt, size, offset, length int64, buffer []byte) ([]byte, error) {
	if offset < 0 || length < 0 || length > size-offset {
		return nil, stream.Corrupt("the file is cut short: it declares %d bytes at %d, but has %d", length, offset, size)
	}
	buffer = slices.Grow(buffer[:0], int(length))[:length]
	_, err := io.ReadFull(io.NewSectionReader(file, offset, length), buffer)
	return buffer, stream.Truncated(err, "its data")
}

func readFooter(file io.ReaderAt, size int64) (*format.FileMetaData, error) {
	tail, err := readAt(file, size, max(size-8, 0), 8, nil)
	switch {
	case err != nil:
		return nil, err
	case string(tail[4:]) == "PARE":
		return nil, status.Errorf(status.Unimplemented, "", "the file is encrypted")
	case string(tail[4:]) != Magic:
		return nil, stream.Corrupt("the file is cut short, or is not Parquet: it does not end with %q", Magic)
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	footer, err := readAt(file, size, size-8-length, length, nil)
	if err != nil {
		return nil, err
	}
	var meta format.FileMetaData
	if _, err := decodeThrift(footer, &meta); err != nil {
		return nil, stream.Corrupt("the footer is damaged: %w", err)
	}
	return &meta, nil
}

// decodeThrift reads a value from the start of data, and returns the rest.
func decodeThrift(data []byte, value any) (rest []byte, err error) {
	r := new(thrift.CompactProtocol).NewReaderFromBytes(data)
	if err := thrift.NewDecoder(r).Decode(value); err != nil {
		return nil, err
	}
	return data[r.BytesRead():], nil
}

// leavesOf flattens the schema, which is a tree in preorder.
func leavesOf(schema []format.SchemaElement) (leaves []leaf, err error) {
	const maxDepth = 64
	var walk func(parent leaf, children int32, hidden, depth int) bool
	walk = func(parent leaf, children int32, hidden, depth int) bool {
		for range children {
			if schema = schema[1:]; len(schema) == 0 || depth > maxDepth {
				return false
			}
			l, hides := parent, max(hidden-1, 0)
			if l.SchemaElement = schema[0]; depth == 0 {
				l.name = l.Name
			} else if hidden == 0 || children > 1 {
				l.name += "." + l.Name
			}
			if l.RepetitionType.V != format.Required {
				l.defined++
			}
			if l.RepetitionType.V == format.Repeated {
				l.lists, l.element = l.lists+1, l.defined
			}
			switch l.logicalType().(type) {
			case *format.ListType, *format.MapType: // the next two levels are named "list" and "element"
				hides = 2
			}
			if l.NumChildren.V == 0 {
				l.index = len(leaves)
				leaves = append(leaves, l)
			} else if !walk(l, l.NumChildren.V, hides, depth+1) {
				return false
			}
		}
		return true
	}
	if len(schema) == 0 || !walk(leaf{}, schema[0].NumChildren.V, 0, 0) {
		return nil, stream.Corrupt("the schema is damaged")
	}
	return leaves, nil
}
