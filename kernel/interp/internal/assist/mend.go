package assist

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// closing returns the text that ends all that is open at a place.
func (p place) closing() string {
	var text strings.Builder
	for _, level := range slices.Backward(p.open) {
		switch {
		case level.needsCall:
			text.WriteString("()")
		case level.header == token.CASE:
			text.WriteString(":")
		case level.header == token.FOR && level.semicolons == 1:
			text.WriteString("; {}")
		case level.header != token.ILLEGAL:
			text.WriteString(" {}")
		}
		text.WriteString(map[token.Token]string{token.LPAREN: ")", token.LBRACK: "]", token.LBRACE: "}"}[level.token])
	}
	return text.String()
}

func parses(text string) bool {
	_, problems := syntax.NewFiles().Parse(&syntax.Source{Text: text})
	return len(problems) == 0
}

// mend returns text that parses, if it can, with word in place of text[start:end].
func mend(text string, start, end int, word string) string {
	before, after := text[:start]+word, text[end:]
	if parses(before + after) {
		return before + after
	}
	// End the statement at the cursor, and keep what stands alone in the later lines.
	closed := before + scanTo(before, len(before)).closing()
	return withoutBroken(closed, start) + withoutBroken(text[syntax.LineEnd(text, end):], -1)
}

// withoutBroken blanks the top-level statements and declarations that do not
// parse, except the one at an offset.
func withoutBroken(text string, offset int) string {
	if parses(text) {
		return text
	}
	var statements []syntax.Item
	for _, item := range syntax.Split(text).Items {
		// The semicolons of a for or an if divide it into items.
		if last := len(statements) - 1; last >= 0 && text[statements[last].End-1] == ';' && !strings.Contains(text[statements[last].End:item.Start], "\n") {
			statements[last].End = item.End
		} else {
			statements = append(statements, item)
		}
	}
	return syntax.Blank(text, statements, func(item syntax.Item) bool {
		return item.Start <= offset && offset < item.End || parses(text[item.Start:item.End])
	})
}

// A site is an identifier in a checked cell.
type site struct {
	*session.Checked
	name *ast.Ident
	// around are the nodes that hold the name, innermost first.
	around []ast.Node
}

// examine checks the text with word in place of text[start:end], and finds that
// word. The name is nil if the parser could make nothing of it.
func (a Assistant) examine(text string, start, end int, word string) site {
	source := &syntax.Source{Name: "this cell", Text: mend(text, start, end, word)}
	s := site{Checked: a.Session.Examine(source)}
	if s.Cell == nil {
		return site{}
	}
	for _, file := range []*ast.File{s.Cell.Declarations, s.Cell.Statements} {
		position := s.Files.Pos(file, start)
		ast.PreorderStack(file, nil, func(node ast.Node, ancestors []ast.Node) bool {
			// The engine's own calls borrow the positions of statements.
			if name, ok := node.(*ast.Ident); ok && name.Pos() == position && syntax.Plain(name.Name) != "" && s.name == nil {
				s.name, s.around = name, slices.Clone(ancestors)
				slices.Reverse(s.around)
			}
			return s.name == nil
		})
	}
	return s
}

// selector returns the expression in which the name follows a dot, or nil.
func (s site) selector() *ast.SelectorExpr {
	if s.name != nil {
		if selector, ok := s.around[0].(*ast.SelectorExpr); ok && selector.Sel == s.name {
			return selector
		}
	}
	return nil
}

// scope returns the innermost scope around the name, or else that of the cell's
// statements.
func (s site) scope() *types.Scope {
	for _, node := range s.around {
		switch function := node.(type) {
		case *ast.FuncDecl:
			node = function.Type
		case *ast.FuncLit:
			node = function.Type
		}
		if scope := s.Info.Scopes[node]; scope != nil {
			return scope
		}
	}
	return s.Info.Scopes[s.Cell.Entry.Type]
}

// visible returns what the names in scope mean.
func (s site) visible() map[string]types.Object {
	position := token.NoPos
	if s.name != nil {
		position = s.name.Pos()
	}
	objects := map[string]types.Object{}
	for scope := s.scope(); scope != nil; scope = scope.Parent() {
		isFile := scope.Parent() == s.Package.Scope() // its names are from other files
		for _, name := range scope.Names() {
			if objects[name] != nil || name == "_" || name == placeholder || session.IsMadeUp(name) {
				continue
			}
			if found, _ := scope.LookupParent(name, position); found == scope || isFile {
				objects[name] = scope.Lookup(name)
			}
		}
	}
	return objects
}
