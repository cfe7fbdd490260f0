// Package isotime reads times in the forms of ISO 8601 that tables and people write.
package isotime

import (
	"strings"
	"time"
)

// Parse reads 2024-01-31, with any time such as 08:30 or 08:30:00.5 after a space or a T, and any zone
// such as Z or +02:00. A time with no zone is returned in UTC.
func Parse(text string) (t time.Time, zoned, ok bool) {
	const date, midnight = len(time.DateOnly), "T00:00:00"
	if len(text) < date || text[4] != '-' {
		return t, false, false
	}
	clock, zone := text[date:], "Z"
	if i := strings.IndexAny(clock, "+-Z"); i > 0 {
		clock, zone, zoned = clock[:i], clock[i:], true
	}
	if clock != "" && (len(clock) < len("T08:30") || clock[0] != ' ' && clock[0] != 'T') {
		return t, false, false
	}
	full := append(append(make([]byte, 0, 40), text[:date+len(clock)]...), midnight[min(len(clock), len(midnight)):]...)
	full[date] = 'T'
	err := t.UnmarshalText(append(full, zone...))
	return t, zoned, err == nil
}
