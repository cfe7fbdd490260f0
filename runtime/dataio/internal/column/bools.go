package column

import (
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
)

// IsBool reports whether text is true or false, in any case.
func IsBool(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// ParseBools returns a Text column as Booleans, or nil if it is not that.
func (c *Column) ParseBools(isMissing func(string) bool) *Column {
	if !lists.All(c.Texts, func(text string) bool { return IsBool(text) || isMissing(text) }) || !slices.ContainsFunc(c.Texts, IsBool) {
		return nil
	}
	entries := &Column{Meta: Meta{Type: Bool}, Ints: make([]int64, len(c.Texts)), Null: make([]bool, len(c.Texts))}
	for k, text := range slices.Backward(c.Texts) {
		if strings.EqualFold(text, "true") {
			entries.Ints[k] = 1
		}
		if entries.Null[k] = isMissing(text); !entries.Null[k] {
			entries.Words[entries.Ints[k]] = strings.Clone(text)
		}
	}
	return c.Expand(entries)
}
