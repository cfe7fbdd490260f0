package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/scanner"

	"github.com/gonabla/gonabla/runtime/status"
)

// A parser reads the text format of protocol buffers. Their library would need
// the message's descriptor, and add to the start-up time of every command.
type parser struct {
	scanner.Scanner
	token rune
	// repeats is set by a field that may be given again.
	repeats bool
}

func newParser(text string) *parser {
	p := new(parser)
	p.Init(strings.NewReader(text))
	p.Mode = scanner.ScanIdents | scanner.ScanInts
	p.Error = func(_ *scanner.Scanner, message string) { p.fail("%s", message) }
	p.advance()
	return p
}

func (p *parser) fail(format string, args ...any) {
	panic(status.Errorf(status.Internal, "ParseServerDef", "line %d: %s", p.Pos().Line, fmt.Sprintf(format, args...)))
}

func (p *parser) expected(what string) {
	if p.token == scanner.EOF {
		p.fail("expected %s, but the text ends", what)
	}
	p.fail("expected %s, not %.40q", what, p.TokenText())
}

func (p *parser) advance() {
	for p.token = p.Scan(); p.token == '#'; p.token = p.Scan() {
		for p.Peek() != '\n' && p.Peek() != scanner.EOF {
			p.Next()
		}
	}
}

func (p *parser) skip(token rune) bool {
	found := p.token == token
	if found {
		p.advance()
	}
	return found
}

// fields reads up to a closing token, with a function for the value of each field.
func (p *parser) fields(closing rune, readers map[string]func()) {
	given := map[string]bool{}
	for !p.skip(closing) {
		name := p.TokenText()
		if readers[name] == nil {
			p.expected("one of the fields " + strings.Join(slices.Sorted(maps.Keys(readers)), ", "))
		}
		if given[name] {
			p.fail("%s is given twice", name)
		}
		p.advance()
		readers[name]()
		given[name], p.repeats = !p.repeats, false
		_ = p.skip(',') || p.skip(';')
	}
}

func (p *parser) message(readers map[string]func()) {
	switch p.skip(':'); {
	case p.skip('{'):
		p.fields('}', readers)
	case p.skip('<'):
		p.fields('>', readers)
	default:
		p.expected("{")
	}
}

// repeated returns the reader of a field that holds one message, or a list of them.
func (p *parser) repeated(one func()) func() {
	return func() {
		if p.skip(':'); !p.skip('[') {
			one()
		} else {
			for first := true; !p.skip(']'); first = false {
				if !first && !p.skip(',') {
					p.expected(", or ]")
				}
				one()
			}
		}
		p.repeats = true
	}
}

func (p *parser) number() int {
	if !p.skip(':') {
		p.expected(":")
	}
	sign := ""
	if p.skip('-') {
		sign = "-"
	}
	n, err := strconv.ParseInt(sign+p.TokenText(), 0, 32)
	if err != nil {
		p.expected("a 32-bit integer")
	}
	p.advance()
	return int(n)
}

// text reads adjacent strings, in single or double quotes.
func (p *parser) text() string {
	if !p.skip(':') {
		p.expected(":")
	}
	if p.token != '"' && p.token != '\'' {
		p.expected("a quoted string")
	}
	var literal strings.Builder // as Go would write it
	for ; p.token == '"' || p.token == '\''; p.advance() {
		for r := p.Next(); r != p.token; r = p.Next() {
			escaped := r == '\\'
			if escaped {
				r = p.Next()
			}
			if r == scanner.EOF || r == '\n' {
				p.fail("a string is not closed")
			}
			if r == '"' || escaped && r != '\'' {
				literal.WriteByte('\\')
			}
			literal.WriteRune(r)
		}
	}
	text, err := strconv.Unquote(`"` + literal.String() + `"`)
	if err != nil {
		p.fail("a string has a bad escape")
	}
	return text
}
