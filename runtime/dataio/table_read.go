package dataio

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/dataio/internal/delimited"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// LoadTable reads a CSV or TSV file, of any name, as columns of numbers and of text.
//
// It finds the separator (comma, semicolon or tab), the decimal mark and the header
// from the file. It reads UTF-8 and UTF-16 with a byte-order mark, and passes over a
// title, empty rows and spaces around cells. An empty cell, NA and its kin are NaN.
// Where the file can be read in two ways, the error gives the row, the column and
// the option that settles it. Columns with no name are "column1", "column2" and so on.
func LoadTable(uri string, options ...Option) (t *Table, err error) {
	s, err := settingsOf("LoadTable", options, fileOptions+tableOptions)
	if err != nil {
		return nil, err
	}
	err = readFile("LoadTable", uri, s, func(in input) (err error) {
		if t, err = readTable(in, s); err != nil {
			return err
		}
		if first, second := t.duplicateNames(); second != nil {
			return second.Errorf("column %d has the same name; rename the columns with dataio.Names", first.Place.Column)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

func readTable(in input, s settings) (*Table, error) {
	text, err := in.ReadAllThrough(transform.NewReader(in, unicode.BOMOverride(s.encoding.NewDecoder())))
	if err != nil {
		return nil, err
	}
	s.table.TabsExpected = formatByName(in.file.URI()) == tsvFormat
	s.table.Round, s.table.AllText = s.dtype.Is(backend.Inexact), s.dtype == tensor.String
	read, err := delimited.Read(unsafe.String(unsafe.SliceData(text), len(text)), s.table)
	if err != nil {
		return nil, err
	}
	t := &Table{lines: read.Lines, dtype: s.dtype, columns: make([]column, len(read.Columns))}
	for j, c := range read.Columns {
		t.columns[j] = column{c, tensor.Float64}
		if c.Numbers == nil {
			t.columns[j].dtype = tensor.String
		} else if c.Whole {
			t.columns[j].dtype = tensor.Int64
		}
	}
	return t, nil
}

// readMatrix reads a table as one tensor.
func readMatrix(in input, s settings) (*tensor.Tensor, error) {
	if s.table.AllNumbers = true; s.dtype == tensor.String { // words cannot be told from a header
		s.table.Header = cmp.Or(s.table.Header, delimited.No)
	}
	t, err := readTable(in, s)
	if err != nil {
		return nil, err
	}
	if t.Len() == 0 {
		return nil, refuse("the file has no rows below %s", listed(t.Names()))
	}
	return t.matrix()
}

// matrix returns all the columns side by side on the host, in the table's dtype.
func (t *Table) matrix() (*tensor.Tensor, error) {
	dtype, shape := cmp.Or(t.dtype, tensor.Float32), tensor.Shape{t.Len(), len(t.columns)}
	for j := range t.columns {
		if err := t.checkFit(&t.columns[j], dtype); err != nil {
			return nil, err
		}
	}
	switch {
	case dtype == tensor.String:
		texts := make([]string, shape.Size())
		interleave(texts, t, func(c *column) []string { return c.Texts })
		return onHost(tensor.String, shape, texts), nil
	case dtype == tensor.Float32:
		return fillMatrix[float32](t, dtype, shape)
	case dtype.Is(backend.Inexact):
		x, err := fillMatrix[float64](t, tensor.Float64, shape)
		return converted(x, dtype), err
	}
	x, err := tensorbytes.Fill(tensor.Int64, shape, func(data []byte) error {
		interleave(tensorbytes.Slice[int64](data), t, (*column).integers)
		return nil
	})
	return converted(x, dtype), err
}

// converted returns x, which may be nil, in a dtype, and lets go of the original.
func converted(x *tensor.Tensor, dtype tensor.DType) (y *tensor.Tensor) {
	if x == nil || x.DType() == dtype {
		return x
	}
	defer raw.Release(x)
	raw.Unhandled(func() { y = x.As(dtype) })
	return y
}

func onHost(dtype tensor.DType, shape tensor.Shape, data any) *tensor.Tensor {
	return raw.FromHost("", devices.Host, backend.Spec{DType: dtype, Shape: shape}, data)
}

func fillMatrix[T float32 | float64](t *Table, dtype tensor.DType, shape tensor.Shape) (*tensor.Tensor, error) {
	return tensorbytes.Fill(dtype, shape, func(data []byte) error {
		const band = 256 // rows that stay in the cache while each column is written
		out, width := tensorbytes.Slice[T](data), len(t.columns)
		for from := 0; from < t.Len(); from += band {
			for j := range t.columns {
				for i, v := range t.columns[j].Numbers[from:min(from+band, t.Len())] {
					out[(from+i)*width+j] = T(v)
				}
			}
		}
		return nil
	})
}

func interleave[T any](out []T, t *Table, values func(*column) []T) {
	for j := range t.columns {
		for i, v := range values(&t.columns[j]) {
			out[i*len(t.columns)+j] = v
		}
	}
}

// checkFit returns an error for the first cell of a column that a dtype would spoil.
func (t *Table) checkFit(c *column, dtype tensor.DType) error {
	if (c.dtype == tensor.String) != (dtype == tensor.String) {
		example := ""
		if i := slices.IndexFunc(c.Texts, delimited.IsWords); i >= 0 {
			example = fmt.Sprintf(", such as %.40q in row %d", c.Texts[i], t.lines[i])
		}
		return refuse("column %q holds %v%s, not %v; leave it out with Drop, or number its classes with Labels", c.Title(), c.dtype, example, dtype)
	}
	const wider = "load with dataio.As(tensor.Float64)"
	least, beyond := rangeOf(dtype)
	mayRound, isFloat := t.dtype != 0 || !c.Wide, dtype.Is(backend.Inexact)
	for i, v := range c.Numbers {
		switch {
		case !isFloat:
			// An integer just below 2^63 rounds up to it.
			if atEdge := c.Integers != nil && v == beyond && beyond == 1<<63; v != math.Trunc(v) || v < least || v >= beyond && !atEdge {
				return c.At(t.lines[i]).Errorf("%v cannot hold %s; %s", dtype, c.text(i), wider)
			}
		case math.Abs(v) >= beyond && !math.IsInf(v, 0):
			return c.At(t.lines[i]).Errorf("%s is too large for %v; %s", c.text(i), dtype, wider)
		case !mayRound && v == math.Trunc(v) && (float64(float32(v)) != v || c.Integers != nil && c.Integers[i] != int64(v)):
			return c.At(t.lines[i]).Errorf("float32 would turn %s into %s; load with dataio.As(tensor.Int64) or dataio.As(tensor.Float64), or allow that with dataio.As(tensor.Float32)",
				c.text(i), strconv.FormatFloat(float64(float32(v)), 'f', 0, 64))
		}
	}
	return nil
}

// rangeOf returns a dtype's least value, and the first that is too large: for a float, the one that rounds to infinity.
func rangeOf(dtype tensor.DType) (least, beyond float64) {
	switch bits := 8 * dtype.Size(); {
	case dtype == tensor.Bool:
		return 0, 2
	case dtype >= tensor.Int8 && dtype <= tensor.Int64:
		return -math.Ldexp(1, bits-1), math.Ldexp(1, bits-1)
	case dtype.Is(backend.Integers):
		return 0, math.Ldexp(1, min(bits, 63))
	case dtype == tensor.Float16:
		beyond = 0x1p16 - 0x1p4
	case dtype == tensor.BFloat16:
		beyond = 0x1p128 - 0x1p119
	case dtype.Real() == tensor.Float32:
		beyond = 0x1p128 - 0x1p103
	default:
		beyond = math.Inf(1)
	}
	return -beyond, beyond
}
