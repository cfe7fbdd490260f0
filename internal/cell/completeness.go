package cell

import (
	"strings"

	"github.com/gonabla/gonabla/internal/cell/syntax"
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
	source := &syntax.Source{Text: text}
	cell, problems := syntax.NewFiles().Parse(source)
	if len(problems) == 0 && !cell.Unfinished {
		return Complete, ""
	}
	if cell == nil || !cell.Unfinished && cell.Open == 0 {
		return Invalid, ""
	}
	for _, problem := range problems {
		if problem.Offset < len(strings.TrimRight(text, " \t\r\n")) && !strings.HasSuffix(problem.Message, "not terminated") ||
			strings.HasSuffix(problem.Message, ": string literal not terminated") {
			return Invalid, "" // more text will not mend it
		}
	}
	return Incomplete, strings.Repeat("\t", cell.Open)
}
