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
	integer
	large        // an integer that float32 may change
	long         // an integer that float64 may change
	padded       // 007
	unmarked     // 1e3, inf
	point        // 1.5
	comma        // -1,5
	commaOrList  // 1,5
	pointOrGroup // 1.234, whose value takes the mark as a decimal one
	commaOrGroup // 1,234, likewise
	pointGroups  // 1.234.567
	commaGroups  // 1,234,567

	fractions  = unmarked | point | comma | commaOrList | pointOrGroup | commaOrGroup
	needsPoint = point | commaGroups
	needsComma = comma | commaOrList | pointGroups
	doubtful   = needsComma | pointOrGroup | commaOrGroup
)

func (f form) has(some form) bool { return f&some != 0 }

func formOf(text string) form {
	_, f := parse(text)
	return f
}

func isNumber(c cell) bool { return formOf(c.text) > words }

// IsWords reports whether text is neither a number nor a spelling of a missing one.
func IsWords(text string) bool { return formOf(text) == words }

// missingWords stand for no value in a column of numbers, in any case.
var missingWords = []string{"", "na", "n/a", "nan", "-nan", "null", "none", "#n/a", "<na>", "?"}

// exactDigits is how many digits a float64 always holds.
const exactDigits = 15

// parse returns the value of a cell, which is NaN unless it is a number, and its form.
func parse(text string) (float64, form) {
	body, sign := text, 1.0
	if text != "" && text[0] == '-' {
		body, sign = text[1:], -1
	} else if text != "" && text[0] == '+' {
		body = text[1:]
	}
	mantissa, whole := digitsFrom(body, 0, 0)
	f, end, decimals := integer, whole, 0
	switch {
	case whole < len(body) && (body[whole] == '.' || body[whole] == ','):
		mantissa, end = digitsFrom(body, whole+1, mantissa)
		decimals = end - whole - 1
		f = markedForm(body[whole], decimals == 3 && end == len(body) && mayLeadGroups(body[:whole]), sign > 0 && end == len(body))
	case whole < len(body):
		f = unmarked
	case whole > 1 && body[0] == '0':
		f = padded
	case whole > exactDigits:
		f = long
	case mantissa > 1<<24:
		f = large
	}
	switch digits := whole + decimals; {
	case digits == 0:
	case end == len(body) && digits <= exactDigits: // one division rounds correctly
		return sign * float64(int64(mantissa)) / math.Pow10(decimals), f
	case end == len(body) || body[end] == 'e' || body[end] == 'E':
		if f.has(needsComma) {
			text = strings.Replace(text, ",", ".", 1)
		}
		if value, err := strconv.ParseFloat(text, 64); err == nil && !strings.Contains(body[end:], "_") {
			return value, f
		}
	case mayLeadGroups(body[:whole]) && !strings.HasSuffix(text, " "):
		return parseGrouped(text, body[whole:])
	}
	switch rest, isNegative := strings.CutPrefix(text, "−"); {
	case isNegative:
		return parse("-" + rest)
	case text != strings.TrimSpace(text):
		return parse(strings.TrimSpace(text))
	case len(text) <= 4 && slices.Contains(missingWords, strings.ToLower(text)):
		return math.NaN(), missing
	case strings.EqualFold(body, "inf") || strings.EqualFold(body, "infinity"):
		return math.Inf(int(sign)), unmarked
	}
	return math.NaN(), words
}

// digitsFrom appends the digits that start at text[i] to a number, which may wrap around, and says where they end.
func digitsFrom(text string, i int, number uint64) (uint64, int) {
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		number = number*10 + uint64(text[i]-'0')
	}
	return number, i
}

func mayLeadGroups(digits string) bool { return digits != "" && len(digits) <= 3 && digits[0] != '0' }

func markedForm(mark byte, mayGroup, mayBeList bool) form {
	switch {
	case mark == '.' && mayGroup:
		return pointOrGroup
	case mark == '.':
		return point
	case mayGroup:
		return commaOrGroup
	case mayBeList:
		return commaOrList
	}
	return comma
}

// parseGrouped reads a number such as 1.234,5 or 1 234. rest is what follows its first digits.
func parseGrouped(text, rest string) (float64, form) {
	_, size := utf8.DecodeRuneInString(rest)
	mark := rest[:size]
	for strings.HasPrefix(rest, mark) && len(rest)-len(strings.TrimLeft(rest[size:], "0123456789")) == size+3 {
		rest = rest[size+3:]
	}
	_, notAddress := netip.ParseAddr(text) // such as 192.168.100.101
	if !strings.Contains(".,'’ \u00a0\u202f", mark) || strings.Contains(rest, mark) || notAddress == nil {
		return math.NaN(), words
	}
	value, f := parse(strings.ReplaceAll(text, mark, ""))
	switch {
	case f == commaOrList:
		f = comma
	case f != words && mark == ".":
		f |= pointGroups
	case f != words && mark == ",":
		f |= commaGroups
	}
	return value, f
}
