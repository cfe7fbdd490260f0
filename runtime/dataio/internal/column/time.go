package column

import (
	"math"
	"slices"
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
	switch {
	case c.Zone == nil:
		return t.UTC()
	case c.Offsets != nil:
		return t.In(fixedZone(c.Offsets[i]))
	}
	return t.In(c.Zone)
}

func fixedZone(offset int32) *time.Location {
	if offset == 0 {
		return time.UTC
	}
	return time.FixedZone("", int(offset))
}

func offsetOf(t time.Time) int32 {
	_, offset := t.Zone()
	return int32(offset)
}

// offset returns a row's seconds east of UTC, or 0 if it has no zone.
func (c *Column) offset(i int) int32 {
	switch {
	case c.Offsets != nil:
		return c.Offsets[i]
	case c.Zone == nil:
		return 0
	}
	return offsetOf(c.Time(i))
}

// FitsZone reports whether every time of a column would show the same clock in a zone.
func (c *Column) FitsZone(zone *time.Location) bool {
	for i := range c.Ints {
		if !c.IsMissing(i) && offsetOf(c.Time(i).In(zone)) != c.offset(i) {
			return false
		}
	}
	return true
}

// SharedOffset returns the fixed zone that all the times of a column are in, or nil if their offsets differ.
func (c *Column) SharedOffset() *time.Location {
	zone := time.UTC
	if first := max(slices.Index(c.Null, false), 0); first < c.Len() {
		zone = fixedZone(c.offset(first))
	}
	if !c.FitsZone(zone) {
		return nil
	}
	return zone
}

// Clocks returns a column of times without their zones: each is what its own clock shows.
func (c *Column) Clocks() *Column {
	clocks, perSecond := &Column{Meta: c.Meta, Ints: Make[int64](len(c.Ints)), Null: c.Null}, time.Second.Microseconds()
	if clocks.Zone = nil; c.Nanos {
		perSecond = time.Second.Nanoseconds()
	}
	for i, v := range c.Ints {
		clocks.Ints[i] = v + perSecond*int64(c.offset(i))
	}
	return clocks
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

// OfTimes returns a Time column of n rows, in which a time that is not ok is missing. If zoned is set, it keeps
// the times' zone, or the offset of each if they differ in that. Otherwise the times must be in UTC, which stands for no zone.
func OfTimes(name string, n int, at func(i int) (t time.Time, zoned, ok bool)) (*Column, error) {
	c := &Column{Meta: Meta{Name: name, Type: Time, DateOnly: true}, Ints: make([]int64, n), Null: make([]bool, n)}
	var nanos []int16
	for i := range n {
		t, zoned, ok := at(i)
		if c.Null[i] = !ok; c.Null[i] {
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
		switch zone := t.Location(); {
		case !zoned:
		case c.Offsets != nil:
			c.Offsets[i] = offsetOf(t)
		case c.Zone == nil || zone == c.Zone || sameZone(zone, c.Zone):
			c.Zone = zone
		default:
			offsets := make([]int32, n)
			for k := range i {
				offsets[k] = c.offset(k)
			}
			offsets[i] = offsetOf(t)
			c.Zone, c.Offsets = time.UTC, offsets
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
	fine := &Column{Meta: c.Meta, Ints: make([]int64, len(c.Ints)), Null: c.Null, Offsets: c.Offsets}
	fine.Nanos = true
	for i, v := range c.Ints {
		if v >= math.MaxInt64/1000 || v <= math.MinInt64/1000 {
			return nil, Refuse("column %.60q has times with nanoseconds, which must lie from 1678 to 2261, and also %s; round them to microseconds", c.Name, c.Text(i))
		}
		if fine.Ints[i] = 1000 * v; nanos != nil {
			fine.Ints[i] += int64(nanos[i])
		}
	}
	return fine, nil
}
