package session

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"runtime"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/gotypes"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// Checked is a cell and what the type checker found in it. If it has Problems,
// the rest is as complete as could be, and the cell must not be built.
type Checked struct {
	Files *syntax.Files
	// Cell is nil if the source is past a limit. Its top-level declarations have
	// their unique names.
	Cell     *syntax.Cell
	Package  *types.Package
	Info     *types.Info
	Problems []syntax.Diagnostic

	session *Session
	options
	declarations
	derivation
	statements
	// learned is set if there are new findings, so that the cell must be checked again.
	learned     bool
	intrinsics  map[string]any
	prelude     map[*definition]*ast.File
	support     *ast.File
	imports     map[string]meaning // that the cell states
	definitions map[types.Object]*definition
	keys        typemap.Keys
	// recipes has how each variable is computed, and bodies what each other declaration reads.
	recipes map[string]*recipe
	bodies  map[*definition][]string
	// holderChanges has each holder's, in the order of the statements.
	holderChanges map[string][]holderChange
}

type options struct {
	// inPackageOrder has the cell's variables initialised as a package's are.
	inPackageOrder bool
	// wrapper holds a literal that is to be the new body of recompiled.
	wrapper          *definition
	recompiled       *machine.Code
	recompilesMethod bool
	// redefined are names that a running cell has changed, to derive from.
	redefined []string
	// everything puts all of the session's names in scope, and tolerates syntax errors.
	everything bool
	findings
}

// Check checks a cell. It changes nothing in the session.
func (s *Session) Check(source *syntax.Source) *Checked {
	c := s.check(source, options{inPackageOrder: true})
	if len(c.Problems) > 0 && c.inPackageOrder && !c.Cell.IsProgram {
		// In var x = x + 1 the second x may be an earlier cell's.
		c = s.check(source, options{})
	}
	return c
}

// Examine is Check for editing help. It makes what it can of unfinished code,
// and puts every name of the session in scope. The result must not be built.
func (s *Session) Examine(source *syntax.Source) *Checked {
	return s.check(source, options{everything: true})
}

func (s *Session) check(source *syntax.Source, options options) *Checked {
	if options.broken == nil {
		options.findings = findings{map[string]bool{}, map[*definition]string{}, map[*definition]bool{}, map[string]*definition{}}
	}
	for {
		if c := s.checkOnce(source, options); !c.learned {
			return c
		}
	}
}

func (s *Session) checkOnce(source *syntax.Source, options options) *Checked {
	c := &Checked{
		Files: syntax.NewFiles(), session: s, options: options,
		prelude: map[*definition]*ast.File{}, imports: map[string]meaning{}, definitions: map[types.Object]*definition{},
		derivation: derivation{
			derivedByName: map[string]*definition{}, derivedFrom: map[*definition]*definition{}, placeholders: map[types.Object]*definition{},
		},
	}
	c.Cell, c.Problems = c.Files.Parse(source)
	if c.Cell == nil || len(c.Problems) > 0 && !options.everything {
		c.inPackageOrder = false
		return c
	}
	c.inPackageOrder = c.inPackageOrder && c.onlyDeclares()
	c.readImports()
	c.arrangeDeclarations()
	c.arrangeStatements()
	if !c.typeCheck() {
		c.Cell, c.Info, c.inPackageOrder = nil, nil, false
		return c
	}
	if len(c.Problems) == 0 && !c.learned && !c.everything {
		c.checkMethodsAttached()
		c.refuseOutdatedUses()
		c.refuseOutdatedHolders()
	}

	slices.SortStableFunc(c.Problems, func(a, b syntax.Diagnostic) int { return cmp.Compare(a.Offset, b.Offset) })
	c.Problems = slices.Compact(c.Problems)
	return c
}

func (c *Checked) problem(position token.Pos, message string) {
	c.Problems = append(c.Problems, c.Files.Diagnostic(position, message))
}

// mentioned returns the names that the cell might take from outside, and
// whether each stands before a dot.
func (c *Checked) mentioned() map[string]bool {
	names := map[string]bool{}
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if qualifier, ok := node.X.(*ast.Ident); ok {
				names[qualifier.Name] = true
			}
			ast.Inspect(node.X, visit)
			return false
		case *ast.Ident:
			names[node.Name] = names[node.Name] || false
		}
		return true
	}
	ast.Inspect(c.Cell.Statements, visit)
	ast.Inspect(c.Cell.Declarations, visit)
	if c.everything {
		for _, name := range c.allNames() {
			names[name] = names[name] || false
		}
	}
	return names
}

// lookUp returns what a name means at the top level of the cell, or nil.
func (c *Checked) lookUp(name string) meaning {
	if d := c.declared[name]; d != nil {
		return d
	}
	if m := c.imports[name]; m != nil {
		return m
	}
	return c.inherited(name)
}

// visibleNames returns the meanings of the names that the cell mentions.
func (c *Checked) visibleNames() map[string]meaning {
	visible := map[string]meaning{}
	for name, qualifies := range c.mentioned() {
		m := c.lookUp(name)
		if path, ok := bindings.ByName(name); m == nil && qualifies && ok {
			if pkg, err := bindings.Import(path); err == nil {
				m = pkg
			}
		}
		if m != nil {
			visible[name] = m
		}
	}
	return visible
}

// supportText declares the functions that the engine adds calls to. Its import makes
// go/types call the importer once all files have scopes, which is when bindNames must run.
const supportText = `import _ "scopes"; func show(...any) { for {} }; func defined(int) { for {} }; func magic(int) { for {} };` +
	`func unread(string, error) { for {} }; func dropped(...any) { for {} }`

// The names of the functions that the engine implements for a cell.
const (
	// ShowName gets the values of the final expression.
	ShowName = syntax.Marker + "show"
	// DefinedName gets an argument for Checked.Defined.
	DefinedName = syntax.Marker + "defined"
	// MagicName gets an index into Checked.Magics.
	MagicName = syntax.Marker + "magic"
	// UnreadName gets the place and the name of an UnreadError, and its value.
	UnreadName = syntax.Marker + "unread"
	// DroppedName gets the results of a call among the DroppedErrors.
	DroppedName = syntax.Marker + "dropped"

	entryName = syntax.Marker + "cell"
)

// typeCheck reports whether the cell is within the limits on what it expands to.
func (c *Checked) typeCheck() bool {
	visible := c.visibleNames()
	c.support = c.Files.ParseDeclaration("", supportText, nil, 0)
	for _, declaration := range c.support.Decls[1:] {
		name := declaration.(*ast.FuncDecl).Name
		name.Name = syntax.Marker + name.Name
	}
	// Bodies are checked in the order of their files, and the statements must be first.
	files := slices.Concat([]*ast.File{c.Cell.Statements, c.Cell.Declarations}, c.buildPrelude(visible), []*ast.File{c.support})
	if !c.checkSizes(files, visible) {
		return false
	}

	c.Package = types.NewPackage(typemap.CellPackage, typemap.CellPackage)
	c.Info = &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Instances: map[*ast.Ident]types.Instance{},
		Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Implicits: map[ast.Node]types.Object{}, Selections: map[*ast.SelectorExpr]*types.Selection{},
		Scopes: map[ast.Node]*types.Scope{}, FileVersions: map[*ast.File]string{},
	}
	var checker *types.Checker
	var errors []types.Error
	instances := types.NewContext()
	checker = types.NewChecker(&types.Config{
		Context: instances,
		Sizes:   types.SizesFor("gc", runtime.GOARCH),
		Importer: source.Importer(func(string) (*types.Package, error) {
			c.bindNames(visible)
			return types.Unsafe, nil
		}),
		Error: func(err error) {
			if err := err.(types.Error); err.Pos == c.endOfStatements.Pos() {
				c.promoteVariables()
			} else if !c.isAllowed(err) {
				errors = append(errors, err)
			}
			if len(errors) == 0 {
				gotypes.ForgetErrors(checker)
			}
		},
	}, c.Files.FileSet, c.Package, c.Info)
	// The errors are collected above.
	if err := limitInstances(instances, func() { _ = checker.Files(files) }); err != nil {
		c.Problems = append(c.Problems, syntax.Diagnostic{Message: err.Error()})
		return false
	}
	if uses := c.usesOfBroken(); uses != nil {
		// What else the checker says of such a use follows from its placeholder.
		errors = append(uses, slices.DeleteFunc(errors, func(err types.Error) bool {
			return slices.ContainsFunc(uses, func(use types.Error) bool { return use.Pos == err.Pos })
		})...)
	}
	if c.learned = c.learn(errors); !c.learned {
		for _, err := range errors {
			c.report(err)
		}
	}
	return true
}

// isAllowed reports whether an error is one that cells may have, such as an unused variable.
func (c *Checked) isAllowed(err types.Error) bool {
	if err.Soft && (strings.Contains(err.Msg, "declared and not used") || strings.Contains(err.Msg, "defined and not used")) {
		return true
	}
	return c.finalCall != nil && err.Pos == c.finalCall.Pos() && strings.HasSuffix(err.Msg, "is not used")
}

// bindNames fills in the scope of each file.
func (c *Checked) bindNames(visible map[string]meaning) {
	for d := range c.prelude {
		c.definitions[c.Package.Scope().Lookup(d.unique)] = d
	}
	for _, d := range c.declared {
		c.definitions[c.Package.Scope().Lookup(d.unique)] = d
	}
	delete(c.definitions, nil) // methods are in no scope

	for name, m := range visible {
		obj := c.object(name, m)
		gotypes.Bind(c.Info.Scopes[c.Cell.Statements], name, obj)
		if !c.statementNames[name] {
			gotypes.Bind(c.Info.Scopes[c.Cell.Declarations], name, obj)
		}
	}
	for d, file := range c.prelude {
		names, _ := c.preludeText(d).resolve(c.current)
		for name, m := range names {
			gotypes.Bind(c.Info.Scopes[file], name, c.object(name, m))
		}
	}
}

func (c *Checked) object(name string, m meaning) types.Object {
	switch m := m.(type) {
	case *definition:
		if m.broken != "" {
			placeholder := types.NewVar(token.NoPos, c.Package, name, types.Typ[types.Invalid])
			c.placeholders[placeholder] = m
			return placeholder
		}
		return c.Package.Scope().Lookup(m.unique)
	case *types.Package:
		return types.NewPkgName(token.NoPos, c.Package, name, m)
	case *types.TypeName:
		return source.CurrentName(m)
	}
	return m.(types.Object)
}
