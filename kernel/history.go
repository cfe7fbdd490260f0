package kernel

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// session numbers the kernel's only session: history ends with the process.
const session = 1

// The limits on a history. A cell that is larger than maxEntryBytes is left out.
const (
	maxEntries      = 10_000
	maxHistoryBytes = 8 << 20
	maxEntryBytes   = 2 << 20
)

// A history lists the latest cells that were stored, oldest first.
type history struct {
	entries []entry
	bytes   int
}

type entry struct {
	number        int
	input, output string
}

func (e entry) size() int { return len(e.input) + len(e.output) }

func (h *history) add(e entry) {
	if e.size() > maxEntryBytes {
		return
	}
	h.entries, h.bytes = append(h.entries, e), h.bytes+e.size()
	for len(h.entries) > maxEntries || h.bytes > maxHistoryBytes {
		h.bytes -= h.entries[0].size()
		h.entries[0], h.entries = entry{}, h.entries[1:]
	}
}

type historyQuery struct {
	Access  string `json:"hist_access_type"`
	Output  bool   `json:"output"`
	Session int    `json:"session"`
	Start   int    `json:"start"`
	Stop    int    `json:"stop"`
	N       *int   `json:"n"`
	Pattern string `json:"pattern"`
	Unique  bool   `json:"unique"`
}

func (k *kernel) historyRequest(m *message) (object, error) {
	query := historyQuery{Pattern: "*"}
	if err := json.Unmarshal(m.content, &query); err != nil {
		return nil, err
	}
	entries, err := m.shell.history.find(query)
	rows := []any{}
	for _, e := range entries {
		var text any = e.input
		if query.Output {
			text = []string{e.input, e.output}
		}
		rows = append(rows, []any{session, e.number, text})
	}
	return object{"history": rows}, err
}

func (h *history) find(query historyQuery) ([]entry, error) {
	var wanted func(entry) bool
	switch query.Access {
	case "tail":
		wanted = func(entry) bool { return true }
	case "range":
		wanted = func(e entry) bool {
			return (query.Session == 0 || query.Session == session) &&
				e.number >= query.Start && (query.Stop <= 0 || e.number < query.Stop)
		}
	case "search":
		glob := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(query.Pattern))
		pattern, err := regexp.Compile("(?s)^" + glob + "$")
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{}
		wanted = func(e entry) bool {
			repeated := query.Unique && seen[e.input]
			seen[e.input] = true
			return !repeated && pattern.MatchString(e.input)
		}
	default:
		return nil, fmt.Errorf("hist_access_type is %q, and must be tail, range or search", query.Access)
	}
	var found []entry
	for _, e := range slices.Backward(h.entries) {
		if query.N != nil && len(found) == *query.N {
			break
		}
		if wanted(e) {
			found = append(found, e)
		}
	}
	slices.Reverse(found)
	return found, nil
}
