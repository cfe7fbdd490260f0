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

// A history lists the cells that were stored, oldest first.
type history []entry

type entry struct {
	number        int
	input, output string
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
	entries, err := k.history.find(query)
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

func (h history) find(query historyQuery) (history, error) {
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
	var found history
	for _, e := range slices.Backward(h) {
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
