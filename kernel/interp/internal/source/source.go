// Package source holds the checked source of imported packages. The interpreter needs
// it for a package that is not compiled in, and for the generics of one that is.
//
// Callers hold bindings.Mutex, except for [Parse], [Check] and [Locate].
package source

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"runtime"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A Role says how much of a package runs from its source.
type Role int

// The roles.
const (
	// StandIn is a package of generic bodies that we wrote. It has the path of
	// the compiled package that it serves, and may import that.
	StandIn Role = iota
	// Compiled is in the binary, except for the instances of its generics.
	Compiled
	// Interpreted runs wholly from source.
	Interpreted
)

// A Package is the source of one package, with what the checker found in it.
type Package struct {
	Types *types.Package
	Files []*ast.File
	Info  *types.Info
	Role  Role

	// The rest concerns Interpreted packages.

	// Editable is set for the user's own, which lie outside the module cache.
	Editable bool
	// Embedded has the values of the variables that go:embed fills.
	Embedded map[*types.Var]any
	// Substitutes has, for each function without a body, the name of the machine's override for it.
	Substitutes map[*types.Func]string
	// Unready says why its code cannot run: it is not initialised, or that failed.
	Unready error

	history
	declarations map[*types.Func]Declaration
}

// A Declaration is a function or a method, and its file.
type Declaration struct {
	*ast.FuncDecl
	File *ast.File
}

var packages = map[*types.Package]*Package{}

// Of returns the source of a package, or nil if it has none.
func Of(pkg *types.Package) *Package { return packages[pkg] }

// IsInterpreted reports whether a package runs wholly from source.
func IsInterpreted(pkg *types.Package) bool {
	return packages[pkg] != nil && packages[pkg].Role == Interpreted
}

// Fset holds the positions of all such source. They are below those of any cell.
var Fset = token.NewFileSet()

var texts sync.Map // *token.File to *syntax.Source

// Parse parses a file. If the source has a name, errors and tracebacks show its lines.
func Parse(source *syntax.Source) (*ast.File, *syntax.Diagnostic) {
	if Fset.Base()+len(source.Text) >= syntax.FirstPosition {
		return nil, &syntax.Diagnostic{Message: "this process has imported more source than the limit of 256 MiB; restart the kernel"}
	}
	mode := parser.SkipObjectResolution
	if strings.Contains(source.Text, "//go:embed") || strings.Contains(source.Text, "//go:linkname") || strings.HasSuffix(source.Name, "_test.go") {
		mode |= parser.ParseComments // an example's output is one too
	}
	file, err := parser.ParseFile(Fset, source.Name, source.Text, mode)
	if list, ok := errors.AsType[scanner.ErrorList](err); ok {
		return nil, &syntax.Diagnostic{Source: source, Offset: list[0].Pos.Offset, Message: "syntax error: " + list[0].Msg}
	}
	if source.Name != "" {
		texts.Store(Fset.File(file.FileStart), source)
	}
	return file, nil
}

func textAt(position token.Pos) (*syntax.Source, *token.File) {
	file := Fset.File(position)
	text, _ := texts.Load(file)
	source, _ := text.(*syntax.Source)
	return source, file
}

// Locate returns the file and the line of a position, or nil if it is not in a named file.
func Locate(position token.Pos) (*syntax.Source, int) {
	source, file := textAt(position)
	if source == nil {
		return nil, 0
	}
	return source, file.PositionFor(position, false).Line
}

// Diagnostic returns a message about a position.
func Diagnostic(position token.Pos, message string) syntax.Diagnostic {
	source, file := textAt(position)
	if source == nil {
		return syntax.Diagnostic{Message: message}
	}
	return syntax.Diagnostic{Source: source, Offset: file.Offset(position), Message: message}
}

// An Importer gives the checker a package by the path that the source names.
type Importer func(path string) (*types.Package, error)

// Import implements types.Importer.
func (i Importer) Import(path string) (*types.Package, error) { return i(path) }

// Check type-checks files, in the language of goVersion or, if that is "", the newest.
// The caller calls Register if it finds the errors acceptable.
func Check(path, goVersion string, files []*ast.File, role Role, importer Importer) (*Package, []types.Error) {
	// Growing these maps would take a third of the time.
	var expressions, names, selectors int
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch node.(type) {
			case *ast.Ident:
				names++
			case *ast.SelectorExpr:
				selectors++
			case ast.Expr:
				expressions++
			}
		}
	}
	p := &Package{Files: files, Role: role, Info: &types.Info{
		Types: make(map[ast.Expr]types.TypeAndValue, expressions+names*3/4), Instances: map[*ast.Ident]types.Instance{},
		Defs: make(map[*ast.Ident]types.Object, names/6), Uses: make(map[*ast.Ident]types.Object, names),
		Implicits: map[ast.Node]types.Object{}, Selections: make(map[*ast.SelectorExpr]*types.Selection, selectors),
		FileVersions: map[*ast.File]string{},
	}}
	var problems []types.Error
	config := types.Config{
		GoVersion: goVersion, Importer: importer, Sizes: types.SizesFor("gc", runtime.GOARCH),
		Error: func(err error) { problems = append(problems, err.(types.Error)) },
	}
	p.Types, _ = config.Check(path, Fset, files, p.Info) // the errors are collected above
	return p, problems
}

// Register makes the package known to [Of].
func (p *Package) Register() {
	packages[p.Types] = p
	p.generation = len(packages)
}

// Declaration returns the syntax of one of the package's functions or methods. Its
// FuncDecl is nil for a method of an interface.
func (p *Package) Declaration(function *types.Func) Declaration {
	if p.declarations == nil {
		p.declarations = map[*types.Func]Declaration{}
		for _, file := range p.Files {
			for _, declaration := range file.Decls {
				if declared, ok := declaration.(*ast.FuncDecl); ok {
					p.declarations[p.Info.Defs[declared.Name].(*types.Func)] = Declaration{declared, file}
				}
			}
		}
	}
	return p.declarations[function.Origin()]
}
