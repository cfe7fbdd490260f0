package session

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// declarations is what a cell declares outside its statements.
type declarations struct {
	declared map[string]*definition // by plain name
	methods  []*definition
	inits    []*ast.FuncDecl
	// written is the declaration that each of those is in, and named its name there.
	written map[*definition]ast.Node
	named   map[*definition]*ast.Ident
	// redeclared are the earlier types and constants that the cell repeats unchanged.
	redeclared map[*definition]bool
	// undone has the cell's declarations of restored types.
	undone         map[string]*ast.TypeSpec
	missingImports []string
}

// A unit is a type's declaration, or a group of constants.
type unit struct {
	node  ast.Node
	names []*ast.Ident
}

// arrangeDeclarations gives the cell's declarations their unique names.
func (c *Checked) arrangeDeclarations() {
	c.declared, c.redeclared = map[string]*definition{}, map[*definition]bool{}
	c.written, c.named = map[*definition]ast.Node{}, map[*definition]*ast.Ident{}
	c.undone = map[string]*ast.TypeSpec{}
	c.placeVariablesAndConstants()
	if !c.everything {
		c.dropRestored()
		c.dropRepeats()
	}

	var methods []*ast.FuncDecl
	for _, declaration := range c.Cell.Declarations.Decls {
		switch declaration := declaration.(type) {
		case *ast.GenDecl:
			c.declareSpecs(declaration)
		case *ast.FuncDecl:
			switch {
			case declaration.Recv != nil:
				methods = append(methods, declaration)
			case declaration.Name.Name == "init":
				declaration.Name.Name = c.session.newDefinition(Function, "init", nil).unique
				c.inits = append(c.inits, declaration)
			default:
				c.declare(Function, declaration.Name, declaration)
			}
		}
	}
	affected := c.deriveNames()
	for _, method := range methods {
		c.declareMethod(method)
	}
	c.deriveMethods(affected)
}

func (c *Checked) declareSpecs(declaration *ast.GenDecl) {
	kind := map[token.Token]Kind{token.VAR: Variable, token.CONST: Constant, token.TYPE: Type}[declaration.Tok]
	for _, spec := range declaration.Specs {
		var node ast.Node = declaration
		if kind == Type {
			node = spec
		}
		for _, name := range specNames(spec) {
			c.declare(kind, name, node)
		}
	}
}

func (c *Checked) declare(kind Kind, name *ast.Ident, node ast.Node) {
	if name.Name == "_" {
		return
	}
	if c.statementNames[name.Name] {
		c.problem(name.Pos(), name.Name+" is declared twice in this cell")
	}
	d := c.declared[name.Name] // if there is one, the checker reports the clash
	if d == nil {
		d = c.session.newDefinition(kind, name.Name, c.Cell.Source)
		c.declared[d.name], c.written[d], c.named[d] = d, node, name
	}
	name.Name = d.unique
}

// declareMethod points a method's receiver at the type that it belongs to, which
// may be an earlier cell's.
func (c *Checked) declareMethod(method *ast.FuncDecl) {
	name := receiverName(method)
	if name == nil {
		return
	}
	receiver, _ := c.lookUp(name.Name).(*definition)
	for range len(c.declared) { // aliases in this cell, which might form a cycle
		if spec, ok := c.written[receiver].(*ast.TypeSpec); ok && spec.Assign.IsValid() {
			if target, ok := ast.Unparen(spec.Type).(*ast.Ident); ok {
				if d, ok := c.lookUp(target.Name).(*definition); ok {
					receiver = d
				}
			}
		}
	}
	if receiver == nil || receiver.kind != Type || receiver.broken != "" {
		return // the checker says what is wrong
	}
	if receiver.aliasOf != nil {
		receiver = receiver.aliasOf
	}
	name.Name = receiver.unique
	if method.Name.Name != "_" {
		d := c.session.newDefinition(Method, method.Name.Name, c.Cell.Source)
		d.receiver, c.written[d], c.named[d] = receiver, method, method.Name
		c.methods = append(c.methods, d)
	}
}

// checkMethodsAttached refuses a method that the checker accepted without giving
// it to its type, which it does if it cannot follow an alias to the type.
func (c *Checked) checkMethodsAttached() {
	for _, d := range c.methods {
		method := c.Info.Defs[c.named[d]].(*types.Func)
		if found, _, _ := types.LookupFieldOrMethod(method.Signature().Recv().Type(), true, c.Package, d.name); found == nil {
			c.problem(method.Pos(), "a cell cannot declare a method through this alias; name the type itself")
		}
	}
}

// dropRepeats removes the types and constants that the cell declares just as
// they are already. So running a cell again leaves its type the type that older
// variables and functions have.
func (c *Checked) dropRepeats() {
	var units []unit
	changing := map[string]bool{} // the names that the cell gives a new meaning
	for name := range c.statementNames {
		changing[name] = true
	}
	for name := range c.restored {
		changing[name] = true
	}
	for _, declaration := range c.Cell.Declarations.Decls {
		group, ok := declaration.(*ast.GenDecl)
		if !ok {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv == nil {
				changing[function.Name.Name] = true
			}
			continue
		}
		whole := unit{node: group}
		for _, spec := range group.Specs {
			if whole.names = append(whole.names, specNames(spec)...); group.Tok == token.TYPE {
				units = append(units, unit{spec, specNames(spec)})
			}
		}
		if group.Tok != token.TYPE {
			units = append(units, whole)
		}
	}
	counted := map[string]bool{}
	for _, u := range units {
		for _, name := range u.names {
			changing[name.Name] = changing[name.Name] || counted[name.Name] && name.Name != "_"
			counted[name.Name] = true
		}
	}

	// A unit that changes makes those that mention it change too.
	for before := -1; before != len(units) && len(units) > 0; {
		before = len(units)
		var names []string
		for name, changes := range changing {
			if changes {
				names = append(names, name)
			}
		}
		for _, d := range c.affected(names) {
			changing[d.name] = changing[d.name] || d.kind != Method
		}
		units = slices.DeleteFunc(units, func(u unit) bool {
			if c.repeats(u, changing) {
				return false
			}
			for _, name := range u.names {
				changing[name.Name] = true
			}
			return true
		})
	}

	repeated := map[ast.Node]bool{}
	for _, u := range units {
		repeated[u.node] = true
		for _, name := range u.names {
			if d, ok := c.session.names[name.Name].(*definition); ok {
				c.redeclared[d] = true
			}
		}
	}
	c.dropSpecs(func(node ast.Node) bool { return repeated[node] })
}

// dropSpecs removes the groups, and the specs in groups, that drop chooses.
func (c *Checked) dropSpecs(drop func(ast.Node) bool) {
	c.Cell.Declarations.Decls = slices.DeleteFunc(c.Cell.Declarations.Decls, func(declaration ast.Decl) bool {
		if group, ok := declaration.(*ast.GenDecl); ok {
			group.Specs = slices.DeleteFunc(group.Specs, func(spec ast.Spec) bool { return drop(spec) })
			return drop(group) || len(group.Specs) == 0
		}
		return false
	})
}

// repeats reports whether a unit has the text of the definitions that its names
// have now, and whether the names in that text still mean the same.
func (c *Checked) repeats(u unit, changing map[string]bool) bool {
	fingerprint, repeats := syntax.Fingerprint(c.textOf(u.node).text), false
	for _, name := range u.names {
		if name.Name == "_" {
			continue
		}
		d, ok := c.session.names[name.Name].(*definition)
		// A program has no derived definitions, so for export this text must stay.
		if ok && (d.broken != "" || d.original != nil && c.session.isAssumed) {
			return false
		}
		if !ok || changing[name.Name] || d.kind == Variable || syntax.Fingerprint(d.written.text) != fingerprint {
			return false
		}
		for used, m := range d.written.names {
			_, wasImport := m.(*types.Package)
			now := c.lookUp(used)
			isSame := now == latest(m) || now == nil && wasImport || versionOf(m) != "" && versionOf(m) == versionOf(now)
			if !isSame || changing[used] && !c.unchanged[used] {
				return false
			}
		}
		repeats = true
	}
	return repeats
}
