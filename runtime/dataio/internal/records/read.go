// Package records reads and writes tables as JSON: an object for each row, on lines of their own or in an array.
package records

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/dataio/internal/stream"
	"github.com/gonabla/gonabla/runtime/status"
)

// Options adjust the reading.
type Options struct {
	// Wanted reports whether to read a column, and IsText whether to keep it as text.
	Wanted, IsText func(name string) bool
	MaxRows        int
	// Missing lists spellings of no value, with or without quotes in the file.
	Missing []string
	// Lines is set for a file that is named as JSON lines, in which even one object is a row.
	Lines bool
}

type reader struct {
	Options
	text    []byte
	decoder *json.Decoder
	// fields has the JSON of each column's values, which is "" where a record lacks the key.
	fields map[string]*column.Dictionary
	names  []string
	rows   int
}

// Read returns the columns in the order of their first keys, and the names of all. Nested values stay JSON text.
func Read(text []byte, o Options) (columns []*column.Column, names []string, err error) {
	text = standardized(text)
	r := &reader{Options: o, text: text, decoder: json.NewDecoder(bytes.NewReader(text)), fields: map[string]*column.Dictionary{}}
	if !utf8.Valid(text) {
		return nil, nil, status.Errorf(status.InvalidArgument, "", `the file is not UTF-8; name its encoding, as in dataio.Encoding("windows-1252")`)
	}
	inArray := bytes.HasPrefix(bytes.TrimSpace(text), []byte("["))
	if err := r.readRecords(inArray); err != nil {
		return nil, nil, r.explain(err)
	}
	nested := 0
	for j, name := range r.names {
		if d := r.fields[name]; d != nil {
			r.pad(d)
			if strings.ContainsAny(d.Texts[0][:min(1, len(d.Texts[0]))], "{[") {
				nested++
			}
			c, err := typed(d.Column(name), o.IsText(name), o.Missing)
			if err != nil {
				return nil, nil, err
			}
			c.Position, columns = j+1, append(columns, c)
		}
	}
	if r.rows == 1 && nested > 0 && !inArray && !o.Lines && o.MaxRows != 1 {
		return nil, nil, status.Errorf(status.InvalidArgument, "", `the file is one JSON object with nested values, and not records; save an array of objects, as pandas does with orient="records"`)
	}
	return columns, r.names, nil
}

func (r *reader) readRecords(inArray bool) error {
	if inArray {
		if _, err := r.decoder.Token(); err != nil {
			return err
		}
	}
	for ; r.decoder.More(); r.rows++ {
		if r.rows == cmp.Or(r.MaxRows, column.MaxRows) {
			return nil
		}
		if err := r.readRecord(); err != nil {
			return err
		}
	}
	if inArray {
		if _, err := r.decoder.Token(); err != nil {
			return err
		}
	}
	if _, err := r.decoder.Token(); err != io.EOF {
		return cmp.Or(err, errors.New("there is more after the array"))
	}
	return nil
}

func (r *reader) readRecord() error {
	scope.ExitIfCancelled()
	if token, err := r.decoder.Token(); err != nil || token != json.Delim('{') {
		return cmp.Or(err, errors.New(`a row must be an object, such as {"a": 1, "b": 2}`))
	}
	var value json.RawMessage
	for r.decoder.More() {
		key, err := r.decoder.Token()
		if err == nil {
			err = r.decoder.Decode(&value)
		}
		if err != nil {
			return err
		}
		name, _ := key.(string)
		d, known := r.fields[name]
		if !known {
			if r.Wanted(name) {
				d = new(column.Dictionary)
			}
			r.fields[name], r.names = d, append(r.names, name)
			// Records that each have keys of their own would make a table of rows times keys.
			if err := stream.CheckLimit("a table with a column for each key", 8*int64(len(r.names))*int64(r.rows), 0, true); err != nil {
				return err
			}
		}
		if d != nil && len(d.Codes) > r.rows {
			return errors.New("the key " + strconv.Quote(name) + " comes twice in one record")
		} else if d != nil {
			r.pad(d)
			d.Add(string(value))
		}
	}
	_, err := r.decoder.Token()
	return err
}

func (r *reader) pad(d *column.Dictionary) {
	for len(d.Codes) < r.rows {
		d.Add("")
	}
}

// infinity is a JSON number that no float64 holds.
const infinity = "1e999"

// standardized replaces the NaN and Infinity that Python writes, which are not JSON.
func standardized(text []byte) []byte {
	if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	out, inString := make([]byte, 0, len(text)), false
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case inString && rest[0] == '\\' && len(rest) > 1:
			out, i = append(out, rest[:2]...), i+1
		case !inString && bytes.HasPrefix(rest, []byte("NaN")):
			out, i = append(out, "null"...), i+len("NaN")-1
		case !inString && bytes.HasPrefix(rest, []byte("Infinity")):
			out, i = append(out, infinity...), i+len("Infinity")-1
		default:
			out, inString = append(out, rest[0]), inString != (rest[0] == '"')
		}
	}
	return out
}

// explain puts the line on an error.
func (r *reader) explain(err error) error {
	line := bytes.Count(r.text[:r.decoder.InputOffset()], []byte("\n")) + 1
	switch {
	case status.CodeOf(err) == status.ResourceExhausted:
		return err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return stream.Corrupt("the file is cut short, in line %d", line)
	}
	return status.Errorf(status.InvalidArgument, "", "line %d is not valid JSON records: %v", line, err)
}

// typed converts a column of JSON values. One that mixes kinds is text.
func typed(c *column.Column, asText bool, missing []string) (*column.Column, error) {
	n := len(c.Texts)
	entries := &column.Column{Ints: make([]int64, n), Null: make([]bool, n)}
	floats := slices.Repeat([]float64{math.NaN()}, n)
	var ints, fractions, bools, others int
	for k, text := range c.Texts {
		var err error
		switch {
		case text == "" || text == "null" || slices.Contains(missing, strings.Trim(text, `"`)):
			c.Texts[k], entries.Null[k] = "", true
		case text == "true":
			entries.Ints[k], bools = 1, bools+1
		case text == "false":
			bools++
		case text[0] == '"':
			if others++; strings.Contains(text, `\`) {
				err = json.Unmarshal([]byte(text), &c.Texts[k])
			} else {
				c.Texts[k] = text[1 : len(text)-1]
			}
			if err != nil {
				return nil, err
			}
		case text[0] == '{' || text[0] == '[':
			var compact bytes.Buffer
			if err := json.Compact(&compact, []byte(text)); err != nil {
				return nil, err
			}
			c.Texts[k], others = compact.String(), others+1
		default:
			if floats[k], err = strconv.ParseFloat(text, 64); strings.ContainsAny(text, ".eE") {
				fractions++
			} else if entries.Ints[k], err = strconv.ParseInt(text, 10, 64); err == nil {
				ints++
			}
			if err != nil && strings.TrimPrefix(text, "-") != infinity { // it is too large, and stays text
				others++
			}
		}
	}
	switch {
	case asText || bools > 0 && ints+fractions+others > 0:
	case others > 0:
		// JSON has no times, but strings in the form of ISO 8601 stand for them.
		if !slices.ContainsFunc(c.Texts, func(text string) bool { return text != "" && (len(text) < 10 || text[4] != '-') }) {
			return cmp.Or(c.ParseTimes(false, func(text string) bool { return text == "" }), c), nil
		}
	case bools > 0:
		entries.Type = column.Bool
		return c.Expand(entries), nil
	case fractions == 0 && ints > 0:
		entries.Type = column.Int
		return c.Expand(entries), nil
	case entries.FirstInexact() < 0:
		return c.Expand(column.OfFloats("", floats)), nil
	}
	return c, nil
}
