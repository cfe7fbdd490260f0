package dataio

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/dataio/internal/column"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A Part is a field of a date or a time.
type Part int

// The parts. Months and days count from 1.
const (
	Year Part = iota + 1
	Quarter
	Month
	// Week is the week of ISO 8601, which starts on a Monday.
	Week
	Day
	Hour
	Minute
	Second
	// Weekday is 0 for Monday and 6 for Sunday, as in pandas.
	Weekday
	YearDay
	// UnixSeconds counts from 1970, with any fraction. Subtract two to get a duration.
	UnixSeconds
)

func (p Part) of(t time.Time) int {
	switch p {
	case Year:
		return t.Year()
	case Quarter:
		return (int(t.Month()) + 2) / 3
	case Month:
		return int(t.Month())
	case Week:
		_, week := t.ISOWeek()
		return week
	case Day:
		return t.Day()
	case Hour:
		return t.Hour()
	case Minute:
		return t.Minute()
	case Second:
		return t.Second()
	case Weekday:
		return (int(t.Weekday()) + 6) % 7
	}
	return t.YearDay()
}

// Times returns a column of dates or times. Those with no zone are in UTC, and a missing one is the zero time.
func (t *Table) Times(name string) []time.Time {
	c := t.findTyped("Times", name, column.Time)
	times := make([]time.Time, t.rows)
	for i := range times {
		times[i] = c.Time(i)
	}
	return times
}

// DatePart returns a part of each time in a column, as Int64. It is Float64 for UnixSeconds, or if some are missing.
//
//	trips.With("hour", trips.DatePart("pickup", dataio.Hour))
func (t *Table) DatePart(name string, part Part) *tensor.Tensor {
	c := t.findTyped("DatePart", name, column.Time).Settled()
	if part < Year || part > UnixSeconds {
		raw.Failf("DatePart", "%d is not a part; use one such as dataio.Month", part)
	}
	values := make([]float64, t.rows)
	for i := range values {
		switch at := c.Time(i); {
		case c.IsMissing(i):
			values[i] = math.NaN()
		case part == UnixSeconds:
			values[i] = float64(at.Unix()) + float64(at.Nanosecond())/1e9
		default:
			values[i] = float64(part.of(at))
		}
	}
	x := onHost(tensor.Float64, tensor.Shape{t.rows}, values)
	if c.Null == nil && part != UnixSeconds {
		x = converted(x, tensor.Int64)
	}
	return placer()(x)
}

// Truncate returns the table with each time in a column moved back to the start of its Year, Quarter,
// Month, Week, Day, Hour, Minute or Second. Grouping by the column then gives a row for each such period.
// A day or a longer period gives dates, with no zone, since the offset may change within it.
func (t *Table) Truncate(name string, period Part) *Table {
	c := t.findTyped("Truncate", name, column.Time)
	if period < Year || period > Second {
		raw.Failf("Truncate", "the period must be one from dataio.Year to dataio.Second")
	}
	starts, err := column.OfTimes(name, t.rows, func(i int) (time.Time, bool, bool) {
		return period.startOf(c.Time(i)), c.Zone != nil && period > Day, !c.IsMissing(i)
	})
	must("Truncate", err)
	if starts.DateOnly = c.DateOnly || period <= Day; period > Day {
		starts.Zone = cmp.Or(starts.Zone, c.Zone)
	}
	return t.with(starts)
}

func (p Part) startOf(t time.Time) time.Time {
	year, month, day := t.Date()
	past := time.Duration(t.Nanosecond())
	switch p {
	case Year:
		month, day = time.January, 1
	case Quarter:
		month, day = month-(month-1)%3, 1
	case Month:
		day = 1
	case Week:
		day -= Weekday.of(t)
	case Hour: // by subtraction, since an hour on the clock comes twice when summer time ends
		return t.Add(-past - time.Duration(60*t.Minute()+t.Second())*time.Second)
	case Minute:
		return t.Add(-past - time.Duration(t.Second())*time.Second)
	case Second:
		return t.Add(-past)
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// InZone returns the table with a column's times on the clock of a zone, as [time.Time.In] gives them.
// They must have a zone; see [Table.AssumeZone].
func (t *Table) InZone(name string, zone *time.Location) *Table {
	c := *t.findTyped("InZone", name, column.Time)
	if needZone("InZone", zone); c.Zone == nil {
		raw.Failf("InZone", "the times of column %.60q have no zone; say which they are in with AssumeZone, such as time.UTC", name)
	}
	c.Zone, c.Offsets, c.DateOnly = zone, nil, false
	return t.with(&c)
}

// AssumeZone returns the table with a zone for a column of times that have none. Each keeps what its clock shows.
// It panics, with the row, at a time that the zone skips or repeats as summer time begins or ends.
func (t *Table) AssumeZone(name string, zone *time.Location) *Table {
	const op = "AssumeZone"
	c := t.findTyped(op, name, column.Time)
	if needZone(op, zone); c.Zone != nil {
		raw.Failf(op, "the times of column %.60q have a zone; convert them with InZone", name)
	}
	zoned, err := column.OfTimes(name, t.rows, func(i int) (time.Time, bool, bool) {
		if c.IsMissing(i) {
			return time.Time{}, false, false
		}
		instants := instantsOf(c.Time(i), zone)
		if len(instants) != 1 {
			must(op, c.Errorf(t.placeOf(i), "clocks in %v show %s %d times, since they change then; leave such rows out, or use a time.FixedZone", zone, c.Text(i), len(instants)))
		}
		return instants[0], true, true
	})
	must(op, err)
	zoned.Zone, zoned.DateOnly = zone, false
	return t.with(zoned)
}

// instantsOf returns the times at which the clocks of a zone show what a time in UTC does.
func instantsOf(clock time.Time, zone *time.Location) (instants []time.Time) {
	for _, nearby := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := clock.Add(nearby).In(zone).Zone()
		at := clock.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, own := at.Zone(); own == offset && !slices.ContainsFunc(instants, at.Equal) {
			instants = append(instants, at)
		}
	}
	return instants
}

func needZone(op string, zone *time.Location) {
	if zone == nil {
		raw.Failf(op, "the zone is nil; check the error of time.LoadLocation")
	}
}

// AsTimes returns the table with a column read as times in a layout of package time, such as "1/2/06" or "20060102".
// It is for spellings that LoadTable leaves as text or numbers. It panics, with the row, at a value that does not fit.
func (t *Table) AsTimes(name, layout string) *Table {
	c := t.find("AsTimes", name)
	if c.Type == column.Time {
		return t
	}
	if strings.Contains(layout, "%") {
		raw.Failf("AsTimes", `a layout is Go's, which spells 2006-01-02 15:04:05 as the cells would: "1/2/06", and not %q`, layout)
	}
	zoned := strings.Contains(layout, "Z07") || strings.Contains(layout, "-07")
	if strings.Contains(layout, "MST") && !zoned {
		raw.Failf("AsTimes", "a zone's abbreviation does not say its offset; parse the text with time.ParseInLocation, and use WithTimes")
	}
	times, err := column.OfTimes(name, t.rows, func(i int) (time.Time, bool, bool) {
		if c.IsMissing(i) {
			return time.Time{}, false, false
		}
		at, err := time.ParseInLocation(layout, c.Text(i), time.UTC)
		if err != nil {
			must("AsTimes", c.Errorf(t.placeOf(i), `%.40q is not a time in the layout %q; with MapText, respell such cells, or make them "" for no value`, c.Text(i), layout))
		}
		return at, zoned, true
	})
	must("AsTimes", err)
	return t.with(times)
}
