// Package textorder finds text that stands for dates or numbers, which the order of bytes would misplace:
// "9/24/06" comes after "12/10/23", and "9.5" after "17". Tables refuse to order such text.
package textorder

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/base/isotime"
	"github.com/gonabla/gonabla/internal/base/lazyregexp"
)

// A Fault is a text that shows why some texts must not be ordered by their bytes.
type Fault struct{ Text, reason string }

// String names the text, the cause and the cure.
func (f *Fault) String() string {
	return fmt.Sprintf("%.40q %s. To treat it as text, put a letter before each string", f.Text, f.reason)
}

const (
	notATime   = `is not a time such as "2024-01-31" or "2024-01-31 08:30", so dates would be compared by their letters; convert the table's column with AsTimes`
	notANumber = "is not a number, so the numbers would be compared by their digits; make its like missing with AsNumbers"
	aDuration  = "is a duration as text, so 11 days would come before 2; make it a number with MapText and AsNumbers, or load it from Parquet"
	misdated   = "is text, whose order is not that of the times; convert the table's column with AsTimes"
)

const month = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?`

// datePattern is loose, since it only finds dates, and need not read them.
var datePattern = lazyregexp.New(`(?i)^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/](\d\d|\d{4})|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d|` +
	`\d\d?[- ]` + month + `[- ]\d{2,4}|` + month + ` (\d\d?,? )?\d{4})($|[ ,T])`)

// mostlyDates judges by the first distinct texts. A few words, such as "pending", do not hide dates.
func mostlyDates(texts []string) bool {
	const sample = 200
	seen, dates := map[string]bool{"": true}, 0
	for i := 0; i < len(texts) && len(seen) <= sample; i++ {
		if !seen[texts[i]] && datePattern().MatchString(texts[i]) {
			dates++
		}
		seen[texts[i]] = true
	}
	return dates > 0 && 2*dates >= len(seen)-1
}

// durationPattern matches a duration as pandas writes it in CSV.
var durationPattern = lazyregexp.New(`^-?\d+ days( \+?\d\d:\d\d:\d\d(\.\d+)?)?$`)

// hiddenNumbers returns a fault if texts are durations, or numbers but for a few words with no digits, such as "-".
func hiddenNumbers(texts []string) *Fault {
	if k := slices.IndexFunc(texts, func(text string) bool { return text != "" }); k >= 0 && durationPattern().MatchString(texts[k]) {
		return &Fault{texts[k], aDuration}
	}
	var words []string
	numbers := 0
	for _, text := range texts {
		switch {
		case strings.ContainsAny(text, digits):
			if _, err := strconv.ParseFloat(text, 64); err != nil {
				return nil
			}
			numbers++
		case text != "":
			words = append(words, text)
		}
	}
	if len(words) == 0 || numbers <= len(words) {
		return nil
	}
	return &Fault{words[0], notANumber}
}

const digits = "0123456789"

// CheckSort returns nil if sorting texts by their bytes misplaces no date and no number. In each check, "" is missing.
func CheckSort(texts []string) *Fault {
	if !mostlyDates(texts) {
		return hiddenNumbers(texts)
	}
	return check(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !strings.ContainsAny(text, digits) }))
}

// CheckExtremes is CheckSort for the least and the greatest, which a word among dates could be.
func CheckExtremes(texts []string) *Fault { return CheckComparison(texts, "") }

// CheckComparison is CheckExtremes for comparing texts with a bound.
func CheckComparison(texts []string, bound string) *Fault {
	if !mostlyDates(texts) && !datePattern().MatchString(bound) {
		return hiddenNumbers(texts)
	}
	return check(append(slices.Clip(texts), bound))
}

// CheckEquality returns a fault if some values are times, and the texts are dates in another spelling, which would equal none.
func CheckEquality(texts, values []string) *Fault {
	if !slices.ContainsFunc(values, isTime) || !mostlyDates(texts) {
		return nil
	}
	if k := slices.IndexFunc(texts, func(text string) bool { return !isTime(text) && datePattern().MatchString(text) }); k >= 0 {
		return &Fault{texts[k], notATime}
	}
	return nil
}

func isTime(text string) bool {
	_, _, ok := isotime.Parse(text)
	return ok
}

// check returns nil if all the texts are times, whose order is that of their bytes.
func check(texts []string) *Fault {
	texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
	if k := slices.IndexFunc(texts, func(text string) bool { return !isTime(text) }); k >= 0 {
		return &Fault{texts[k], notATime}
	}
	slices.Sort(texts)
	texts = slices.Compact(texts)
	for k := 1; k < len(texts); k++ {
		before, _, _ := isotime.Parse(texts[k-1])
		if after, _, _ := isotime.Parse(texts[k]); !before.Before(after) { // so two spellings of one time fail too
			return &Fault{texts[k], misdated}
		}
	}
	return nil
}
