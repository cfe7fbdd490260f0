// Package textorder finds text that stands for dates or numbers, which the order of bytes would misplace:
// "9/24/06" comes after "12/10/23", and "9" after "10". Tables and tensors refuse to order such text.
package textorder

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/base/isotime"
)

// A Fault is a text that shows why some texts must not be ordered by their bytes.
type Fault struct{ Text, reason string }

// String names the text, the cause and the cure.
func (f *Fault) String() string {
	return fmt.Sprintf("%.40q %s. To treat it as text, put a letter before each string", f.Text, f.reason)
}

const (
	notATime = `is not a time such as "2024-01-31" or "2024-01-31 08:30", so dates would be compared by their letters; convert the table's column with AsTimes`
	misdated = "is text, whose order is not that of the times; convert the table's column with AsTimes"
	misread  = "is text, whose order is not that of the numbers; convert the table's column with AsNumbers"
)

type kind int

const (
	word kind = iota // has no digits
	code             // has digits, as 02134 and B/7 do, but is no date and no number
	date
	number
)

const month = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?`

// datePattern is loose, since it only finds dates, and need not read them.
var datePattern = regexp.MustCompile(`(?i)^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/](\d\d|\d{4})|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d|` +
	`\d\d?[- ]` + month + `[- ]\d{2,4}|` + month + ` (\d\d?,? )?\d{4})($|[ ,T])`)

func kindOf(text string) kind {
	switch {
	case !strings.ContainsAny(text, "0123456789"):
		return word
	case datePattern.MatchString(text):
		return date
	}
	if _, ok := parseNumber(text); ok {
		return number
	}
	return code
}

// parseNumber also reads amounts such as $1,200 and 5%. It takes every comma for a thousands separator.
func parseNumber(text string) (value float64, ok bool) {
	text = strings.ReplaceAll(strings.Trim(text, " $€£¥%"), ",", "")
	if len(text) > 1 && text[0] == '0' && text[1] != '.' || strings.Trim(text, "+-.0123456789eE") != "" {
		return 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil
}

// kindOfMost judges by the first distinct texts. A few words, such as "pending", do not hide dates or numbers.
func kindOfMost(texts []string) kind {
	const sample = 200
	var counts [number + 1]int
	seen := map[string]bool{"": true}
	for i := 0; i < len(texts) && len(seen) <= sample; i++ {
		if !seen[texts[i]] {
			seen[texts[i]] = true
			counts[kindOf(texts[i])]++
		}
	}
	switch {
	case counts[date] > 0 && 2*counts[date] >= len(seen)-1:
		return date
	case counts[number] >= max(counts[word], 10*counts[code], counts[date], 1):
		return number
	}
	return word
}

// HoldsValues reports whether most of the texts are dates or numbers.
func HoldsValues(texts []string) bool { return kindOfMost(texts) != word }

// CheckSort returns nil if sorting texts by their bytes misplaces no date and no number. In each check, "" is missing.
func CheckSort(texts []string) *Fault { return check(kindOfMost(texts), texts, true) }

// CheckExtremes is CheckSort for the least and the greatest, which a word among dates or numbers could be.
func CheckExtremes(texts []string) *Fault { return check(kindOfMost(texts), texts, false) }

// CheckComparison is CheckExtremes for the two sides of a comparison such as Less.
func CheckComparison(left, right []string) *Fault {
	if len(left) < len(right) { // so that the fault names a cell, and not the bound
		left, right = right, left
	}
	switch a, b := kindOfMost(left), kindOfMost(right); {
	case a == date || b == date:
		return check(date, slices.Concat(left, right), false)
	case a == number && b == number:
		return check(number, slices.Concat(left, right), false)
	}
	return nil
}

// CheckEquality returns a fault if some values are times, and the texts are dates in another spelling, which would equal none.
func CheckEquality(texts, values []string) *Fault {
	if !slices.ContainsFunc(values, isTime) || kindOfMost(texts) != date {
		return nil
	}
	if k := slices.IndexFunc(texts, func(text string) bool { return !isTime(text) && kindOf(text) == date }); k >= 0 {
		return &Fault{texts[k], notATime}
	}
	return nil
}

func isTime(text string) bool {
	_, _, ok := isotime.Parse(text)
	return ok
}

func check(of kind, texts []string, skipWords bool) *Fault {
	if of == word {
		return nil
	}
	type entry struct {
		text  string
		value float64
		nanos int
	}
	var entries []entry
	reason := misread
	for _, text := range texts {
		e, ok := entry{text: text}, false
		if of == number {
			e.value, ok = parseNumber(text)
		} else {
			t, _, parsed := isotime.Parse(text)
			e.value, e.nanos, ok, reason = float64(t.Unix()), t.Nanosecond(), parsed, misdated
		}
		switch {
		case ok:
			entries = append(entries, e)
		case text == "" || skipWords && (of == number || kindOf(text) == word):
		case of == date:
			return &Fault{text, notATime}
		default:
			return &Fault{text, reason}
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.text, b.text) })
	for k := 1; k < len(entries); k++ {
		a, b := entries[k-1], entries[k]
		// Two spellings of one value are out of order too, but long integers of one length only round to the same.
		if order := cmp.Or(cmp.Compare(a.value, b.value), a.nanos-b.nanos); order > 0 || order == 0 && a.text != b.text && (of == date || len(a.text) != len(b.text)) {
			return &Fault{b.text, reason}
		}
	}
	return nil
}
