package jinja

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
)

// str is Python's.
func (m *machine) str(v any) string {
	switch v := plain(v).(type) {
	case string:
		return v
	case undefined:
		return ""
	}
	return m.capture(func() { m.writeRepr(v) })
}

func (m *machine) join(items []any, separator string) string {
	m.spendEach(len(items), len(separator)+stepCost)
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = m.str(item)
		m.spend(len(parts[i]))
	}
	return strings.Join(parts, separator)
}

func (m *machine) writeRepr(v any) {
	m.nest()
	defer m.unnest()
	each := func(opener string, items []any, write func(any), closer string) {
		m.write(opener)
		for i, item := range items {
			if i > 0 {
				m.write(", ")
			}
			write(item)
		}
		m.write(closer)
	}
	switch v := v.(type) {
	case nil:
		m.write("None")
	case undefined:
		m.write("Undefined")
	case bool:
		m.write(map[bool]string{false: "False", true: "True"}[v])
	case int, float64:
		m.write(formatNumber(v))
	case string:
		m.writeQuoted(v)
	case list:
		each("[", v, m.writeRepr, "]")
	case tuple:
		if len(v) == 1 {
			each("(", v, m.writeRepr, ",)")
		} else {
			each("(", v, m.writeRepr, ")")
		}
	case *dict:
		each("{", m.pairs(v), func(pair any) {
			m.writeRepr(pair.(tuple)[0])
			m.write(": ")
			m.writeRepr(pair.(tuple)[1])
		}, "}")
	default:
		unsupported("printing %s", kindOf(v))
	}
}

func formatNumber(v any) string {
	x, isFloat := v.(float64)
	switch size := math.Abs(x); {
	case !isFloat:
		return strconv.Itoa(integer(v))
	case math.IsInf(x, 0) || math.IsNaN(x):
		unsupported("printing %v", x)
	case size >= 1e16 || 0 < size && size < 1e-4:
		return strconv.FormatFloat(x, 'e', -1, 64)
	case x == math.Trunc(x):
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

var shortEscapes = map[rune]string{'\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func (m *machine) writeQuoted(s string) {
	quote := "'"
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		quote = `"`
	}
	m.write(quote)
	for _, r := range s {
		switch {
		case string(r) == quote:
			m.write(`\` + quote)
		case shortEscapes[r] != "":
			m.write(shortEscapes[r])
		case unicode.IsPrint(r):
			m.write(string(r))
		case r <= unicode.MaxLatin1:
			m.write(fmt.Sprintf(`\x%02x`, r))
		default:
			m.write(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	m.write(quote)
}

// A jsonWriter writes as Python's json.dumps does.
type jsonWriter struct {
	*machine
	ascii, sortKeys, indented bool
	indent, comma, colon      string
}

// toJSON is transformers' filter, which unlike Jinja's own escapes nothing for HTML.
func toJSON(c call, v any) any {
	a := c.bind("ensure_ascii", "indent", "separators", "sort_keys")
	w := jsonWriter{machine: c.machine, ascii: truth(or(a[0], false)), sortKeys: truth(or(a[3], false)), comma: ", ", colon: ": "}
	if given(a[1]) {
		w.indented, w.indent, w.comma = true, c.indentation(a[1]), ","
	}
	if given(a[2]) {
		separators := c.items(a[2])
		if len(separators) != 2 {
			invalid("tojson takes two separators")
		}
		w.comma, w.colon = text(separators[0]), text(separators[1])
	}
	return c.capture(func() { w.value(v, "\n") })
}

// indentation reads a string, or a number of spaces.
func (m *machine) indentation(v any) string {
	if is[string](v) {
		return text(v)
	}
	return text(m.arithmetic("*", " ", v))
}

// value writes v, whose own line starts with margin.
func (w jsonWriter) value(v any, margin string) {
	w.nest()
	defer w.unnest()
	switch v := plain(v).(type) {
	case nil:
		w.write("null")
	case bool:
		w.write(strconv.FormatBool(v))
	case int, float64:
		w.write(formatNumber(v))
	case string:
		w.quote(v)
	case list, tuple:
		w.each("[]", w.items(v), margin, w.value)
	case *dict:
		pairs := w.pairs(v)
		if w.sortKeys {
			slices.SortFunc(pairs, w.compare)
		}
		w.each("{}", pairs, margin, func(item any, margin string) {
			pair := item.(tuple)
			key, ok := plain(pair[0]).(string)
			if !ok {
				key = w.capture(func() { w.value(pair[0], "") })
			}
			w.quote(key)
			w.write(w.colon)
			w.value(pair[1], margin)
		})
	default:
		invalid("%s cannot be written as JSON", kindOf(v))
	}
}

func (w jsonWriter) each(brackets string, items []any, margin string, write func(item any, margin string)) {
	w.write(brackets[:1])
	inner := w.join([]any{margin, w.indent}, "")
	for i, item := range items {
		if i > 0 {
			w.write(w.comma)
		}
		if w.indented {
			w.write(inner)
		}
		write(item, inner)
	}
	if w.indented && len(items) > 0 {
		w.write(margin)
	}
	w.write(brackets[1:])
}

func (w jsonWriter) quote(s string) {
	w.write(`"`)
	for _, r := range s {
		switch {
		case strings.ContainsRune("\"\\\b\f\n\r\t", r):
			quoted := strconv.Quote(string(r))
			w.write(quoted[1 : len(quoted)-1])
		case r < ' ' || w.ascii && r > '~':
			for _, unit := range utf16.AppendRune(nil, r) {
				w.write(fmt.Sprintf(`\u%04x`, unit))
			}
		default:
			w.write(string(r))
		}
	}
	w.write(`"`)
}

var timeLayouts = map[string]string{
	"Y": "2006", "y": "06", "m": "01", "-m": "1", "B": "January", "b": "Jan", "d": "02", "-d": "2", "e": "_2", "j": "002",
	"A": "Monday", "a": "Mon", "H": "15", "I": "03", "M": "04", "S": "05", "p": "PM", "F": "2006-01-02", "T": "15:04:05", "%": "%",
}

func (m *machine) strftime(now time.Time, format string) string {
	return m.capture(func() {
		for {
			before, after, found := strings.Cut(format, "%")
			if m.write(before); !found {
				return
			}
			end := min(len(after)-len(strings.TrimPrefix(after, "-"))+1, len(after))
			layout := timeLayouts[after[:end]]
			if layout == "" {
				unsupported("%%%s in a date", after[:end])
			}
			m.write(now.Format(layout))
			format = after[end:]
		}
	})
}
