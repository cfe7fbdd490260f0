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
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// textPrefix, before a cell, makes a spreadsheet take it as text. That prevents formula injection.
const textPrefix = "'"

// needsTextPrefix reports whether a spreadsheet would run text as a formula, or it or Read would convert it.
func needsTextPrefix(text string) bool {
	text = strings.TrimLeft(text, textPrefix) // so that text which starts with the prefix itself comes back whole
	if text != "" && (text[0] == '\t' || text[0] == '\r') {
		return true
	}
	text = strings.TrimSpace(text)
	if first, _ := utf8.DecodeRuneInString(text); strings.ContainsRune("=+-@＝＋－＠", first) {
		return true
	}
	_, f := parse(text)
	isDateOrAmount := strings.ContainsFunc(text, unicode.IsDigit) && !strings.ContainsFunc(text, unicode.IsLetter)
	return f != words || isDateOrAmount || strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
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

func appendText(line []byte, text string, quote bool) []byte {
	if text != "" && needsTextPrefix(text) {
		text = textPrefix + text
	}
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

// cellsOf returns a function that appends an element of x, and whether any is not ASCII.
func cellsOf(x *tensor.Tensor, separator byte) (appendCell func(line []byte, i int) []byte, beyondASCII bool, err error) {
	switch dtype := x.DType(); {
	case dtype == tensor.String:
		texts := x.Strings()
		beyondASCII, err = checkTexts(texts)
		return func(line []byte, i int) []byte { return appendText(line, texts[i], false) }, beyondASCII, err
	case dtype == tensor.Uint64:
		values := raw.Inner(x).Read("", nil).([]uint64)
		return func(line []byte, i int) []byte { return strconv.AppendUint(line, values[i], 10) }, false, nil
	case dtype.Is(backend.Integers | backend.Bools):
		values := x.Ints()
		return func(line []byte, i int) []byte { return strconv.AppendInt(line, int64(values[i]), 10) }, false, nil
	case dtype.Is(backend.Floats):
		values, bits := x.Float64s(), 8*dtype.Widened().Size()
		return func(line []byte, i int) []byte { return appendFloat(line, values[i], bits, separator) }, false, nil
	}
	return nil, false, status.Errorf(status.InvalidArgument, "", "a table cannot hold %v; save as .npy", x.DType())
}

func checkTexts(texts []string) (beyondASCII bool, err error) {
	for _, text := range texts {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return false, status.Errorf(status.InvalidArgument, "", "%.40q is not text; save as .npy", text)
		}
		beyondASCII = beyondASCII || len(text) > utf8.RuneCountInString(text)
	}
	return beyondASCII, nil
}

// Write writes blocks side by side: vectors and matrices with one number of rows. The
// header, unless names is nil, is in quotes, by which Read tells it from any rows.
func Write(w io.Writer, separator byte, names []string, blocks ...*tensor.Tensor) error {
	needsMark, err := checkTexts(names)
	if err != nil {
		return err
	}
	cells, widths := make([]func([]byte, int) []byte, len(blocks)), make([]int, len(blocks))
	for b, x := range blocks {
		var beyondASCII bool
		if cells[b], beyondASCII, err = cellsOf(x, separator); err != nil {
			return err
		}
		needsMark, widths[b] = needsMark || beyondASCII, x.Shape()[1:].Size()
	}
	var line []byte
	if needsMark { // without which Excel takes UTF-8 for a local encoding
		line = append(line, "\ufeff"...)
	}
	for _, name := range names {
		line = append(appendText(line, name, true), separator)
	}
	if names != nil {
		line[len(line)-1] = '\n'
	}
	for i := range blocks[0].Dim(0) {
		scope.ExitIfCancelled()
		start, count := len(line), 0
		for b, width := range widths {
			for j := range width {
				line, count = append(cells[b](line, i*width+j), separator), count+1
			}
		}
		if len(line)-start == count { // an empty row would be skipped
			line = slices.Insert(line, start, textPrefix[0])
		}
		line[len(line)-1] = '\n'
		if _, err := w.Write(line); err != nil {
			return err
		}
		line = line[:0]
	}
	_, err = w.Write(line)
	return err
}
