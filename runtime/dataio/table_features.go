package dataio

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/format/tensorbytes"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/delimited"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Features returns the named columns, or with no names all of them, as Float32 [rows, columns], or in the dtype
// that [As] gave LoadTable. A missing value is NaN, a Boolean is 0 or 1, and "007" is 7. It panics, with
// the cell that stops it, at other text, at a time, or at an integer that Float32 would change.
func (t *Table) Features(names ...string) *tensor.Tensor {
	x, err := t.matrix(t.findOrAll("Features", names))
	must("Features", err)
	return placer()(x)
}

// Classes returns the different values of a column, in order, without the missing ones.
func (t *Table) Classes(name string) []string {
	keys := t.findAll("Classes", []string{name})
	return keys[0].Take(column.Group(t.rows, keys, false).Sorted(keys).Firsts).Strings()
}

// Labels returns a column as Int64 indices into classes. Give a training table's
// [Table.Classes] to its test table too, and the two agree. It panics, with the row,
// at a value that is missing or is not among them.
func (t *Table) Labels(name string, classes []string) *tensor.Tensor {
	c, indices := t.find("Labels", name), indexClasses("Labels", classes)
	for k := 0; k < len(classes) && c.Type == column.Bool; k++ { // files differ in how they spell Booleans
		for _, word := range []string{c.Words[0], c.Words[1], "false", "true"} {
			if word != "" && strings.EqualFold(word, classes[k]) {
				indices[word] = int64(k)
			}
		}
	}
	labels := make([]int64, t.rows)
	for i := range labels {
		var known bool
		if labels[i], known = indices[c.Text(i)]; known {
			continue
		}
		if c.IsMissing(i) {
			must("Labels", c.Errorf(t.placeOf(i), "the label is missing; leave such rows out with DropMissing(%q)", name))
		}
		must("Labels", c.Errorf(t.placeOf(i), "%.60q is not one of the classes %s", c.Text(i), listed(classes)))
	}
	return placer()(onHost(tensor.Int64, tensor.Shape{len(labels)}, labels))
}

func indexClasses(op string, classes []string) map[string]int64 {
	indices := map[string]int64{}
	for k, class := range classes {
		if _, twice := indices[class]; twice {
			raw.Failf(op, "the class %q comes twice", class)
		}
		indices[class] = int64(k)
	}
	return indices
}

// numeric returns a column that must hold numbers. Codes with leading zeros count as those.
func (t *Table) numeric(c *column.Column) (*column.Column, error) {
	switch {
	case c.IsNumeric():
		return c, nil
	case c.Padded:
		return t.parseNumbers(c)
	case c.Type == column.Time:
		return nil, refuse("column %q holds times, not numbers; leave it out with Drop, or take a part of them with DatePart", c.Name)
	}
	example, cure := "", "convert it with AsNumbers"
	if i := firstWords(c, nil); i >= 0 && hasDigits(c.Text(i)) {
		example, cure = t.example(c, i), adviceOnAmounts
	} else if i >= 0 {
		example, cure = t.example(c, i), "make its words missing with AsNumbers"
	} else if t.rows > 0 {
		example = t.example(c, firstWithOtherMark(c))
	}
	return nil, refuse("column %q holds string%s, not numbers; leave it out with Drop, number its classes with Labels, or %s", c.Name, example, cure)
}

func (t *Table) example(c *column.Column, i int) string {
	return fmt.Sprintf(", such as %.40q in %s", c.Text(i), t.placeOf(i))
}

// firstWords returns the first row of a column of text that is no number and no spelling of a missing one, or -1.
func firstWords(c *column.Column, missing []string) int {
	return slices.IndexFunc(c.Codes, func(code int32) bool {
		return delimited.IsWords(c.Texts[code]) && !slices.Contains(missing, c.Texts[code])
	})
}

// firstWithOtherMark returns the first row of a column with no words that its file's decimal mark keeps from being a number, or 0.
func firstWithOtherMark(c *column.Column) int {
	for i := range c.Len() {
		cell, err := delimited.Retyped(column.OfTexts("", []string{c.Text(i)}), column.Row, delimited.Options{AllNumbers: true, Decimal: cmp.Or(c.Decimal, '.')})
		if err == nil && !cell.IsNumeric() {
			return i
		}
	}
	return 0
}

const adviceOnAmounts = "make such cells plain numbers with MapText, then call AsNumbers"

// hasDigits reports whether text may stand for a number, as $12, (5) and 3 kg do.
func hasDigits(text string) bool { return strings.ContainsFunc(text, unicode.IsNumber) }

// parseNumbers returns a column of text as numbers. Words are missing, unless they have digits, which would be lost.
func (t *Table) parseNumbers(c *column.Column) (*column.Column, error) {
	c = c.Compact()
	for k, text := range c.Texts {
		if !delimited.IsWords(text) {
			continue
		}
		if c.Texts[k] = ""; hasDigits(text) {
			return nil, c.Errorf(t.placeOf(slices.Index(c.Codes, int32(k))), `%.40q is not a number, but may stand for one; with MapText, make such cells plain numbers, or "" for no value`, text)
		}
	}
	o := delimited.Options{AllNumbers: true, Decimal: c.Decimal}
	if !c.OpenDecimal {
		o.Separator = ','
	}
	numbers, err := delimited.Retyped(c, t.placeOf, o)
	if err == nil && !numbers.IsNumeric() {
		i := firstWithOtherMark(c)
		return nil, c.Errorf(t.placeOf(i), "%.40q and the other numbers of its file do not agree on a decimal mark; in a table from LoadTable, mend the column with MapText", c.Text(i))
	}
	return numbers, err
}

// matrix returns columns side by side on the host, in the table's dtype.
func (t *Table) matrix(columns []*column.Column) (x *tensor.Tensor, err error) {
	dtype, shape := cmp.Or(t.dtype, tensor.Float32), tensor.Shape{t.rows, len(columns)}
	if dtype == tensor.String {
		texts := make([]string, shape.Size())
		for j, c := range columns {
			for i := range t.rows {
				texts[i*len(columns)+j] = c.Text(i)
			}
		}
		return onHost(tensor.String, shape, texts), nil
	}
	numbers, errs := make([]*column.Column, len(columns)), make([]error, len(columns))
	column.Spans(len(columns), t.rows+cellsPerColumn, func(from, to int) {
		for j := from; j < to; j++ {
			if numbers[j], errs[j] = t.numeric(columns[j]); errs[j] == nil {
				errs[j] = t.checkFit(numbers[j], dtype)
			}
			if errs[j] != nil {
				return
			}
		}
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	switch {
	case dtype == tensor.Float32:
		x, err = fillMatrix[float32](numbers, dtype, shape)
	case dtype.Is(backend.Inexact):
		x, err = fillMatrix[float64](numbers, tensor.Float64, shape)
	default:
		x, err = fillMatrix[int64](numbers, tensor.Int64, shape)
	}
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

func fillMatrix[T float32 | float64 | int64](columns []*column.Column, dtype tensor.DType, shape tensor.Shape) (*tensor.Tensor, error) {
	return tensorbytes.Fill(dtype, shape, func(data []byte) error {
		const side = 256 // of a tile, which stays in the cache while each of its columns is written
		out, rows, width := tensorbytes.Slice[T](data), shape[0], shape[1]
		across := (width + side - 1) / side
		column.Each((rows+side-1)/side*across, min(rows, side)*min(width, side), func(tile int) {
			top, left := tile/across*side, tile%across*side
			for j := left; j < min(left+side, width); j++ {
				fillColumn(out[top*width+j:], width, columns[j], top, min(top+side, rows))
			}
		})
		return nil
	})
}

// fillColumn writes some of a column's rows to every stride-th element of out.
func fillColumn[T float32 | float64 | int64](out []T, stride int, c *column.Column, from, to int) {
	if c.Type == column.Float {
		for i, v := range c.Floats[from:to] {
			out[i*stride] = T(v)
		}
		return
	}
	for i, v := range c.Ints[from:to] {
		if out[i*stride] = T(v); c.Null != nil && c.Null[from+i] {
			out[i*stride] = T(math.NaN())
		}
	}
}

// checkFit returns an error for the first cell of a numeric column that a dtype would spoil.
func (t *Table) checkFit(c *column.Column, dtype tensor.DType) error {
	const wider = "load with dataio.As(tensor.Float64)"
	least, beyond := rangeOf(dtype)
	isInt, isFloat := c.Type != column.Float, dtype.Is(backend.Inexact)
	mayRound := t.dtype != 0 || !isInt && !c.Wide
	for i := range c.Len() {
		v := math.NaN()
		if !isInt {
			v = c.Floats[i]
		} else if c.Null == nil || !c.Null[i] {
			v = float64(c.Ints[i])
		}
		switch {
		case !isFloat:
			// An integer just below 2^63 rounds up to it.
			if atEdge := isInt && v == beyond && beyond == 1<<63; v != math.Trunc(v) || v < least || v >= beyond && !atEdge {
				return c.Errorf(t.placeOf(i), "%v cannot hold %s; %s", dtype, cmp.Or(c.Text(i), "NaN"), wider)
			}
		case !(math.Abs(v) >= 1<<15):
		case math.Abs(v) >= beyond && !math.IsInf(v, 0):
			return c.Errorf(t.placeOf(i), "%s is too large for %v; %s", c.Text(i), dtype, wider)
		case !mayRound && v == math.Trunc(v) && (float64(float32(v)) != v || isInt && c.Ints[i] != int64(v)):
			return c.Errorf(t.placeOf(i), "float32 would turn %s into %s; load with dataio.As(tensor.Int64) or dataio.As(tensor.Float64), or allow that with dataio.As(tensor.Float32)",
				c.Text(i), strconv.FormatFloat(float64(float32(v)), 'f', 0, 64))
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
