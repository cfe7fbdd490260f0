package repl

import (
	"strings"
	"unicode/utf8"
)

// A search looks backwards through the history as its text is typed. Readline's
// own takes a regular expression, which most pieces of code are not.
type search struct {
	query         string
	at            int // the entry on show
	failed        bool
	before, after string // the cell as it was
}

func (s *search) status() string {
	if s.failed {
		return "no match: " + s.query
	}
	return "search history: " + s.query
}

func (e *editor) startSearch() {
	before, after := e.text()
	e.search = &search{at: e.history.Len(), before: before, after: after}
}

// searchCommand gives a command its meaning in a search, and reports whether it
// has one. Any other ends the search, and acts on the entry that was found.
func (e *editor) searchCommand(name string) bool {
	s := e.search
	switch name {
	case "self-insert":
		s.query += string(e.shell.Keys.Caller())
		e.findFrom(s.at)
	case "backward-delete-char":
		_, size := utf8.DecodeLastRuneInString(s.query)
		s.query = s.query[:len(s.query)-size]
		e.findFrom(e.history.Len())
	case "search-history":
		e.findFrom(s.at - 1)
	case "abort":
		e.setText(s.before, s.after)
		e.search = nil
	case "accept-line": // leaves the entry to be edited, as IPython does
		e.search = nil
	default:
		e.search = nil
		return false
	}
	return true
}

// findFrom shows the newest entry, no later than start, that has the query. A
// query in lower case matches either case.
func (e *editor) findFrom(start int) {
	s := e.search
	for i := min(start, e.history.Len()-1); i >= 0; i-- {
		entry := e.history.entries[i]
		if strings.Contains(entry, s.query) || strings.Contains(strings.ToLower(entry), s.query) {
			s.at, s.failed = i, false
			e.setText(entry, "")
			return
		}
	}
	s.failed = true
}
