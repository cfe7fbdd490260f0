package session

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// This file is what editing help and export may know of a checked cell.

// Origin returns where the user wrote the name that declares obj, in this cell
// or an earlier one. The source is nil if they did not.
func (c *Checked) Origin(obj types.Object) (*syntax.Source, int) {
	if obj.Pkg() != c.Package {
		return nil, 0
	}
	if source, offset := c.Files.Offset(obj.Pos()); source != nil {
		return source, offset
	}
	for d, file := range c.prelude {
		if declaredName(file).Pos() != obj.Pos() {
			continue
		}
		files := syntax.NewFiles()
		if cell, _ := files.Parse(d.source); cell != nil {
			for _, name := range d.candidates(files, cell) {
				if name.Name == d.name {
					return files.Offset(name.Pos())
				}
			}
		}
	}
	return nil, 0
}

// candidates returns names that d's cell declares, of which the first with d's
// name is d.
func (d *definition) candidates(files *syntax.Files, cell *syntax.Cell) (names []*ast.Ident) {
	for _, statement := range cell.Entry.Body.List {
		if d.kind == Variable {
			names = append(names, definedBy(statement)...)
		}
	}
	for _, declaration := range cell.Declarations.Decls {
		if function, ok := declaration.(*ast.FuncDecl); !ok {
			names = append(names, definedBy(&ast.DeclStmt{Decl: declaration})...)
		} else if _, offset := files.Offset(function.Pos()); offset == d.written.offset {
			names = append(names, function.Name)
		}
	}
	return names
}

// allNames returns the names that the session and the cell's declarations and
// imports give a meaning.
func (c *Checked) allNames() []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(c.session.names)), func(name string) bool {
		d, ok := c.inherited(name).(*definition)
		return ok && d.broken != ""
	})
	return slices.AppendSeq(slices.AppendSeq(names, maps.Keys(c.declared)), maps.Keys(c.imports))
}

// Address returns where an earlier cell's variable is, or nil for any other object.
func (c *Checked) Address(obj types.Object) unsafe.Pointer {
	if d := c.definitions[obj]; d != nil && d.storage != nil {
		return d.storage.Address()
	}
	return nil
}

// An Indirect is a name or a method that a cell changed without declaring it: by
// changing what it is computed from, or by declaring its type again. A
// restored type counts too, since its declaration is dropped.
type Indirect struct {
	Name string
	// Receiver is the unique name of a method's type, and else "".
	Receiver string
	// Restored is the unique name of a restored type, if an earlier cell declares it.
	Restored string
}

// Assume adds all that a cell without Problems defines to the session, as if it
// had run. No cell can be run in that session afterwards.
func (c *Checked) Assume() []Indirect {
	c.session.isAssumed, c.session.indirect = true, nil
	c.assume()
	return c.session.indirect
}

func (c *Checked) assume() {
	s := c.session
	c.describe()
	for _, d := range c.derived {
		if s.indirect = append(s.indirect, Indirect{Name: d.name}); d.kind == Method {
			s.indirect[len(s.indirect)-1].Receiver = d.receiver.unique
		}
	}
	for name, t := range c.restored {
		if s.indirect = append(s.indirect, Indirect{Name: name}); t.original == nil {
			s.indirect[len(s.indirect)-1].Restored = t.unique
		}
	}
	for t, methods := range c.methodSets() {
		for name := range t.methods {
			if methods[name] == nil {
				s.indirect = append(s.indirect, Indirect{Name: name, Receiver: t.unique})
			}
		}
	}
	c.commit()
	for statement := range c.definers {
		c.Defined(statement)
	}
}

// IsDerived reports whether obj is an older definition that was computed anew.
func (c *Checked) IsDerived(obj types.Object) bool {
	return c.definitions[obj] != nil && c.definitions[obj].original != nil
}

// Followed returns, after Assume, the names whose redefinition would reach one of
// the cell's function declarations or literals.
func (c *Checked) Followed(function ast.Node) []string {
	var text fragment
	var signature map[string]mention
	if node, ok := function.(*ast.FuncLit); ok {
		literal := c.literal(node, nil, nil)
		text, signature = literal.written, literal.signature
	}
	for d, node := range c.written {
		if node == function {
			text = d.written
		}
	}
	_, followed := text.resolve(c.session.meaningOf)
	return slices.AppendSeq(followed, maps.Keys(signature))
}

// Identity returns, after Assume, the unique name of a top-level definition or of
// a method that the cell declares, or "". Definitions that replace each other for
// older functions have the same slot.
func (c *Checked) Identity(obj types.Object) (unique, slot string) {
	d := c.definitions[obj]
	for _, method := range c.methods {
		if obj != nil && c.Info.Defs[c.named[method]] == obj {
			d = method
		}
	}
	if d == nil {
		return "", ""
	}
	if d.kind == Variable { // it replaces a function of its type
		return d.unique, functionSlot(d.name, d.slot)
	}
	return d.unique, d.slot
}

// OwnStatements returns the top-level statements that the user wrote. If the
// cell's variables are initialised in a package's order there are none, and the
// variables are among its declarations.
func (c *Checked) OwnStatements() (statements []ast.Stmt, inPackageOrder bool) {
	return c.own, c.inPackageOrder
}

// Shows reports whether the value of the final expression is for display, and
// whether it ends with an error, which is left out if it is nil.
func (c *Checked) Shows() (shows, withError bool) {
	final := c.FinalExpression()
	if final == nil || c.Cell.Quiet || c.Info.Types[final].IsVoid() {
		return false, false
	}
	if call, ok := ast.Unparen(final).(*ast.CallExpr); ok && c.isPrint(call) {
		return false, false
	}
	return true, endsWithError(c.Info.TypeOf(final))
}

// TypeText returns t as the user would write it.
func (c *Checked) TypeText(t types.Type) string {
	return c.Plain(types.TypeString(t, c.Qualifier))
}

// Qualifier names packages as the user would.
func (c *Checked) Qualifier(pkg *types.Package) string {
	if pkg == c.Package {
		return ""
	}
	return pkg.Name()
}

// IsMadeUp reports whether a name in a scope is one of the engine's own.
func IsMadeUp(name string) bool { return strings.Contains(name, syntax.Marker) }
