// Package assist answers an editor's questions about a cell that is being typed:
// how a word could end, and what a name is.
//
// The text is seldom valid Go. So the tokens before the cursor decide what sort
// of place it is in, the text is mended until it parses, and the session checks
// it. No user code runs, and the session is left as it was.
//
// Callers hold bindings.Mutex.
package assist

import (
	"go/scanner"
	"go/token"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// MaxBytes is the size of the largest cell that gets help.
const MaxBytes = 256 << 10

// An Assistant gives help with the names of one session.
type Assistant struct {
	Session *session.Session
	Magics  []Magic
}

// A Magic is the help for a line that is not Go.
type Magic struct{ Name, Usage, Summary string }

// A placeKind is a sort of text that the cursor can be in.
type placeKind int

const (
	inCode placeKind = iota
	inProse
	inString
	inImportPath
	inMagicName
	inMagicArgument
)

// A place is where the cursor is.
type place struct {
	kind placeKind
	// text is the cell. In code, the magics are blanked.
	text string
	// start is where the string's contents, the magic or its argument starts.
	start int
	magic string
	// open are the brackets around the cursor, after one for the top level.
	open []bracket
}

// A bracket is one level of nesting.
type bracket struct {
	token token.Token
	// callee is the end of the name that the bracket follows, or 0.
	callee int
	// header is the keyword of a statement that still lacks its brace or colon,
	// and semicolons counts those since.
	header     token.Token
	semicolons int
	isImport   bool
	// needsCall is set in a go or a defer statement.
	needsCall bool
}

// locate finds what sort of place an offset is in.
func locate(text string, offset int) place {
	items := syntax.Split(text).Items
	for i, item := range items {
		if item.Kind != syntax.Magic || offset <= item.Start {
			continue
		}
		name, _ := syntax.ParseMagic(text[item.Start:item.End])
		nameEnd := item.Start + len(name)
		argument := len(text) - len(strings.TrimLeft(text[nameEnd:], " \t"))
		switch {
		case offset > item.End:
			if i == 0 && name == "%%writefile" {
				return place{kind: inProse}
			}
		case offset <= nameEnd && name != "!":
			return place{kind: inMagicName, text: text, start: item.Start, magic: name}
		case name == "%doc" && strings.HasPrefix(text[argument:], "%") && offset > argument:
			name, _ = syntax.ParseMagic(text[argument:item.End])
			return place{kind: inMagicName, text: text, start: argument, magic: name}
		case name == "%timeit" || name == "%type" || name == "%doc" || name == "%reset":
			items[i].End = nameEnd // the rest is Go
		default:
			return place{kind: inMagicArgument, text: text, start: min(argument, offset), magic: name}
		}
	}
	return scanTo(syntax.Blank(text, items, func(item syntax.Item) bool { return item.Kind != syntax.Magic }), offset)
}

// scanTo reads the tokens before an offset.
func scanTo(text string, offset int) place {
	p := place{text: text, open: []bracket{{}}}
	file := token.NewFileSet().AddFile("", -1, offset)
	unterminated := -1
	var s scanner.Scanner
	s.Init(file, []byte(text[:offset]), func(position token.Position, message string) {
		if strings.HasSuffix(message, "not terminated") {
			unterminated = position.Offset
		}
	}, scanner.ScanComments)

	var previous [2]token.Token
	callee := 0
	for {
		position, next, literal := s.Scan()
		at := file.Offset(position)
		if next == token.EOF || next == token.SEMICOLON && literal != ";" && !strings.Contains(text[at:offset], "\n") {
			if next == token.EOF {
				return p
			}
			continue // the scanner's own, for the end of the text
		}
		level := &p.open[len(p.open)-1]
		onLastLine := func() bool { return !strings.Contains(text[at:offset], "\n") }
		switch next {
		case token.COMMENT:
			if unterminated == at || strings.HasPrefix(literal, "//") && onLastLine() {
				return place{kind: inProse}
			}
			continue
		case token.STRING, token.CHAR:
			if unterminated == at && (text[at] == '`' || onLastLine()) {
				switch p.start = at + 1; {
				case next == token.CHAR:
					p.kind = inProse
				case level.isImport:
					p.kind = inImportPath
				default:
					p.kind = inString
				}
				return p
			}
		case token.IMPORT:
			level.isImport = true
		case token.IF, token.FOR, token.SWITCH, token.CASE:
			level.header, level.semicolons = next, 0
		case token.GO, token.DEFER:
			level.needsCall = true
		case token.COLON:
			level.header = token.ILLEGAL
		case token.SEMICOLON:
			if level.semicolons++; literal != ";" {
				level.header = token.ILLEGAL
			}
			level.isImport, level.needsCall = level.isImport && len(p.open) > 1, false
		case token.LPAREN, token.LBRACK, token.LBRACE:
			if isLiteral := previous == [2]token.Token{token.RBRACK, token.IDENT}; next == token.LBRACE && !isLiteral {
				level.header = token.ILLEGAL
			}
			p.open = append(p.open, bracket{token: next, callee: callee, isImport: level.isImport})
		}
		callee = 0
		switch next {
		case token.IDENT:
			callee = at + len(literal)
		case token.RPAREN, token.RBRACK, token.RBRACE:
			if next == token.RBRACK {
				callee = level.callee // it may have closed type arguments
			}
			p.open = p.open[:max(len(p.open)-1, 1)]
		}
		previous = [2]token.Token{previous[1], next}
	}
}
