package notebook

import (
	"html"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
)

var escapeSequence = lazyregexp.New(`\x1b\[([0-9;?]*)([@-~])`)

// terminalHTML returns text as a terminal would leave it: with the sixteen
// colours and bold, without other escapes, and with only the last version of a
// line that carriage returns rewrote.
func terminalHTML(text string) string {
	lines := strings.Split(strings.ToValidUTF8(text, "\ufffd"), "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	text = strings.Join(lines, "\n")

	var out strings.Builder
	var current style
	done := 0
	for _, match := range escapeSequence().FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(current.wrap(text[done:match[0]]))
		if text[match[4]] == 'm' {
			current.apply(strings.Split(text[match[2]:match[3]], ";"))
		}
		done = match[1]
	}
	return out.String() + current.wrap(text[done:])
}

// A style holds the classes that the escapes so far ask for.
type style struct{ weight, colour string }

func (s *style) apply(parameters []string) {
	for _, parameter := range parameters {
		switch code, _ := strconv.Atoi(parameter); {
		case code == 0:
			*s = style{}
		case code == 1:
			s.weight = "bold"
		case code == 2:
			s.weight = "faint"
		case code == 22:
			s.weight = ""
		case code == 39:
			s.colour = ""
		case code == 38, code == 48:
			return // the rest describes a colour outside the palette
		case code >= 30 && code <= 37, code >= 90 && code <= 97:
			s.colour = "ansi" + strconv.Itoa(code%10)
		}
	}
}

func (s *style) wrap(text string) string {
	text = html.EscapeString(text)
	if text == "" || *s == (style{}) {
		return text
	}
	return `<span class="` + strings.TrimSpace(s.weight+" "+s.colour) + `">` + text + "</span>"
}
