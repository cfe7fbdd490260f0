package export

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lazyregexp"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// helpers is a cell that comes before the user's. The program gets the
// declarations in it that it needs, without their prefix.
//
//go:embed helpers.txt
var helpers string

const helperPrefix = "gonabla_"

// A program is a notebook on its way to being Go.
type program struct {
	ctx     context.Context
	session *session.Session
	cells   []*cell
	// entities are in order of their markers. byKey has them by unique name, by
	// slot, or by a key of this package's own.
	entities []*entity
	byKey    map[string]*entity
	// reserved are the built-in names that are used, and words all identifiers.
	reserved, words map[string]bool
	// asked are the methods that code looks for at run time.
	asked        map[string]bool
	namePrints   []namePrint
	blankImports []string
	// usesProject is set if a cell names one of our packages.
	usesProject bool
	// versions has the declarations so far of each slot, and methodSlots the slot of
	// each type's methods.
	versions    map[string][]*declaration
	methodSlots map[string]string
	reach
}

// A Cell is a code cell of a notebook.
type Cell struct {
	Text string
	// MayFail is set if the notebook goes on after an error in this cell.
	MayFail bool
}

// A cell is one checked cell.
type cell struct {
	*session.Checked
	number  int // 0 for the helpers
	text    string
	mayFail bool
	// statements run in order. Among them are the declarations of variables, even
	// if they are initialised as a package's are.
	statements     []ast.Stmt
	inPackageOrder bool
	declarations   []*declaration
	// isWrapped is set if the statements need a function of their own.
	isWrapped bool
	isTimed   bool
	// names are the edits that put markers in place of top-level names.
	names []edit
	// before and after are statements to put around the cell's own.
	before, after []string
	// parents and uses index the syntax, for isLent.
	parents map[ast.Node]ast.Node
	uses    map[types.Object][]*ast.Ident
}

// A refusal is why cells cannot be a program. It unwinds to Program.
type refusal struct{ error }

// refuse gives up, for a reason that lies at a position of the cell.
func (c *cell) refuse(position token.Pos, format string, arguments ...any) {
	c.refuseAt(c.offset(position), format, arguments...)
}

func (c *cell) refuseAt(offset int, format string, arguments ...any) {
	line, _ := (&syntax.Source{Text: c.text}).Position(offset)
	panic(refusal{fmt.Errorf("cell %d, line %d: %s", c.number, line, fmt.Sprintf(format, arguments...))})
}

func (c *cell) offset(position token.Pos) int {
	_, offset := c.Files.Offset(position)
	return offset
}

// Program returns cells as one formatted Go program, or says why they cannot be
// one. misuse returns what is wrong with a magic and its argument, or "".
func Program(ctx context.Context, cells []Cell, misuse func(name, argument string, isFirst bool) string) (text string, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			err = cause.error
		default:
			err = fmt.Errorf("gonabla cannot export these cells, which is a fault of its own: %v", cause)
		}
	}()
	p := &program{
		ctx: ctx, session: session.New(), byKey: map[string]*entity{},
		versions: map[string][]*declaration{}, methodSlots: map[string]string{},
		reserved: map[string]bool{"main": true, "init": true}, words: map[string]bool{}, asked: map[string]bool{},
	}
	p.reach = reach{meanings: map[string]change{}, entered: map[*function]bool{}, leaks: map[types.Object]bool{}}
	for i, given := range append([]Cell{{Text: helpers}}, cells...) {
		c := &cell{number: i, text: strings.TrimPrefix(given.Text, "\ufeff"), mayFail: given.MayFail, isWrapped: given.MayFail}
		p.translateMagics(c, misuse)
		p.read(c)
		p.cells = append(p.cells, c)
	}
	return finish(p.versionsComment()+p.write(), p.session.Library.Package)
}

// filesystems are built into gonabla, and a program that names one's scheme must import it.
var filesystems = []struct {
	scheme func() *regexp.Regexp
	driver string
}{
	{lazyregexp.New(`\bgs://`), "gcs"}, {lazyregexp.New(`\bhf://`), "hf"}, {lazyregexp.New(`\bhttps?://`), "web"},
}

// importFilesystems looks for schemes in a cell's strings.
func (p *program) importFilesystems(text string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(text)), []byte(text), nil, 0)
	for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
		if kind != token.STRING {
			continue
		}
		value, _ := strconv.Unquote(literal)
		for _, f := range filesystems {
			spec := `_ "` + catalog.Module + "/runtime/vfs/" + f.driver + `"`
			if f.scheme().MatchString(value) && !slices.Contains(p.blankImports, spec) {
				p.blankImports = append(p.blankImports, spec)
			}
		}
	}
}

// read checks a cell, and notes what it defines and uses.
func (p *program) read(c *cell) {
	p.loadImports(c)
	c.Checked = p.session.Check(&syntax.Source{Name: fmt.Sprint("cell ", c.number), Text: c.text})
	if c.mayFail && len(c.Problems) > 0 { // it changes nothing
		c.text, c.mayFail, c.isWrapped, c.isTimed = "", false, false, false
		c.Checked = p.session.Check(&syntax.Source{})
	}
	for _, problem := range c.Problems {
		if problem.Source == nil || problem.Source.Text != c.text {
			problem.Offset = 0
		}
		c.refuseAt(problem.Offset, "it does not compile: %s", problem.Message)
	}
	indirect := c.Assume()
	for _, spec := range c.Cell.Imports {
		if spec.Name != nil && spec.Name.Name == "_" {
			p.blankImports = append(p.blankImports, "_ "+spec.Path.Value)
		}
	}
	p.importFilesystems(c.text)
	c.divide()
	for _, statement := range c.statements {
		c.isWrapped = c.isWrapped || needsFunction(statement)
		p.noteVariables(c, statement)
	}
	for _, statement := range c.statements {
		p.noteUses(c, statement, nil)
	}
	for _, d := range c.declarations {
		p.noteUses(c, d.node, d)
	}
	p.noteRedefinitions(c)
	if c.number > 0 {
		p.warnOfErrors(c)
	}
	for _, statement := range c.statements {
		p.noteReflection(c, statement)
	}
	for _, d := range c.declarations {
		p.noteReflection(c, d.node)
	}
	p.follow(c, indirect)
}

// divide sorts a cell into what runs and what moves to the package level.
func (c *cell) divide() {
	var statements []ast.Stmt
	statements, c.inPackageOrder = c.OwnStatements()
	add := func(node ast.Node) { c.declarations = append(c.declarations, &declaration{cell: c, node: node}) }
	for _, node := range c.Cell.Declarations.Decls {
		switch group, _ := node.(*ast.GenDecl); {
		case group != nil && group.Tok == token.VAR && c.number > 0:
			c.statements = append(c.statements, &ast.DeclStmt{Decl: group})
		case group != nil && c.lostRepeats(group):
			for _, spec := range group.Specs {
				add(spec)
			}
		default:
			add(node)
		}
	}
	for _, statement := range statements {
		if declares, ok := statement.(*ast.DeclStmt); ok && declares.Decl.(*ast.GenDecl).Tok == token.CONST {
			add(declares.Decl)
		} else {
			c.statements = append(c.statements, statement)
		}
	}
}

// lostRepeats reports whether the session has dropped a part of a group, because
// an earlier cell declared it too.
func (c *cell) lostRepeats(group *ast.GenDecl) bool {
	text, _ := c.Files.Text(group)
	return len(syntax.NewFiles().ParseDeclaration("", text, nil, 0).Decls[0].(*ast.GenDecl).Specs) > len(group.Specs)
}

// needsFunction reports whether a statement has a defer, a return or a label
// that belongs to the cell.
func needsFunction(statement ast.Stmt) (needs bool) {
	ast.Inspect(statement, func(node ast.Node) bool {
		switch node.(type) {
		case *ast.DeferStmt, *ast.ReturnStmt, *ast.LabeledStmt:
			needs = true
		case *ast.FuncLit:
			return false
		}
		return true
	})
	return needs
}

// noteVariables records where variables are first defined.
func (p *program) noteVariables(c *cell, statement ast.Stmt) {
	for node := range ast.Preorder(statement) {
		if name, ok := node.(*ast.Ident); ok {
			if variable, ok := c.Info.Defs[name].(*types.Var); ok && !variable.IsField() {
				if e := p.entityOf(c, variable); e != nil && e.first == nil {
					e.first, e.cell = name, c
				}
			}
		}
	}
}

// noteUses puts markers in place of the top-level names in a statement, or in
// the declaration d, and finds the variables that cannot be local to main.
func (p *program) noteUses(c *cell, root ast.Node, d *declaration) {
	selected := map[*ast.Ident]bool{}
	for node := range ast.Preorder(root) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			selected[selector.Sel] = true
		}
		name, ok := node.(*ast.Ident)
		if !ok {
			continue
		}
		p.words[syntax.Plain(name.Name)] = true
		obj := cmp.Or(c.Info.Uses[name], c.Info.Defs[name]) // an embedded field's name is both, and stands for the type
		if obj == nil {
			continue
		}
		if c.IsDerived(obj) {
			c.refuse(name.Pos(), "%s has changed with a name that it is computed from, which a program cannot do; declare %[1]s again after that change", syntax.Plain(name.Name))
		}
		start := c.offset(name.Pos())
		p.usesProject = p.usesProject || c.number > 0 && session.InProject(obj.Pkg())
		if obj.Parent() == types.Universe {
			p.reserved[obj.Name()] = true
		} else if obj.Pkg() != nil && obj.Pkg() != c.Package && obj.Parent() == obj.Pkg().Scope() && !selected[name] {
			qualified := p.qualifier(obj.Pkg()) + "." + obj.Name() // from a dot import
			c.names = append(c.names, edit{start, syntax.WordEnd(c.text, start), qualified})
		}
		e := p.entityOf(c, obj)
		if e == nil {
			continue
		}
		c.names = append(c.names, edit{start, syntax.WordEnd(c.text, start), e.marker})
		if field, ok := c.Info.Defs[name].(*types.Var); ok && field.Embedded() {
			e.isEmbedded = true
		}
		if d != nil && c.Info.Defs[name] != obj {
			d.uses += e.marker
		} else if d != nil {
			d.defines = append(d.defines, name)
		}
		if e.first != nil && (d != nil || e.cell != c && e.cell.isWrapped || e.cell == c && c.inPackageOrder && name.Pos() < e.first.Pos()) {
			e.isGlobal = true
		}
	}
}
