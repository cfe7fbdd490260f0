package jinja

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
	"github.com/gonabla/gonabla/runtime/status"
)

type tokenKind int

const (
	endOfSource tokenKind = iota
	textToken
	nameToken
	literalToken
	// symbolToken is an operator, a bracket, or the start or end of a tag.
	symbolToken
)

type token struct {
	kind  tokenKind
	text  string
	value any // of a literal
	line  int
}

// isSpace is Python's str.isspace.
func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

var (
	tagStart = lazyregexp.New(`\{[{%#][-+]?`)
	tagEnds  = map[string]string{"{{": "}}", "{%": "%}", "{#": "#}"}
	// word has a group each for a name, a number, a string and a symbol.
	word = lazyregexp.New(`^(?s:([\pL_][\pL\pN_]*)|(\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?)|('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(//|\*\*|[=!<>]=|[-+*/%~<>=.,:|()\[\]{}]))`)
)

// scan cuts the source into tokens, and trims the white space around tags.
func (p *parser) scan(source string) {
	p.rest = strings.TrimSuffix(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source), "\n")
	p.line = 1
	for atLineStart := true; ; {
		at := tagStart().FindStringIndex(p.rest)
		if at == nil {
			p.emit(textToken, p.rest, nil)
			p.emit(endOfSource, "the end", nil)
			return
		}
		text, opener, sign := p.rest[:at[0]], p.rest[at[0]:at[0]+2], p.rest[at[0]+2:at[1]]
		lineStart := strings.LastIndexByte(text, '\n') + 1
		switch {
		case sign == "-":
			text = strings.TrimRightFunc(text, isSpace)
		case sign == "" && opener != "{{" && (lineStart > 0 || atLineStart) && strings.TrimFunc(text[lineStart:], isSpace) == "":
			text = text[:lineStart]
		}
		p.emit(textToken, text, nil)
		p.skip(at[1])
		before := p.rest
		switch sign := p.scanTag(opener); {
		case sign == "-":
			p.skipSpace()
		case sign == "" && opener != "{{" && strings.HasPrefix(p.rest, "\n"):
			p.skip(1)
		}
		atLineStart = strings.HasSuffix(before[:len(before)-len(p.rest)], "\n")
	}
}

func (p *parser) emit(kind tokenKind, text string, value any) {
	if text != "" {
		p.tokens = append(p.tokens, token{kind, text, value, p.line})
	}
}

func (p *parser) skip(n int) {
	p.line += strings.Count(p.rest[:n], "\n")
	p.rest = p.rest[n:]
}

func (p *parser) skipSpace() { p.skip(len(p.rest) - len(strings.TrimLeftFunc(p.rest, isSpace))) }

// scanTag reads up to the end of a tag, and returns the sign before that.
func (p *parser) scanTag(opener string) (sign string) {
	closer := tagEnds[opener]
	if opener == "{#" {
		comment, _, closed := strings.Cut(p.rest, closer)
		if !closed {
			invalid("a comment is not closed")
		}
		p.skip(len(comment) + len(closer))
		if last := comment[max(len(comment)-1, 0):]; last == "-" || last == "+" {
			return last
		}
		return ""
	}
	p.emit(symbolToken, opener, nil)
	for count, braces := 0, 0; count < maxTagTokens; count++ {
		p.skipSpace()
		for _, sign := range []string{"", "-", "+"} {
			if braces == 0 && strings.HasPrefix(p.rest, sign+closer) {
				p.emit(symbolToken, closer, nil)
				p.skip(len(sign + closer))
				return sign
			}
		}
		switch match := word().FindStringSubmatch(p.rest); {
		case match == nil:
			invalid("expected %s, and found %.12q", closer, p.rest)
		case match[1] != "":
			p.emit(nameToken, match[0], nil)
		case match[2] != "":
			p.emit(literalToken, match[0], parseNumber(strings.ReplaceAll(match[0], "_", "")))
		case match[3] != "":
			p.emit(literalToken, match[0], unescape(match[0][1:len(match[0])-1]))
		default:
			braces += strings.Count(match[0], "{") - strings.Count(match[0], "}")
			p.emit(symbolToken, match[0], nil)
		}
		p.skip(len(p.tokens[len(p.tokens)-1].text))
	}
	fail(status.ResourceExhausted, "a tag has over %d tokens", maxTagTokens)
	return ""
}

func parseNumber(text string) any {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || !strings.ContainsAny(text, ".eE") {
		unsupported("a number as large as %.30s", text)
	}
	return x
}

var escape = lazyregexp.New(`(?s)\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|[0-7]{1,3}|.)`)

// unescape reads the escapes of a Python string.
func unescape(text string) string {
	return escape().ReplaceAllStringFunc(text, func(s string) string {
		switch c := s[1]; {
		case c == '\n':
			return ""
		case c == '\'' || c == '"':
			return s[1:]
		case '0' <= c && c <= '7':
			r, _ := strconv.ParseInt(s[1:], 8, 32)
			return string(rune(r))
		case c <= unicode.MaxASCII && !strings.Contains(`\abfnrtvxuUN`, s[1:2]):
			return s
		}
		r, _, _, err := strconv.UnquoteChar(s, 0)
		if err != nil {
			unsupported("the escape %s", s)
		}
		return string(r)
	})
}
