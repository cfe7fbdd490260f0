package texts

import "testing"

func TestShorten(t *testing.T) {
	for most, want := range []string{"…", "…", "n…", "na…", "naï…", "naïve", "naïve"} {
		if got := Shorten("naïve", most); got != want {
			t.Errorf("at most %d: got %q, want %q", most, got, want)
		}
	}
}

func TestWholeLength(t *testing.T) {
	for text, want := range map[string]int{"": 0, "a€": 4, "a€"[:3]: 1, "a€"[:2]: 1, "a\xff": 2, "\x80\x80": 2} {
		if got := WholeLength(text); got != want || WholeLength([]byte(text)) != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}
