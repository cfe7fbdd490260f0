package vfs

import "testing"

func TestFileURIPath(t *testing.T) {
	for rest, want := range map[string][2]string{ // on Unix, and on Windows
		"/a%20b/100%": {"/a%20b/100%", "/a%20b/100%"},
		"/a%20b":      {"/a b", "/a b"},
		"/C:/x":       {"/C:/x", "C:/x"},
		`C:\x`:        {"", `C:\x`},
		"host/share":  {"", "//host/share"},
	} {
		for i, windows := range []bool{false, true} {
			if got, ok := fileURIPath(rest, windows); ok != (want[i] != "") || ok && got != want[i] {
				t.Errorf("file://%s, Windows %v: got %q, %v; want %q", rest, windows, got, ok, want[i])
			}
		}
	}
}
