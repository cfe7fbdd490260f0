package isotime

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"2024-01-31": "2024-01-31T00:00:00Z", "2024-01-31 08:30": "2024-01-31T08:30:00Z", "2024-01-31T08:30:01.5": "2024-01-31T08:30:01.5Z",
		"2024-01-31 08:30-05:00": "2024-01-31T08:30:00-05:00 zoned", "2024-01-31T08:30:00Z": "2024-01-31T08:30:00Z zoned",
		"": "", "2024-1-31": "", "2023-02-29": "", "2024-01-31 8": "", "2024-01-31x08:30": "", "2024-01-31-07": "", "31.01.2024": "", "2024-01-31 08:30 PM": "",
	} {
		got := ""
		if at, zoned, ok := Parse(text); ok {
			got = at.Format(time.RFC3339Nano) + map[bool]string{true: " zoned"}[zoned]
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
