package column

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
)

// ParseTimes returns a Text column as a Time column, or nil unless every entry is a time or is missing,
// and all or none have a zone. dayFirst says how to read 01/02/2024.
func (c *Column) ParseTimes(dayFirst bool, isMissing func(string) bool) *Column {
	for _, text := range c.Texts { // most text fails at once
		if _, _, ok := ParseTime(text, dayFirst); ok {
			break
		} else if !isMissing(text) {
			return nil
		}
	}
	const pieceTexts = 1 << 15
	pieces := make([]*Column, (len(c.Texts)+pieceTexts-1)/pieceTexts)
	Each(len(pieces), pieceTexts, func(k int) {
		pieces[k] = parsePiece(c.Texts[k*pieceTexts:min((k+1)*pieceTexts, len(c.Texts))], dayFirst, isMissing)
	})
	if len(pieces) == 0 || slices.Contains(pieces, nil) {
		return nil
	}
	if times, err := Concat(pieces...); err == nil && times.Type == Time {
		return c.Expand(times)
	}
	return nil
}

// ParseTimesInAnyOrder is ParseTimes with a dayFirst that may be nil. If the
// order of day and month is then open, it returns the first row where that matters, and else -1.
func (c *Column) ParseTimesInAnyOrder(dayFirst *bool, isMissing func(string) bool) (times *Column, doubt int) {
	order := dayFirst != nil && *dayFirst
	times = c.ParseTimes(order, isMissing)
	isYearLast := func(text string) bool { return len(text) > 2 && (text[1] < '0' || text[2] < '0') }
	if times != nil && (dayFirst != nil || !slices.ContainsFunc(c.Texts, isYearLast)) {
		return times, -1
	}
	other := c.ParseTimes(!order, isMissing)
	for i := 0; times != nil && other != nil && i < len(times.Ints); i++ {
		if times.Ints[i] != other.Ints[i] {
			return nil, i
		}
	}
	return cmp.Or(times, other), -1
}

func parsePiece(texts []string, dayFirst bool, isMissing func(string) bool) *Column {
	var plain, zoned, failed bool
	times, err := OfTimes("", len(texts), func(i int) (time.Time, bool, bool) {
		t, hasZone, ok := ParseTime(texts[i], dayFirst)
		plain, zoned, failed = plain || ok && !hasZone, zoned || hasZone, failed || !ok && !isMissing(texts[i])
		return t, hasZone, ok
	})
	switch {
	case err != nil || failed || plain && zoned:
		return nil
	case !plain && !zoned:
		return Missing("", len(texts))
	}
	times.DateOnly = times.DateOnly && !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, ":") })
	return times
}

// ParseTime reads a date with a year of four digits, such as 2024-01-31, 31.01.2024, 1/31/2024 or
// Jan 31, 2024, and any time of day and zone after it. A time with no zone is returned in UTC.
func ParseTime(text string, dayFirst bool) (t time.Time, zoned, ok bool) {
	if seconds := PlainTime(text); !math.IsNaN(seconds) {
		return time.Unix(int64(seconds), 0).UTC(), false, true
	}
	p := timeParser{rest: text}
	year, month, day := p.date(dayFirst)
	var hour, minute, second, nanos int
	zone := time.UTC
	if !p.failed && (p.accept("T") || p.accept(" ") || p.accept(", ")) {
		hour, minute, second, nanos = p.clock()
		if zoned = p.rest != ""; zoned && !p.failed {
			zone = p.zone()
		}
	}
	if p.failed || p.rest != "" || month < 1 || month > 12 || day < 1 {
		return time.Time{}, false, false
	}
	// A day past the month's end would wrap around.
	if t = time.Date(year, time.Month(month), day, hour, minute, second, nanos, zone); day > 28 && t.Day() != day {
		return time.Time{}, false, false
	}
	return t, zoned, true
}

// PlainTime is a shortcut for 2024-01-31 and 2024-01-31 08:30:00, which are most of the
// times in large files. It returns Unix seconds, or NaN.
func PlainTime(text string) float64 {
	if len(text) != 10 && (len(text) != 19 || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':') || text[4] != '-' || text[7] != '-' {
		return math.NaN()
	}
	var worst byte // of the digits
	pair := func(at int) int64 {
		tens, ones := text[at]-'0', text[at+1]-'0'
		worst = max(worst, tens, ones)
		return int64(10*tens + ones)
	}
	year, month, day := 100*pair(0)+pair(2), pair(5), pair(8)
	var hour, minute, second int64
	if len(text) > 10 {
		hour, minute, second = pair(11), pair(14), pair(17)
	}
	isLeapDay := month == 2 && day == 29 && year%4 == 0 && (year%100 != 0 || year%400 == 0)
	if worst > 9 || year < 2 || month < 1 || month > 12 || day < 1 || day > int64(monthDays[month]) && !isLeapDay || hour > 23 || minute > 59 || second > 59 {
		return math.NaN()
	}
	// In years that start in March, a leap day comes last. That is several times quicker than time.Date.
	const daysTo1970 = 719_468
	year, month = year-(14-month)/12, (month+9)%12
	days := 365*year + year/4 - year/100 + year/400 + (153*month+2)/5 + day - 1 - daysTo1970
	return float64(((24*days+hour)*60+minute)*60 + second)
}

var monthDays = [...]uint8{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// OfSeconds returns a column of what PlainTime has given for texts of a length. NaN is missing.
func OfSeconds(meta Meta, seconds []float64, textLength int) *Column {
	c := &Column{Meta: Meta{Name: meta.Name, Position: meta.Position, Type: Time, DateOnly: textLength == len(time.DateOnly)}, Ints: Make[int64](len(seconds)), Null: make([]bool, len(seconds))}
	for i, s := range seconds {
		if c.Null[i] = s != s; s == s {
			c.Ints[i] = int64(s) * time.Second.Microseconds()
		}
	}
	return c.Settled()
}

// A timeParser consumes text. time.Parse would need a layout for each of hundreds of spellings.
type timeParser struct {
	rest   string
	failed bool
}

func (p *timeParser) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *timeParser) require(ok bool) { p.failed = p.failed || !ok }

// number reads from least to most digits, and returns their value and their count.
func (p *timeParser) number(least, most int) (value, digits int) {
	for ; digits < min(most, len(p.rest)) && p.rest[digits]-'0' <= 9; digits++ {
		value = 10*value + int(p.rest[digits]-'0')
	}
	p.require(digits >= least)
	p.rest = p.rest[digits:]
	return value, digits
}

// monthName reads a month in English, or returns 0.
func (p *timeParser) monthName() int {
	for m := time.January; m <= time.December && p.rest != "" && p.rest[0] > '9'; m++ {
		if p.accept(m.String()) || p.accept(m.String()[:3]) || p.accept(strings.ToUpper(m.String()[:3])) {
			return int(m)
		}
	}
	return 0
}

func (p *timeParser) date(dayFirst bool) (year, month, day int) {
	if month = p.monthName(); month > 0 {
		p.require(p.accept(" "))
		day, _ = p.number(1, 2)
		p.require(p.accept(", ") || p.accept(" "))
		year, _ = p.number(4, 4)
		return year, month, day
	}
	first, width := p.number(1, 4)
	if p.require(p.rest != "" && strings.IndexByte("-/. ", p.rest[0]) >= 0 && width != 3); p.failed {
		return 0, 0, 0
	}
	mark := p.rest[:1]
	p.accept(mark)
	second, secondWidth := p.monthName(), 0
	if second == 0 {
		second, secondWidth = p.number(1, 2)
		p.require(mark != " ")
	}
	p.require(p.accept(mark))
	if width == 4 {
		day, width = p.number(1, 2)
		p.require(mark == "/" || secondWidth != 1 && width == 2) // 2024.1.5 is a version, and 1234-5-6 a code
		return first, second, day
	}
	year, _ = p.number(4, 4)
	if p.require(year >= 1000 || year == 1); dayFirst || secondWidth == 0 { // 12-05-0042 is a code, but 1/1/0001 is the least date of .NET
		return year, second, first
	}
	return year, first, second
}

func (p *timeParser) clock() (hour, minute, second, nanos int) {
	hour, _ = p.number(1, 2)
	p.require(p.accept(":"))
	if minute, _ = p.number(2, 2); p.accept(":") {
		if second, _ = p.number(2, 2); p.accept(".") {
			var digits int
			for nanos, digits = p.number(1, 9); digits < 9; digits++ {
				nanos *= 10
			}
		}
	}
	if p.accept(" "); len(p.rest) >= 2 && (strings.EqualFold(p.rest[:2], "AM") || strings.EqualFold(p.rest[:2], "PM")) {
		p.require(hour >= 1 && hour <= 12)
		if hour %= 12; p.rest[0]|' ' == 'p' {
			hour += 12
		}
		p.rest = strings.TrimPrefix(p.rest[2:], " ")
	}
	p.require(hour < 24 && minute < 60 && second < 60)
	return hour, minute, second, nanos
}

func (p *timeParser) zone() *time.Location {
	if p.accept("Z") || p.accept("UTC") {
		return time.UTC
	}
	sign := 60
	if p.accept("-") {
		sign = -60
	} else {
		p.require(p.accept("+"))
	}
	hours, _ := p.number(2, 2)
	p.accept(":")
	minutes, digits := p.number(0, 2)
	if p.require(hours < 24 && minutes < 60 && digits != 1); hours+minutes == 0 {
		return time.UTC
	}
	return time.FixedZone("", sign*(60*hours+minutes))
}
