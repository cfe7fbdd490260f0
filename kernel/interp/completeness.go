package interp

import (
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A Status says whether typed text is ready to run, in Jupyter's words.
type Status string

// The values of Status.
const (
	Complete   Status = "complete"
	Incomplete Status = "incomplete"
	Invalid    Status = "invalid"
)

// Completeness reports whether text is ready to run and, if more must be typed,
// how to indent the next line. A cell magic runs to an empty line.
func Completeness(text string) (status Status, indent string) {
	if strings.HasPrefix(strings.TrimSpace(text), "%%") {
		if strings.HasSuffix(strings.TrimRight(text, " \t"), "\n") {
			return Complete, ""
		}
		return Incomplete, ""
	}
	if len(text) > syntax.MaxBytes {
		return Invalid, ""
	}
	outline := syntax.Split(text)
	_, problems := syntax.NewFiles().Parse(&syntax.Source{Text: text})
	if len(problems) == 0 && !outline.Unfinished {
		return Complete, ""
	}
	if !outline.Unfinished && outline.Open == 0 {
		return Invalid, ""
	}
	for _, problem := range problems {
		if problem.Offset < len(strings.TrimRight(text, " \t\r\n")) && !strings.HasSuffix(problem.Message, "not terminated") ||
			strings.HasSuffix(problem.Message, ": string literal not terminated") {
			return Invalid, "" // more text will not mend it
		}
	}
	return Incomplete, strings.Repeat("\t", outline.Open)
}
