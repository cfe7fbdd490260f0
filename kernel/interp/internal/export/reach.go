package export

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// After x := 1, func f() { print(x) } and x := "two", the notebook's f prints the new
// x. The program has two variables, and its f knows only the first. So f is out of
// date, and a notebook that may call it from then on is refused.
//
// This file follows the statements in order, and into all the code that each may
// reach. A function that is kept as a value in an unknown place has escaped, and
// counts as reached by every later statement.

// reach is the state of that search.
type reach struct {
	running *cell
	at      token.Pos // of the running statement
	// meanings has the last definition of each name.
	meanings map[string]change
	escaped  []*function
	exposed  []*entity // the types that have been put in interfaces
	// entered are the functions that were found up to date since the last definition.
	entered map[*function]bool
	leaks   map[types.Object]bool // remembers the results of isKept
}

// A change is the definition of a name by a cell.
type change struct {
	cell    *cell
	meaning any // see meaningOf; nil if it is like no other
}

// A function is a declaration or a literal. A method that has changed indirectly
// has no node, and its cell is the one that changed it.
type function struct {
	cell *cell
	node ast.Node
	name string
}

// meaningOf returns a value that is equal for objects that the program need not tell apart.
func (p *program) meaningOf(c *cell, obj types.Object) any {
	if value, ok := obj.(*types.Const); ok {
		return value.Type().String() + " " + value.Val().ExactString()
	}
	return p.entityOf(c, obj)
}

// follow puts a cell's definitions in force, and follows its statements.
func (p *program) follow(c *cell, indirect []session.Indirect) {
	c.index()
	p.running = c
	for _, changed := range indirect {
		switch {
		case changed.Restored != "":
			p.meanings[changed.Name] = change{c, p.entity(changed.Restored, changed.Name, typeRank)}
		case changed.Receiver == "":
			p.meanings[changed.Name] = change{cell: c}
		default:
			p.setMethod(p.entity(changed.Receiver, syntax.Plain(changed.Receiver), typeRank), changed.Name, c, nil)
		}
	}
	for _, spec := range c.Cell.Imports {
		if spec.Name != nil {
			p.meanings[spec.Name.Name] = change{cell: c}
		} else if pkg, err := p.session.Library.Package(spec.Path.Value[1 : len(spec.Path.Value)-1]); err == nil {
			p.meanings[pkg.Name()] = change{cell: c}
		}
	}
	var steps []ast.Node
	for _, d := range c.declarations {
		for _, name := range d.defines {
			p.redefine(c, c.Info.Defs[name])
		}
		declared, ok := d.node.(*ast.FuncDecl)
		switch {
		case !ok || declared.Name.Name == "_":
		case declared.Recv != nil:
			p.setMethod(p.receiverOf(c, d.function()), declared.Name.Name, c, declared)
		case isInit(declared) || c.Cell.IsProgram && syntax.Plain(declared.Name.Name) == "main":
			steps = append(steps, declared.Body)
		default:
			e := p.entityOf(c, d.function())
			e.held = []*function{{c, declared, e.wanted}}
		}
	}
	clear(p.entered)
	for _, statement := range slices.Backward(c.statements) {
		steps = slices.Insert(steps, 0, ast.Node(statement))
	}
	for _, step := range steps {
		p.at = step.Pos()
		p.enterEscaped()
		p.walk(c, step)
		for node := range ast.Preorder(step) {
			if name, ok := node.(*ast.Ident); ok {
				if variable, ok := c.Info.Defs[name].(*types.Var); ok && !variable.IsField() {
					p.redefine(c, variable)
				}
			}
		}
	}
	if shows, _ := c.Shows(); shows {
		p.expose(c, c.Info.TypeOf(c.FinalExpression()))
	}
	if len(steps) > 0 {
		p.enterEscaped()
	}
}

// redefine notes what a name means from here on, if obj is at the top level.
func (p *program) redefine(c *cell, obj types.Object) {
	e := p.entityOf(c, obj)
	if e == nil {
		return
	}
	old, now := p.meanings[e.wanted], change{c, p.meaningOf(c, obj)}
	if old.meaning == now.meaning {
		return
	}
	if _, ok := obj.(*types.Var); ok && c.mayFail && old.meaning != nil {
		c.refuse(obj.Pos(), "%s gets another type in a cell that may fail first, which a program cannot follow; give it another name", e.wanted)
	}
	p.meanings[e.wanted] = now
	clear(p.entered)
}

// setMethod changes a method in place, since its method values follow it.
func (p *program) setMethod(t *entity, name string, c *cell, node ast.Node) {
	if t.methods == nil {
		t.methods = map[string]*function{}
	}
	if t.methods[name] == nil {
		t.methods[name] = new(function)
	}
	*t.methods[name] = function{c, node, t.wanted + "." + name}
}

func (p *program) enterEscaped() {
	for i := 0; i < len(p.escaped); i++ { // entering one may add others
		p.enter(p.escaped[i], true)
	}
	for _, t := range p.exposed {
		p.enterSought(t)
	}
}

// enterSought enters the methods that compiled code or a type assertion may find in t.
func (p *program) enterSought(t *entity) {
	for _, name := range slices.Sorted(maps.Keys(t.methods)) {
		if token.IsExported(name) || p.asked[name] {
			p.enter(t.methods[name], true)
		}
	}
}

// enter refuses f if it is out of date, and goes on to what it may call.
func (p *program) enter(f *function, isLent bool) {
	if f == nil {
		return
	}
	if !isLent && !slices.Contains(p.escaped, f) {
		p.escaped = append(p.escaped, f)
	}
	if p.entered[f] {
		return
	}
	p.entered[f] = true
	if f.node == nil {
		p.running.refuse(p.at, "this may call %s, which cell %d changed without declaring it, as a program cannot; declare it there too", f.name, f.cell.number)
	}
	followed := f.cell.Followed(f.node)
	for node := range ast.Preorder(f.node) {
		name, ok := node.(*ast.Ident)
		if !ok || !slices.Contains(followed, name.Name) || p.entityOf(f.cell, f.cell.Info.Uses[name]) == nil {
			continue
		}
		if now := p.meanings[name.Name]; now.cell != nil && now.cell.number >= f.cell.number && now.meaning != p.meaningOf(f.cell, f.cell.Info.Uses[name]) {
			p.running.refuse(p.at, "this may call %s, from cell %d, after cell %d has changed %s, which a program cannot follow; give the new %[4]s another name, or repeat that code after it",
				f.name, f.cell.number, now.cell.number, name.Name)
		}
	}
	p.walk(f.cell, f.node)
}

// walk enters the code that running root may reach.
func (p *program) walk(c *cell, root ast.Node) {
	ast.Inspect(root, func(node ast.Node) bool {
		for _, x := range c.boxedBy(node) {
			p.expose(c, c.Info.TypeOf(x))
		}
		switch node := node.(type) {
		case *ast.FuncLit:
			if node == root || p.isLent(c, node) {
				break
			}
			f := &function{c, node, "a function literal"}
			if e := p.entityOf(c, c.assignedTo(node)); e != nil {
				e.held = append(e.held, f)
			} else {
				p.enter(f, false)
			}
			return false
		case *ast.Ident:
			for argument := range c.Info.Instances[node].TypeArgs.Types() {
				p.expose(c, argument)
			}
			if e := p.entityOf(c, c.Info.Uses[node]); e != nil {
				for _, f := range e.held {
					p.enter(f, p.isLent(c, node))
				}
			}
		case *ast.SelectorExpr:
			method, ok := c.Info.Uses[node.Sel].(*types.Func)
			if !ok || method.Signature().Recv() == nil {
				break
			}
			receivers := []*entity{p.receiverOf(c, method)}
			if types.IsInterface(method.Signature().Recv().Type()) {
				receivers = p.exposed
			}
			for _, t := range receivers {
				if t != nil {
					p.enter(t.methods[method.Name()], p.isLent(c, node))
				}
			}
		}
		return true
	})
}

// expose notes that a value of type t is in an interface.
func (p *program) expose(c *cell, t types.Type) {
	for _, e := range p.typesIn(c, t) {
		if e.exposedBy == nil {
			e.exposedBy, p.exposed = p.running, append(p.exposed, e)
			p.enterSought(e)
		}
	}
}
