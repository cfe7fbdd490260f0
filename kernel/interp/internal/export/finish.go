package export

import (
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/astutil"

	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// finish checks and formats a program. The variables and labels that a cell may
// leave unused, and a program may not, are mended.
func finish(text string, importer source.Importer) (string, error) {
	files := syntax.NewFiles().FileSet
	file, err := parser.ParseFile(files, "main.go", text, parser.SkipObjectResolution)
	if err != nil {
		return "", fmt.Errorf("the program would not parse, which is a fault of gonabla's: %w", err)
	}
	var edits []edit
	config := types.Config{Importer: importer, Sizes: types.SizesFor("gc", runtime.GOARCH), Error: func(problem error) {
		found := problem.(types.Error)
		if found.Soft && strings.Contains(found.Msg, "not used") {
			path, _ := astutil.PathEnclosingInterval(file, found.Pos, found.Pos+1)
			if start, end, text := mendUnused(path); start.IsValid() {
				edits = append(edits, edit{int(start - file.FileStart), int(end - file.FileStart), text})
				return
			}
		}
		if err == nil {
			line := (&syntax.Source{Text: text}).Line(files.PositionFor(found.Pos, false).Line)
			err = fmt.Errorf("the program would not compile: %s, in the line: %s", found.Msg, strings.TrimSpace(line))
		}
	}}
	_, _ = config.Check("main", files, []*ast.File{file}, nil) // the errors have been seen
	if err != nil {
		return "", err
	}
	formatted, err := format.Source([]byte(apply(text, 0, len(text), edits)))
	return string(formatted), err
}

// mendUnused returns what to replace so that the name at the start of path, which
// goes on with the nodes around it, is no longer unused.
func mendUnused(path []ast.Node) (start, end token.Pos, text string) {
	name, ok := path[0].(*ast.Ident)
	if !ok {
		return token.NoPos, token.NoPos, ""
	}
	if label, ok := path[1].(*ast.LabeledStmt); ok {
		return label.Pos(), label.Colon + 1, ""
	}
	i := slices.IndexFunc(path, func(node ast.Node) bool { _, ok := node.(ast.Stmt); return ok })
	if i < 0 {
		return token.NoPos, token.NoPos, ""
	}
	statement, use := path[i], "\n_ = "+name.Name+";"
	at := func(position token.Pos, text string) (token.Pos, token.Pos, string) { return position, position, text }
	inClause := func(body *ast.BlockStmt) (token.Pos, token.Pos, string) {
		if len(body.List) == 0 {
			return at(body.Rbrace, "default:"+use)
		}
		return at(body.List[0].(*ast.CaseClause).Colon+1, use)
	}
	if loop, ok := statement.(*ast.RangeStmt); ok {
		return at(loop.Body.Lbrace+1, use)
	}
	switch parent := path[i+1].(type) {
	case *ast.IfStmt:
		return at(parent.Body.Lbrace+1, use)
	case *ast.ForStmt:
		return at(parent.Body.Lbrace+1, use)
	case *ast.SwitchStmt:
		return inClause(parent.Body)
	case *ast.TypeSwitchStmt:
		if statement == parent.Assign {
			return name.Pos(), statement.(*ast.AssignStmt).Rhs[0].Pos(), ""
		}
		return inClause(parent.Body)
	case *ast.CommClause:
		if statement == parent.Comm {
			return at(parent.Colon+1, use)
		}
	}
	return at(statement.End(), use)
}
