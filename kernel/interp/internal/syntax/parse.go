package syntax

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strconv"
	"strings"
)

// The limits on one cell.
const (
	MaxBytes   = 4 << 20
	MaxNesting = 500
	// MaxDepth bounds the syntax tree, which chains of operators, selectors or
	// else-ifs deepen without brackets. Checking takes time by its square.
	MaxDepth = 2500
)

// A Cell is a parsed source. Its three files hold the same text with different
// items blanked out.
type Cell struct {
	Source *Source
	Outline
	Imports []*ast.ImportSpec
	// Declarations has the types, constants and functions.
	Declarations *ast.File
	// Statements has one function, Entry, whose body is the statements.
	Statements *ast.File
	Entry      *ast.FuncDecl
	// IsProgram is set if the cell's main function is to be called: it starts with a package clause, or
	// declares main and has no statements but var declarations.
	IsProgram bool
}

const (
	filePrefix  = "package main;"
	entryPrefix = "func _() {"
)

// Parse parses a cell. After a syntax error it returns what it could parse, or
// nil if the cell is past a limit or the parser gave up, as at an unclosed comment.
func (f *Files) Parse(source *Source) (*Cell, []Diagnostic) {
	if len(source.Text) > MaxBytes {
		return nil, []Diagnostic{{Message: fmt.Sprintf("%s is larger than the limit of %d MiB", source.Name, MaxBytes>>20)}}
	}
	cell := &Cell{Source: source, Outline: Split(source.Text)}
	if cell.Depth > MaxNesting {
		return nil, []Diagnostic{{Message: fmt.Sprintf("%s nests brackets deeper than the limit of %d", source.Name, MaxNesting)}}
	}

	var problems []Diagnostic
	parse := func(kind ItemKind, prefix, suffix string) *ast.File {
		text := Blank(source.Text, cell.Items, func(item Item) bool { return item.Kind == kind })
		file, found := f.parseFile(prefix, text+suffix, source, 0)
		problems = append(problems, found...)
		return file
	}
	for i, item := range cell.Items {
		if item.Kind != PackageClause {
			continue
		}
		cell.IsProgram = true
		if i > 0 || Fingerprint(source.Text[item.Start:item.End]) != Fingerprint("package main") {
			problems = append(problems, Diagnostic{source, item.Start, "only package main can be run, and its clause comes first"})
		}
	}
	if slices.ContainsFunc(cell.Items, func(item Item) bool { return item.Kind == Import }) {
		cell.Imports = parse(Import, "", "").Imports
	}
	cell.Declarations = parse(Declaration, "", "")
	cell.Statements = parse(Statement, entryPrefix, "\n}")
	for _, file := range []*ast.File{cell.Declarations, cell.Statements} {
		if isTooDeep(file) {
			return nil, []Diagnostic{{Message: tooDeep(source)}}
		}
	}
	if !cell.Declarations.Package.IsValid() || len(cell.Statements.Decls) == 0 {
		return nil, problems
	}
	cell.Entry = cell.Statements.Decls[0].(*ast.FuncDecl)
	if extra := cell.Statements.Decls[1:]; len(extra) > 0 && len(problems) == 0 {
		problems = append(problems, f.Diagnostic(cell.Entry.Body.Rbrace, "syntax error: unexpected }"))
	}
	cell.Statements.Decls = cell.Statements.Decls[:1]
	cell.IsProgram = cell.IsProgram || !source.Whole().IsLoaded && cell.onlyDeclaresMain()
	return cell, problems
}

// onlyDeclaresMain reports whether the cell is a program without its package clause, as GoNB's cells are.
func (c *Cell) onlyDeclaresMain() bool {
	isMain := func(declaration ast.Decl) bool {
		f, ok := declaration.(*ast.FuncDecl)
		return ok && f.Name.Name == "main" && f.Recv == nil && f.Type.TypeParams == nil && f.Type.Params.NumFields()+f.Type.Results.NumFields() == 0
	}
	runs := func(statement ast.Stmt) bool {
		_, declares := statement.(*ast.DeclStmt)
		return !declares
	}
	return slices.ContainsFunc(c.Declarations.Decls, isMain) && c.Entry.Body != nil && !slices.ContainsFunc(c.Entry.Body.List, runs)
}

func isTooDeep(file *ast.File) (found bool) {
	ast.PreorderStack(file, nil, func(_ ast.Node, ancestors []ast.Node) bool {
		found = found || len(ancestors) > MaxDepth
		return !found
	})
	return found
}

func tooDeep(source *Source) string {
	return fmt.Sprintf("%s nests expressions, statements or types deeper than the limit of %d", source.Name, MaxDepth)
}

// ParseDeclaration parses prefix and text, which are known to make one declaration. The
// prefix is made up. The text stands at offset in source, or is made up too if source is nil.
func (f *Files) ParseDeclaration(prefix, text string, source *Source, offset int) *ast.File {
	file, problems := f.parseFile(prefix, text, source, offset)
	if len(problems) > 0 {
		panic(fmt.Sprintf("%s, in the declaration %s", problems[0].Message, prefix+text))
	}
	return file
}

func (f *Files) parseFile(prefix, text string, source *Source, offset int) (*ast.File, []Diagnostic) {
	prefix = filePrefix + prefix
	file, err := parser.ParseFile(f.FileSet, "", prefix+text, parser.SkipObjectResolution|parser.AllErrors)
	parsed := f.File(file.FileStart)
	if source != nil {
		line, _ := source.Position(offset)
		f.origins[parsed] = origin{source, offset - len(prefix), line - 1 - strings.Count(prefix, "\n")}
	}
	list, _ := errors.AsType[scanner.ErrorList](err)
	if len(list) == 0 {
		return file, nil
	}
	if source != nil && slices.ContainsFunc(list, func(err *scanner.Error) bool { return err.Msg == "exceeded max nesting depth" }) {
		return file, []Diagnostic{{Message: tooDeep(source)}}
	}
	// After the first syntax error the parser reports mostly its own confusion.
	problem := f.Diagnostic(parsed.Pos(list[0].Pos.Offset), "syntax error: "+list[0].Msg)
	if source != nil && list[0].Pos.Offset-len(prefix) >= len(strings.TrimRight(source.Text, " \t\r\n")) {
		problem.Offset = len(strings.TrimRight(source.Text, " \t\r\n"))
		problem.Message = "syntax error: unexpected end of " + source.Name
	}
	return file, []Diagnostic{problem}
}

// Pos returns the position of a source offset in one of the cell's files.
func (f *Files) Pos(file *ast.File, offset int) token.Pos {
	parsed := f.File(file.FileStart)
	return parsed.Pos(offset - f.origins[parsed].shift)
}

// Text returns the source of a node of the user's, and its offset.
func (f *Files) Text(node ast.Node) (text string, offset int) {
	source, start := f.Offset(node.Pos())
	_, end := f.Offset(node.End())
	return source.Text[start:end], start
}

// An ImportPath is a path that a cell imports, and its offset.
type ImportPath struct {
	Path   string
	Offset int
}

// ImportPaths returns those of a cell. It returns none if its imports do not parse.
func ImportPaths(text string) (paths []ImportPath) {
	if len(text) > MaxBytes || !strings.Contains(text, "import") {
		return nil
	}
	files := NewFiles()
	only := Blank(text, Split(text).Items, func(item Item) bool { return item.Kind == Import })
	file, problems := files.parseFile("", only, &Source{Text: text}, 0)
	if problems != nil {
		return nil
	}
	for _, spec := range file.Imports {
		path, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		_, offset := files.Offset(spec.Path.Pos())
		paths = append(paths, ImportPath{path, offset})
	}
	return paths
}
