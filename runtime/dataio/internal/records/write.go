package records

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
)

// Write writes an object on a line for each row, in an array unless lines is set. A missing value is null.
func Write(w io.Writer, columns []*column.Column, lines bool) error {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	quote := func(text string) {
		_ = encoder.Encode(text) // a string into memory cannot fail
		out.Truncate(out.Len() - 1)
	}
	start, between, end := "[\n", ",\n", "\n]\n"
	if lines {
		start, between, end = "", "\n", "\n"
	}
	out.WriteString(start)
	for i := range columns[0].Len() {
		scope.ExitIfCancelled()
		if i > 0 {
			out.WriteString(between)
		}
		for j, c := range columns {
			out.WriteByte("{,"[min(j, 1)])
			quote(c.Name)
			out.WriteByte(':')
			switch text := c.Text(i); {
			case c.IsMissing(i):
				out.WriteString("null")
			case c.Type == column.Float && math.IsInf(c.Floats[i], 0) || !utf8.ValidString(text):
				return c.Errorf(column.Row(i), "JSON cannot hold %.40q; save as .parquet", text)
			case c.Type == column.Bool:
				out.WriteString(strconv.FormatBool(c.Ints[i] != 0))
			case c.Type == column.Time:
				quote(strings.Replace(text, " ", "T", 1))
			case c.Type == column.Text:
				quote(text)
			case c.Type == column.Float && !strings.ContainsAny(text, ".e"):
				out.WriteString(text + ".0")
			default:
				out.WriteString(text)
			}
		}
		out.WriteByte('}')
		if _, err := out.WriteTo(w); err != nil {
			return err
		}
	}
	out.WriteString(end)
	_, err := out.WriteTo(w)
	return err
}
