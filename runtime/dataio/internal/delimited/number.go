package delimited

import (
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A form is what a cell's spelling says about it. Each is a bit, so a form can also be the set that a column has.
type form uint16

const (
	missing form = 1 << iota
	words
	// integer is digits with no mark and no exponent. A large one may not fit float32, nor a long one float64.
	integer
	large
	long
	// padded is an integer with leading zeros, such as a postal code.
	padded
	// unmarked is any other number that needs no decimal mark, such as 1e3 or inf.
	unmarked
	// point and comma are numbers only if that is the decimal mark: 1.5 and 1,234.5; 1,5 and 1.234,5.
	point
	comma
	// pointOrGroup is like 1.234, and commaOrGroup like 1,234. Their values take the mark as a decimal one.
	pointOrGroup
	commaOrGroup
	// pointGroups is like 1.234.567, and commaGroups like 1,234,567.
	pointGroups
	commaGroups

	integers   = integer | large | long | padded | pointGroups | commaGroups
	needsPoint = point | commaGroups
	needsComma = comma | pointGroups
)

func (f form) has(some form) bool { return f&some != 0 }

func formOf(text string) form {
	_, f := parse(text)
	return f
}

func isNumber(c cell) bool { return formOf(c.text) > words }

// integerForm returns the form of an integer with no mark.
func integerForm(digits string, value float64) form {
	switch size := math.Abs(value); {
	case len(digits) > 1 && digits[0] == '0':
		return padded
	case size >= 1<<53:
		return long
	case size > 1<<24:
		return large
	}
	return integer
}

// missingWords stand for no value in a column of numbers, in any case.
var missingWords = []string{"na", "n/a", "nan", "-nan", "null", "none", "#n/a", "<na>", "?"}

// exactDigits is how many digits a float64 always holds.
const exactDigits = 15

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// parse returns the value of a cell, which is NaN unless it is a number, and its form.
func parse(text string) (float64, form) {
	if value, f, end := parsePlain(text, 0, 0); f != words && end == len(text) {
		return value, f
	}
	return parseSlowly(text)
}

// parsePlain reads the number that starts at text[from], and says where it ends. It
// gives the form words unless the spelling is one that programs write. A separator is no decimal mark.
func parsePlain(text string, from int, separator byte) (value float64, f form, end int) {
	first := from
	if first < len(text) && text[first] == '-' {
		first++
	}
	mantissa, end := digitsFrom(text, first, 0)
	digits, decimals, f := end-first, 0, integerForm(text[from:end], float64(int64(mantissa)))
	if mark := end; mark < len(text) && text[mark] != separator && (text[mark] == '.' || text[mark] == ',') {
		mantissa, end = digitsFrom(text, mark+1, mantissa)
		decimals = end - mark - 1
		digits, f = digits+decimals, markedForm(text[first:mark], text[mark], decimals)
	}
	hasExponent := end+1 < len(text) && text[end] == 'e'
	switch {
	case digits > 0 && digits <= exactDigits && !hasExponent: // one division rounds correctly
		if value = float64(int64(mantissa)); decimals > 0 {
			value /= powersOfTen[decimals]
		}
		if first > from {
			value = -value
		}
		return value, f, end
	case f == point:
		if hasExponent {
			_, end = digitsFrom(text, end+2, 0)
		}
		if value, err := strconv.ParseFloat(text[from:end], 64); err == nil {
			return value, f, end
		}
	}
	return 0, words, end
}

// digitsFrom appends the digits that start at text[i] to a number, which may wrap around, and says where they end.
func digitsFrom(text string, i int, number uint64) (uint64, int) {
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		number = number*10 + uint64(text[i]-'0')
	}
	return number, i
}

// markedForm returns the form of digits with one mark among them.
func markedForm(before string, mark byte, after int) form {
	sure, unsure := point, pointOrGroup
	if mark == ',' {
		sure, unsure = comma, commaOrGroup
	}
	if after == 3 && before != "" && len(before) <= 3 && before[0] != '0' {
		return unsure
	}
	return sure
}

func parseSlowly(text string) (float64, form) {
	spelling, f := standardize(text)
	if f <= words {
		return math.NaN(), f
	}
	value, err := strconv.ParseFloat(spelling, 64)
	if err != nil {
		return math.NaN(), words
	}
	if f == integer {
		f = integerForm(spelling, value)
	}
	return value, f
}

// standardize returns a cell's form and, if that is a number's, its spelling for strconv, which may yet refuse it.
func standardize(text string) (string, form) {
	if text == textPrefix { // empty text
		return "", missing
	}
	text = trim(text)
	if rest, found := strings.CutPrefix(text, "−"); found {
		text = "-" + rest
	}
	body := strings.TrimLeft(text, "+-")
	switch {
	case body != "" && (body[0]-'0' <= 9 || body[0] == '.' || body[0] == ','):
	case text == "" || len(text) <= 4 && slices.Contains(missingWords, strings.ToLower(text)):
		return "", missing
	case strings.EqualFold(body, "inf") || strings.EqualFold(body, "infinity"):
		return text, unmarked
	default:
		return "", words
	}
	marks, last, end := 0, -1, len(body)
	for i := 0; i < end; i++ {
		switch c := body[i]; {
		case c-'0' <= 9:
		case c == 'e' || c == 'E':
			end = i
		case c == '.' || c == ',' || c == ' ' || c == '\'' || c >= utf8.RuneSelf:
			marks, last = marks+1, i
		default:
			return "", words
		}
	}
	f := integer
	switch {
	case strings.IndexByte(body[end:], '_') >= 0: // Go's own spelling
		return "", words
	case marks == 0 && end < len(body):
		f = unmarked
	case marks == 1 && (body[last] == '.' || body[last] == ','):
		f, text = markedForm(body[:last], body[last], len(body)-last-1), strings.Replace(text, ",", ".", 1)
		if end < len(body) {
			f = markedForm("", body[last], 0)
		}
	case marks > 0 && end < len(body):
		return "", words
	case marks > 0:
		digits, f := ungroup(body)
		return text[:len(text)-len(body)] + digits, f
	}
	return text, f
}

// ungroup takes the marks between thousands out of a number such as 1.234,5 or 1 234.
func ungroup(body string) (string, form) {
	rest := strings.TrimLeft(body, "0123456789")
	digits := body[:len(body)-len(rest)]
	mark, size := utf8.DecodeRuneInString(rest)
	if digits == "" || len(digits) > 3 || digits[0] == '0' || !strings.ContainsRune(".,'’ \u00a0\u202f", mark) {
		return "", words
	}
	separator, out := rest[:size], []byte(digits)
	for strings.HasPrefix(rest, separator) {
		group := rest[size:]
		if rest = strings.TrimLeft(group, "0123456789"); len(group)-len(rest) != 3 {
			return "", words
		}
		out = append(out, group[:3]...)
	}
	switch {
	case rest == "" && mark == '.':
		if _, err := netip.ParseAddr(body); err != nil { // 192.168.100.101 is no number
			return string(out), pointGroups
		}
	case rest == "" && mark == ',':
		return string(out), commaGroups
	case rest == "":
		return string(out), integer
	case rest[0] == '.' || rest[0] == ',':
		return string(out) + "." + rest[1:], markedForm("", rest[0], 0)
	}
	return "", words
}
