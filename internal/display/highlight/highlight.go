// Package highlight colours the source of cells, for terminals and for HTML.
package highlight

import (
	"go/doc"
	"go/scanner"
	"go/token"
	"html"
	"strings"
)

// A class is a kind of token. Its value is its name in style sheets.
type class string

const (
	plain    class = ""
	keyword  class = "keyword"
	builtin  class = "builtin"
	function class = "function"
	text     class = "string"
	number   class = "number"
	comment  class = "comment"
	magic    class = "magic"
)

// colours are from the terminal's own palette, so they suit light and dark.
var colours = map[class]string{
	keyword: "35", builtin: "36", function: "34", text: "32", number: "33", comment: "90", magic: "1;35",
}

// Terminal returns source with ANSI colours. No colour spans a line break.
func Terminal(source string) string {
	var out strings.Builder
	split(source, func(c class, piece string) {
		if c == plain {
			out.WriteString(piece)
			return
		}
		const reset = "\x1b[0m"
		start := "\x1b[" + colours[c] + "m"
		out.WriteString(start + strings.ReplaceAll(piece, "\n", reset+"\n"+start) + reset)
	})
	return out.String()
}

// HTML returns source escaped, with its tokens in spans of the classes keyword,
// builtin, function, string, number, comment and magic.
func HTML(source string) string {
	var out strings.Builder
	split(source, func(c class, piece string) {
		piece = html.EscapeString(piece)
		if c != plain {
			piece = `<span class="` + string(c) + `">` + piece + "</span>"
		}
		out.WriteString(piece)
	})
	return out.String()
}

// split calls emit with pieces that add up to source, which need not be valid.
func split(source string, emit func(class, string)) {
	for source != "" {
		source = source[splitCode(source, emit):]
		// What is left starts with a magic or a shell command, which is not Go.
		line, _, _ := strings.Cut(source, "\n")
		if line != "" {
			emit(magic, line)
		}
		if source = source[len(line):]; strings.HasPrefix(line, "%%writefile") {
			emit(plain, source)
			return
		}
	}
}

// splitCode emits source up to its first magic, and returns that length.
func splitCode(source string, emit func(class, string)) int {
	file := token.NewFileSet().AddFile("", -1, len(source))
	var s scanner.Scanner
	s.Init(file, []byte(source), nil, scanner.ScanComments)
	done, depth, betweenStatements := 0, 0, true
	for {
		position, tok, literal := s.Scan()
		start := file.Offset(position)
		isMagic := (tok == token.REM || tok == token.NOT) && depth == 0 && betweenStatements && startsLine(source, start)
		if tok == token.EOF || isMagic {
			emit(plain, source[done:start])
			return start
		}
		switch tok {
		case token.LPAREN, token.LBRACK, token.LBRACE:
			depth++
		case token.RPAREN, token.RBRACK, token.RBRACE:
			depth--
		}
		if tok != token.COMMENT {
			betweenStatements = tok == token.SEMICOLON
		}
		end := tokenEnd(source, start, literal)
		if c := classify(tok, literal, source[end:]); c != plain && start >= done {
			emit(plain, source[done:start])
			emit(c, source[start:end])
			done = end
		}
	}
}

func startsLine(source string, offset int) bool {
	before := strings.TrimRight(source[:offset], " \t")
	return before == "" || strings.HasSuffix(before, "\n")
}

// tokenEnd finds the end of a literal, from which the scanner may have taken
// carriage returns.
func tokenEnd(source string, start int, literal string) int {
	end := start
	for matched := 0; matched < len(literal) && end < len(source); end++ {
		if source[end] != '\r' || literal[matched] == '\r' {
			matched++
		}
	}
	return end
}

func classify(tok token.Token, literal, rest string) class {
	switch {
	case tok.IsKeyword():
		return keyword
	case tok == token.COMMENT:
		return comment
	case tok == token.STRING, tok == token.CHAR:
		return text
	case tok == token.INT, tok == token.FLOAT, tok == token.IMAG:
		return number
	case tok == token.IDENT && doc.IsPredeclared(literal):
		return builtin
	case tok == token.IDENT && strings.HasPrefix(rest, "("):
		return function
	}
	return plain
}
