package delimited

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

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
	_, isBool := parseBool(strings.TrimSpace(text))
	isDateOrAmount := strings.ContainsFunc(text, unicode.IsDigit) && !strings.ContainsFunc(text, unicode.IsLetter)
	return isFormula(text) || formOf(text) != words || isDateOrAmount || isBool
}

// isSafeAsItIs reports whether a Text column needs no prefixes: nothing in it would run, and Read gives it back.
// Other programs then see ticket numbers and postal codes as they are.
func isSafeAsItIs(c *column.Column) bool {
	var seen form
	for _, text := range c.Texts {
		f := formOf(text)
		if isFormula(text) && text != "-" && (text[0] != '-' || f <= words) || trimTextPrefix(text) != text {
			return false
		}
		if f != missing {
			seen |= f
		} else if text != "" {
			seen |= unmarked // among codes, NA would come back missing
		}
	}
	times, doubt := parseTimes(c, Unknown)
	return seen.has(words) && parseBools(c) == nil && times == nil && doubt < 0 || seen.has(padded) && seen&^(integer|large|long|padded) == 0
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

// An appender appends the cell in a row and a column to a line.
type appender func(line []byte, i, j int) []byte

// WriteMatrix writes a matrix, or a vector as one column, with no header.
func WriteMatrix(w io.Writer, separator byte, x *tensor.Tensor) error {
	var (
		cell  appender
		texts []string
	)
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
		return refuse("a table cannot hold %v; save as .npy", dtype)
	}
	mark, err := byteOrderMark(texts)
	if err != nil {
		return err
	}
	return writeRows(w, mark, separator, x.Dim(0), width, cell)
}

// Write writes columns under a header. That is in quotes, by which Read tells it from any rows.
func Write(w io.Writer, separator byte, columns []*column.Column) error {
	var (
		header []byte
		texts  []string
	)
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
	mark, err := byteOrderMark(texts)
	if err != nil {
		return err
	}
	return writeRows(w, append(mark, header...), separator, columns[0].Len(), len(columns), func(line []byte, i, j int) []byte {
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

// byteOrderMark returns one if any text is not ASCII, since Excel would take UTF-8 for a local encoding.
func byteOrderMark(texts []string) (mark []byte, err error) {
	for _, text := range texts {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return nil, refuse("%.40q is not text; save as .npy or .parquet", text)
		}
		if mark == nil && len(text) > utf8.RuneCountInString(text) {
			mark = []byte("\ufeff")
		}
	}
	return mark, nil
}

// writeRows writes line, and then the rows.
func writeRows(w io.Writer, line []byte, separator byte, rows, width int, cell appender) error {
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
