package delimited

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// textPrefix, before a cell, makes a spreadsheet take it as text. That prevents formula injection.
const textPrefix = "'"

// isFormula reports whether text starts as a spreadsheet's formula does.
func isFormula(text string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimSpace(text))
	return strings.ContainsRune("=+-@＝＋－＠", first) || text != "" && (text[0] == '\t' || text[0] == '\r')
}

// needsTextPrefix reports whether a spreadsheet would run text as a formula, or it or Read would convert it.
func needsTextPrefix(text string) bool {
	text = strings.TrimLeft(text, textPrefix) // so that text which starts with the prefix itself comes back whole
	isDateOrAmount := strings.ContainsFunc(text, unicode.IsDigit) && !strings.ContainsFunc(text, unicode.IsLetter)
	return isFormula(text) || !IsWords(text) || isDateOrAmount || column.IsBool(strings.TrimSpace(text))
}

// isSafeAsItIs reports whether a Text column needs no prefixes: nothing in it would run, and Read gives it back.
// Other programs then see ticket numbers and postal codes as they are.
func isSafeAsItIs(c *column.Column) bool {
	back, err := Retyped(c, column.Row, Options{})
	return err == nil && back.Type == column.Text && slices.Equal(back.Texts, c.Texts) &&
		lists.All(c.Texts, func(text string) bool {
			return !isFormula(text) || text == "-" || text[0] == '-' && formOf(text) > words
		})
}

func trimTextPrefix(text string) string {
	if rest, found := strings.CutPrefix(text, textPrefix); found && needsTextPrefix(rest) {
		return rest
	}
	return text
}

func needsQuotes(text string) bool {
	return strings.ContainsAny(text, "\",;\t\r\n") || text != strings.TrimSpace(text)
}

func prefixed(text string) string {
	if text != "" && needsTextPrefix(text) {
		return textPrefix + text
	}
	return text
}

func appendText(line []byte, text string, quote bool) []byte {
	if quote || needsQuotes(text) {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return append(line, text...)
}

// appendFloat writes the fewest digits that give v back, in a form that Read
// takes neither for an integer nor for grouped thousands.
func appendFloat(line []byte, v float64, bits int, separator byte) []byte {
	size, start := math.Abs(v), len(line)
	switch {
	case math.IsInf(v, 1):
		return append(line, "Inf"...)
	case v != 0 && !(size >= 1e-4 && size < 1e15):
		line = strconv.AppendFloat(line, v, 'e', -1, bits)
		// Readers round to float64 first, which for a rare float32 takes more digits.
		if back, _ := strconv.ParseFloat(string(line[start:]), 64); bits == 32 && float64(float32(back)) != v {
			line = strconv.AppendFloat(line[:start], v, 'e', 8, 32)
		}
		return line
	case v == math.Trunc(v):
		return append(strconv.AppendFloat(line, v, 'f', 0, bits), ".0"...)
	}
	line = strconv.AppendFloat(line, v, 'f', -1, bits)
	if separator != ',' && size >= 1 && size < 1000 && len(line)-start > 4 && line[len(line)-4] == '.' {
		line = append(line, '0')
	}
	return line
}

// WriteMatrix writes a matrix, or a vector as one column, with no header.
func WriteMatrix(w io.Writer, separator byte, x *tensor.Tensor) error {
	var cell func(line []byte, i, j int) []byte
	var texts []string
	width := x.Shape()[1:].Size()
	switch dtype := x.DType(); {
	case dtype == tensor.String:
		texts = x.Strings()
		cell = func(line []byte, i, j int) []byte { return appendText(line, prefixed(texts[i*width+j]), false) }
	case dtype == tensor.Uint64:
		values := raw.Inner(x).Read("", nil).([]uint64)
		cell = func(line []byte, i, j int) []byte { return strconv.AppendUint(line, values[i*width+j], 10) }
	case dtype.Is(backend.Integers | backend.Bools):
		values := x.Ints()
		cell = func(line []byte, i, j int) []byte { return strconv.AppendInt(line, int64(values[i*width+j]), 10) }
	case dtype.Is(backend.Floats):
		values, bits := x.Float64s(), 8*dtype.Widened().Size()
		cell = func(line []byte, i, j int) []byte { return appendFloat(line, values[i*width+j], bits, separator) }
	default:
		return column.Refuse("a table cannot hold %v; save as .npy", dtype)
	}
	return writeRows(w, nil, texts, separator, x.Dim(0), width, cell)
}

// isSavedMatrix reports whether rows are, byte for byte, what WriteMatrix writes for numbers.
func isSavedMatrix(rows []row) bool {
	start := rows[0].before
	text, ends := strings.CutSuffix(strings.TrimSuffix(start.rest, rows[len(rows)-1].after.rest), "\n")
	separator := string(start.separator)
	cells := strings.Split(strings.ReplaceAll(text, "\n", separator), separator)
	isInteger := func(text string) bool {
		return text != "" && strings.Trim(text, "-0123456789") == "" && formOf(text) != padded
	}
	isFloat := func(text string) bool {
		v, _ := parse(text)
		return text == string(appendFloat(nil, v, 64, start.separator)) || text == string(appendFloat(nil, float64(float32(v)), 32, start.separator))
	}
	return ends && start.passed == 0 && strings.Contains(",\t", separator) && (lists.All(cells, isInteger) || lists.All(cells, isFloat))
}

// isSavedTable reports whether the top row is all in quotes and no other cell has quotes that it does not need, as Write leaves it.
func isSavedTable(top []cell, below []row) bool {
	needless := func(c cell) bool { return c.quoted && c.text != "" && !needsQuotes(c.text) }
	return lists.All(top, isQuoted) && !slices.ContainsFunc(below, func(r row) bool { return slices.ContainsFunc(r.cells, needless) })
}

// Write writes columns under a header. That is in quotes, by which Read tells it from any rows.
func Write(w io.Writer, separator byte, columns []*column.Column) error {
	var header []byte
	var texts []string
	columns = slices.Clone(columns)
	for j, c := range columns {
		header, texts = append(appendText(header, prefixed(c.Name), true), separator), append(texts, c.Name)
		if c.Type != column.Text {
			continue
		}
		c = c.Compact()
		if columns[j], texts = c, append(texts, c.Texts...); !isSafeAsItIs(c) {
			for k, text := range c.Texts {
				c.Texts[k] = prefixed(text)
			}
		}
	}
	header[len(header)-1] = '\n'
	return writeRows(w, header, texts, separator, columns[0].Len(), len(columns), func(line []byte, i, j int) []byte {
		switch c := columns[j]; {
		case c.IsMissing(i):
			return line
		case c.Type == column.Float && c.Narrow:
			return appendFloat(line, c.Floats[i], 32, separator)
		case c.Type == column.Float:
			return appendFloat(line, c.Floats[i], 64, separator)
		default:
			return appendText(line, c.Text(i), false)
		}
	})
}

// writeRows writes a header and the rows. If any of their texts is not ASCII, it starts
// with a byte-order mark, since Excel would take UTF-8 for a local encoding.
func writeRows(w io.Writer, line []byte, texts []string, separator byte, rows, width int, cell func(line []byte, i, j int) []byte) error {
	if k := slices.IndexFunc(texts, func(text string) bool { return !utf8.ValidString(text) || strings.ContainsRune(text, 0) }); k >= 0 {
		return column.Refuse("%.40q is not text; save as .npy or .parquet", texts[k])
	}
	if slices.ContainsFunc(texts, func(text string) bool { return len(text) > utf8.RuneCountInString(text) }) {
		line = append([]byte("\ufeff"), line...)
	}
	for i := range rows {
		scope.ExitIfCancelled()
		start := len(line)
		for j := range width {
			line = append(cell(line, i, j), separator)
		}
		if len(line)-start == width { // an empty row would be skipped
			line = slices.Insert(line, start, '"', '"')
		}
		line[len(line)-1] = '\n'
		if _, err := w.Write(line); err != nil {
			return err
		}
		line = line[:0]
	}
	_, err := w.Write(line)
	return err
}
