package session

// Values are not computed again. After model := nn.Linear(3, 1) is run a second time, the
// optimiser that an earlier cell made still trains the first model. So each variable remembers
// what it was computed from, and is stale once any of that is defined anew.

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A provenance says when a name, or a method as "T.m", last changed, and what it reads.
type provenance struct {
	revision int
	cell     string
	// text is the fingerprint of the declaration, or "" if that can give another value each time.
	text string
	// inputs has the revision of all that a variable's value was computed from.
	inputs map[string]int
	// calls are the names that calling it reads.
	calls []string
}

// reads returns the names that evaluating some syntax reads, apart from the bodies of what
// it calls. A literal's body counts if withLiterals is set.
func (c *Checked) reads(root ast.Node, withLiterals bool) (names []string) {
	ast.Inspect(root, func(node ast.Node) bool {
		names = append(names, c.holderUses(node)...)
		name, _ := node.(*ast.Ident)
		switch obj := c.Info.Uses[name].(type) {
		case nil:
		case *types.PkgName:
			names = append(names, importName(obj.Imported()))
		default:
			if d := c.definitions[obj]; d != nil {
				names = append(names, d.name)
			} else if method, ok := obj.(*types.Func); ok && obj.Pkg() == c.Package && method.Signature().Recv() != nil {
				receiver := types.Unalias(method.Signature().Recv().Type())
				if pointer, ok := receiver.(*types.Pointer); ok {
					receiver = types.Unalias(pointer.Elem())
				}
				if named, ok := receiver.(*types.Named); ok {
					names = append(names, syntax.Plain(named.Obj().Name())+"."+obj.Name())
				}
			}
		}
		_, isLiteral := node.(*ast.FuncLit)
		return withLiterals || !isLiteral
	})
	return names
}

// A recipe is how a cell computes one of its variables.
type recipe struct {
	text         string
	reads, calls []string
	replaces     bool
}

// assigned returns the top-level variables that a statement assigns to as a whole, or declares.
func (c *Checked) assigned(statement ast.Node) (names []string) {
	ast.Inspect(statement, func(node ast.Node) bool {
		var targets []ast.Expr
		switch node := node.(type) {
		case *ast.AssignStmt:
			targets = node.Lhs
		case *ast.ValueSpec:
			for _, name := range node.Names {
				targets = append(targets, name)
			}
		}
		for _, target := range targets {
			if name, ok := target.(*ast.Ident); ok && c.definitions[c.Info.ObjectOf(name)] != nil {
				names = append(names, syntax.Plain(name.Name))
			}
		}
		_, isLiteral := node.(*ast.FuncLit)
		return !isLiteral
	})
	return names
}

// findRecipes fills in c.recipes and c.bodies. It must see the cell as the user wrote it.
func (c *Checked) findRecipes() {
	c.recipes, c.bodies = map[string]*recipe{}, map[*definition][]string{}
	for d, node := range c.written {
		c.bodies[d] = c.reads(node, true)
	}
	var statements []ast.Node
	for _, statement := range c.own {
		statements = append(statements, statement)
	}
	for _, declaration := range c.Cell.Declarations.Decls {
		if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.VAR {
			for _, spec := range group.Specs {
				statements = append(statements, spec)
			}
		}
	}
	for _, statement := range statements {
		for _, name := range c.assigned(statement) {
			r := c.recipes[name]
			if r != nil {
				r.text = ""
			} else if r = new(recipe); isRepeatable(statement) {
				r.text = syntax.Fingerprint(c.textOf(statement).text)
			}
			c.recipes[name], r.calls = r, append(r.calls, c.reads(statement, true)...)
			r.reads = append(r.reads, c.reads(statement, false)...)
			r.replaces = r.replaces || c.replaces(statement, name)
		}
	}
}

// replaces reports whether a statement that assigns to a variable gives it a value which owes nothing to the one before.
func (c *Checked) replaces(statement ast.Node, name string) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	return ok && assignment.Tok == token.ASSIGN && !slices.ContainsFunc(assignment.Rhs, func(x ast.Expr) bool { return slices.Contains(c.reads(x, true), name) })
}

// isRepeatable reports whether a short statement gives the same value each time, as n := 3 does.
func isRepeatable(statement ast.Node) (is bool) {
	const longest = 1000
	is = statement.End()-statement.Pos() < longest
	ast.Inspect(statement, func(node ast.Node) bool {
		switch node.(type) {
		case *ast.CallExpr, *ast.UnaryExpr, *ast.CompositeLit, *ast.ForStmt, *ast.RangeStmt:
			is = false
		case *ast.FuncLit:
			return false
		}
		return is
	})
	return is
}

// revise gives a name a new provenance. It keeps its revision if nothing about it has changed.
func (s *Session) revise(name string, next provenance) {
	if old := s.provenance[name]; old != nil && next.text != "" && old.text == next.text && maps.Equal(old.inputs, next.inputs) {
		next.revision = old.revision
	} else {
		s.lastID++
		next.revision = s.lastID
	}
	s.provenance[name] = &next
}

// noteDeclarations records the cell's functions, types and constants. An older variable
// that the cell assigns to is no longer what its declaration computed.
func (c *Checked) noteDeclarations() {
	c.noteHolderChanges()
	for d, reads := range c.bodies {
		name := d.name
		if d.kind == Method {
			name = d.receiver.name + "." + name
		}
		if d.kind != Variable {
			c.session.revise(name, provenance{cell: c.Cell.Source.Name, text: syntax.Fingerprint(d.written.text), calls: reads})
		}
	}
	for name, r := range c.recipes {
		if old := c.session.provenance[name]; old != nil && !c.statementNames[name] && c.declared[name] == nil {
			if old.inputs, old.text = nil, ""; r.replaces {
				c.session.revise(name, provenance{cell: c.Cell.Source.Name, calls: old.calls})
			}
		}
	}
}

// noteComputed records what a variable that has just been defined came from.
func (c *Checked) noteComputed(d *definition, t types.Type) {
	s, r := c.session, c.recipes[d.name]
	if r == nil {
		return
	}
	next := provenance{cell: c.Cell.Source.Name, text: r.text, inputs: map[string]int{}}
	queue := slices.Clone(r.calls)
	_, isFunction := t.Underlying().(*types.Signature)
	if isFunction { // its body follows redefinitions
		queue, next.calls = slices.Clone(r.reads), r.calls
	}
	for ; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if _, seen := next.inputs[name]; seen || name == d.name {
			continue
		}
		if next.inputs[name] = 0; s.provenance[name] != nil {
			if next.inputs[name] = s.provenance[name].revision; !isFunction {
				queue = append(queue, s.provenance[name].calls...)
			}
		}
	}
	s.revise(d.name, next)
	c.noteHolder(d.name, t, next.inputs)
}

// Staleness says why a variable is out of date and what to do, or returns "".
func (s *Session) Staleness(name string) string {
	if cause := s.staleCause(name, map[string]bool{}); cause != "" {
		return fmt.Sprintf("stale, since %s; run %s again", cause, s.provenance[name].cell)
	}
	return ""
}

func (s *Session) staleCause(name string, seen map[string]bool) string {
	own := s.provenance[name]
	if own == nil || seen[name] {
		return ""
	}
	seen[name] = true
	inputs := slices.Sorted(maps.Keys(own.inputs))
	for _, input := range inputs {
		// What its own cell changes afterwards, that cell would change again.
		if now := s.provenance[input]; now != nil && now.revision != own.inputs[input] && now.cell != own.cell {
			return now.cell + " changed " + strings.TrimPrefix(input, "import ")
		}
	}
	for _, input := range inputs {
		if s.staleCause(input, seen) != "" {
			return input + " is"
		}
	}
	return ""
}
