package column

import (
	"math"
	"time"
)

// Time returns the value in a row of a Time column. One with no zone is in UTC, and a missing one is the zero time.
func (c *Column) Time(i int) time.Time {
	t := time.UnixMicro(c.Ints[i])
	switch {
	case c.Null != nil && c.Null[i]:
		return time.Time{}
	case c.Nanos:
		t = time.Unix(0, c.Ints[i])
	}
	if c.Zone == nil {
		return t.UTC()
	}
	return t.In(c.Zone)
}

// layout has no letters, as the times that pandas writes have none.
func (m Meta) layout() string {
	switch {
	case m.DateOnly:
		return time.DateOnly
	case m.Zone == nil:
		return "2006-01-02 15:04:05.999999999"
	}
	return "2006-01-02 15:04:05.999999999-07:00"
}

// OfTimes returns a Time column of n rows, in which the zero time is missing. If zoned is set, it keeps
// the times' zone, or UTC if they differ in that. Otherwise the times must be in UTC, which stands for no zone.
func OfTimes(name string, n int, at func(i int) (t time.Time, zoned bool)) (*Column, error) {
	c := &Column{Meta: Meta{Name: name, Type: Time, DateOnly: true}, Ints: make([]int64, n), Null: make([]bool, n)}
	var (
		nanos []int16
		last  *time.Location
	)
	for i := range n {
		t, zoned := at(i)
		if c.Null[i] = t.IsZero(); c.Null[i] {
			continue
		}
		c.Ints[i] = t.UnixMicro()
		if rest := t.Nanosecond() % 1000; rest != 0 {
			if nanos == nil {
				nanos = make([]int16, n)
			}
			nanos[i] = int16(rest)
		}
		c.DateOnly = c.DateOnly && !zoned && nanos == nil && c.Ints[i]%(24*time.Hour).Microseconds() == 0
		if zone := t.Location(); zoned && zone != last {
			if c.Zone = zone; last != nil && !sameZone(zone, last) {
				c.Zone = time.UTC
			}
			last = c.Zone
		}
	}
	if nanos != nil {
		return c.Settled().inNanos(nanos)
	}
	return c.Settled(), nil
}

// sameZone compares by name and offset, since a fixed offset has no name.
func sameZone(a, b *time.Location) bool {
	_, first := time.Unix(0, 0).In(a).Zone()
	_, second := time.Unix(0, 0).In(b).Zone()
	return a.String() == b.String() && first == second
}

// inNanos converts times from microseconds, and adds some nanoseconds to each unless those are nil.
func (c *Column) inNanos(nanos []int16) (*Column, error) {
	fine := &Column{Meta: c.Meta, Ints: make([]int64, len(c.Ints)), Null: c.Null}
	fine.Nanos = true
	for i, v := range c.Ints {
		if v >= math.MaxInt64/1000 || v <= math.MinInt64/1000 {
			return nil, refuse("column %.60q has times with nanoseconds, which must lie from 1678 to 2261, and also %s; round them to microseconds", c.Name, c.Text(i))
		}
		if fine.Ints[i] = 1000 * v; nanos != nil {
			fine.Ints[i] += int64(nanos[i])
		}
	}
	return fine, nil
}
