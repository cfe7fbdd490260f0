package syntax

import (
	"go/scanner"
	"go/token"
	"strings"
	"unicode"
)

// An ItemKind is a sort of thing that can stand at the top level of a cell.
type ItemKind int

// The kinds of Item. A var declaration is a statement, since it runs.
const (
	Statement ItemKind = iota
	Declaration
	Import
	PackageClause
	Magic
)

// An Item is a stretch of a cell's top level, with its semicolon if it has one.
type Item struct {
	Kind       ItemKind
	Start, End int
}

// An Outline is the top level of a cell.
type Outline struct {
	Items []Item
	// Depth is the deepest nesting of brackets, and Open how many are left open.
	Depth, Open int
	// Quiet is set if the last item ends with a semicolon that the user typed.
	Quiet bool
	// Unfinished is set if the text ends inside a raw string or a comment, or
	// after a token that cannot end a statement.
	Unfinished bool
}

type lexeme struct {
	offset int
	token  token.Token
	text   string
}

func (l lexeme) end(text string) int {
	switch {
	case strings.HasPrefix(l.text, "`"): // the scanner has dropped its carriage returns
		if length := strings.IndexByte(text[l.offset+1:], '`'); length >= 0 {
			return l.offset + length + 2
		}
		return len(text)
	case l.text == "":
		return l.offset + len(l.token.String())
	}
	return min(l.offset+len(l.text), len(text))
}

// Split finds the items of a cell. It accepts any text.
func Split(text string) Outline {
	var outline Outline
	data := []byte(text)
	for offset := 0; offset < len(text); {
		offset = outline.scan(text, data, offset)
	}
	return outline
}

// scan adds the items from offset up to and including the next magic, whose text
// need not be Go, and returns where it stopped. data is a copy of text.
func (o *Outline) scan(text string, data []byte, offset int) int {
	file := token.NewFileSet().AddFile("", -1, len(text)-offset)
	var s scanner.Scanner
	s.Init(file, data[offset:], func(_ token.Position, message string) {
		o.Unfinished = o.Unfinished || message == "raw string literal not terminated" || message == "comment not terminated"
	}, 0)

	var item []lexeme
	for {
		position, next, literal := s.Scan()
		at := offset + file.Offset(position)
		switch {
		case len(item) == 0 && startsMagic(text, at):
			end := magicEnd(text, at)
			o.Items = append(o.Items, Item{Magic, at, end})
			return end
		case next == token.EOF || next == token.SEMICOLON && o.Open == 0:
			if literal == ";" {
				item = append(item, lexeme{at, next, literal})
			}
			if len(item) > 0 {
				o.Items = append(o.Items, Item{kindOf(item), item[0].offset, item[len(item)-1].end(text)})
				o.Quiet = literal == ";"
				o.Unfinished = o.Unfinished || next == token.EOF
			}
			if item = nil; next == token.EOF {
				return len(text)
			}
			continue
		case next == token.LPAREN || next == token.LBRACK || next == token.LBRACE:
			o.Open++
			o.Depth = max(o.Depth, o.Open)
		case next == token.RPAREN || next == token.RBRACK || next == token.RBRACE:
			o.Open = max(o.Open-1, 0)
		}
		item = append(item, lexeme{at, next, literal})
	}
}

func startsMagic(text string, at int) bool {
	if at >= len(text) || text[at] != '%' && text[at] != '!' {
		return false
	}
	return strings.TrimSpace(text[strings.LastIndexByte(text[:at], '\n')+1:at]) == ""
}

// magicEnd returns the end of a magic's line or, for %time, whose argument is a
// statement of the cell, the end of its name.
func magicEnd(text string, at int) int {
	line, _, _ := strings.Cut(text[at:], "\n")
	if name, _ := ParseMagic(line); name == "%time" {
		return at + len(name)
	}
	return at + len(line)
}

// ParseMagic splits a magic's line into its name, such as "%who" or "!", and the rest.
func ParseMagic(line string) (name, argument string) {
	end := strings.IndexFunc(line+" ", unicode.IsSpace)
	if strings.HasPrefix(line, "!") {
		end = 1
	}
	return line[:end], strings.TrimSpace(line[end:])
}

func kindOf(item []lexeme) ItemKind {
	switch item[0].token {
	case token.PACKAGE:
		return PackageClause
	case token.IMPORT:
		return Import
	case token.TYPE, token.CONST:
		return Declaration
	case token.FUNC:
		if declaresFunction(item[1:]) {
			return Declaration
		}
	}
	return Statement
}

// declaresFunction tells a function or a method from a function literal, by
// what follows the keyword.
func declaresFunction(rest []lexeme) bool {
	afterReceiver := skipBrackets(rest, token.LPAREN, token.RPAREN)
	if len(afterReceiver) == 0 || afterReceiver[0].token != token.IDENT {
		return false
	}
	// The name is a method's if parameters follow it, and otherwise a literal's result type.
	parameters := skipBrackets(afterReceiver[1:], token.LBRACK, token.RBRACK)
	return len(afterReceiver) == len(rest) || len(parameters) > 0 && parameters[0].token == token.LPAREN
}

// skipBrackets drops the bracketed group that lexemes starts with, if it does.
func skipBrackets(lexemes []lexeme, opening, closing token.Token) []lexeme {
	depth := 0
	for i, next := range lexemes {
		switch {
		case depth == 0 && (i > 0 || next.token != opening):
			return lexemes[i:]
		case next.token == opening:
			depth++
		case next.token == closing:
			depth--
		}
	}
	return nil
}

// Blank returns text with only the items that keep accepts. The others become
// spaces, so that offsets and lines stay as they were.
func Blank(text string, items []Item, keep func(Item) bool) string {
	blanked := []byte(text)
	for _, item := range items {
		if keep(item) {
			continue
		}
		for i := item.Start; i < item.End; i++ {
			if blanked[i] != '\n' {
				blanked[i] = ' '
			}
		}
	}
	return string(blanked)
}

// Fingerprint returns the tokens of text, so that texts that differ only in
// their spacing and comments compare equal.
func Fingerprint(text string) string {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(text)), []byte(text), nil, 0)
	var tokens strings.Builder
	for {
		_, next, literal := s.Scan()
		switch {
		case next == token.EOF:
			return strings.NewReplacer("; }", "}", "; )", ")").Replace(tokens.String())
		case next.IsLiteral():
			tokens.WriteString(strings.ReplaceAll(literal, " ", "\x00") + " ")
		default:
			tokens.WriteString(next.String() + " ")
		}
	}
}
