package session

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/lower"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// textOf returns what the user wrote for a declaration, as one that can stand alone.
func (c *Checked) textOf(node ast.Node) fragment {
	f := fragment{source: c.Cell.Source}
	f.text, f.offset = c.Files.Text(node)
	if _, ok := node.(*ast.TypeSpec); ok {
		const keyword = "type "
		f.text, f.offset = keyword+f.text, max(f.offset-len(keyword), 0)
	}
	return f
}

// namesIn returns the meanings of the names that a declaration takes from outside.
func (c *Checked) namesIn(declaration ast.Node) map[string]meaning {
	names := map[string]meaning{}
	ast.PreorderStack(declaration, nil, func(node ast.Node, ancestors []ast.Node) bool {
		name, ok := node.(*ast.Ident)
		if !ok || name.Name != syntax.Plain(name.Name) { // a receiver's type has its unique name
			return true
		}
		if selector, ok := ancestors[len(ancestors)-1].(*ast.SelectorExpr); ok && selector.Sel == name {
			return false
		}
		switch obj := c.Info.Uses[name].(type) {
		case nil:
		case *types.PkgName:
			names[name.Name] = obj.Imported()
		default:
			if d := c.definitions[obj]; d != nil {
				names[name.Name] = d
			} else if c.lookUp(name.Name) == obj { // from a dot import
				names[name.Name] = obj
			}
		}
		return false
	})
	return names
}

// describe completes the definitions that the cell makes.
func (c *Checked) describe() {
	isNew := func(d *definition) bool { return c.prelude[d] == nil }
	// Variables are first, since one may turn out to be an earlier definition.
	for obj, d := range c.definitions {
		if d.kind != Variable || !isNew(d) {
			continue
		}
		d.slot = c.keys.Of(obj.Type())
		if old, ok := c.session.names[d.name].(*definition); ok && old.kind == Variable && old.slot == d.slot {
			c.definitions[obj] = old
		} else {
			d.storage, d.declaration = new(lower.Variable), c.render(obj)
		}
	}
	for obj, d := range c.definitions {
		if d.kind != Variable && isNew(d) {
			c.describeOne(d, obj)
		}
	}
	for _, method := range c.methods {
		c.describeOne(method, c.Info.Defs[c.named[method]])
	}
}

func (c *Checked) describeOne(d *definition, obj types.Object) {
	if node := c.written[d]; node != nil {
		d.written = c.textOf(node)
		d.written.names = c.namesIn(node)
	}
	switch obj := obj.(type) {
	case *types.Const:
		d.slot = "const " + d.name + " " + c.keys.Of(obj.Type())
		d.declaration = c.render(obj)
	case *types.TypeName:
		d.declaration = d.written
		if named, ok := types.Unalias(obj.Type()).(*types.Named); ok && obj.IsAlias() {
			d.aliasOf = c.definitions[named.Obj()]
		}
	case *types.Func:
		signature := obj.Signature()
		d.slot = functionSlot(d.name, c.keys.Of(signature))
		if signature.Recv() != nil {
			d.slot += " " + c.keys.Of(signature.Recv().Type())
		}
		d.written.isBody = true
		d.isGeneric = signature.TypeParams().Len()+signature.RecvTypeParams().Len() > 0
		if d.declaration = d.written; !d.isGeneric {
			d.declaration = c.render(obj)
		}
	}
}

func functionSlot(name, typeKey string) string { return "func " + name + " " + typeKey }

// methodSets returns the methods that each type will have, for the types whose
// methods the cell touches.
func (c *Checked) methodSets() map[*definition]map[string]*definition {
	sets := map[*definition]map[string]*definition{}
	for d := range c.redeclared {
		sets[d] = c.keptMethods(d)
	}
	for _, method := range c.methods {
		if sets[method.receiver] == nil {
			sets[method.receiver] = c.keptMethods(method.receiver)
		}
		sets[method.receiver][method.name] = method
	}
	return sets
}

// changedTypes returns the earlier types that need new descriptors. A new body
// needs none, unless it is generic and so must be instantiated again.
func (c *Checked) changedTypes() (changed []*definition) {
	for d, methods := range c.methodSets() {
		same := func(a, b *definition) bool { return a == b || a.slot == b.slot && !a.isGeneric }
		if c.prelude[d] != nil && !maps.EqualFunc(d.methods, methods, same) {
			changed = append(changed, d)
		}
	}
	return changed
}

// A Stale is an older function that was compiled with something that has since
// been redefined: a constant, a generic function or a type's methods.
type Stale struct {
	Name string
	// Matters is set unless only methods were redefined. A function that can no
	// longer be compiled then goes on with the ones that it was written for.
	Matters bool

	definition *definition
}

// Commit adds the cell's imports and declarations to the session, and returns the
// functions to Recheck. Its variables follow one by one, through Defined.
// The linker must have committed the cell already.
func (c *Checked) Commit(linker *lower.Linker) []Stale {
	s := c.session
	matters := map[*definition]bool{}
	for _, d := range c.changedTypes() {
		if linker.Depends([]string{d.unique}) {
			matters[d] = false
		}
	}
	for d, methods := range c.methodSets() {
		d.methods = methods
	}
	for d := range c.redeclared {
		d.source = c.Cell.Source
	}
	maps.Copy(s.names, c.imports)
	for _, d := range slices.AppendSeq(slices.Clone(c.methods), maps.Values(c.declared)) {
		if d.kind == Variable {
			continue
		}
		if old, ok := s.names[d.name].(*definition); ok && old.kind == Variable && !d.isGeneric && d.slot == functionSlot(d.name, old.slot) {
			linker.RedefineAsFunction(d.name, old.slot, old.storage)
		}
		if d.kind != Method {
			s.names[d.name] = d
		}
		if d.kind != Type {
			if s.latest[d.slot] != nil && (d.kind == Constant || d.isGeneric) {
				matters[d] = true
			}
			s.latest[d.slot] = d
		}
	}
	return s.stale(matters, c.Cell.Source)
}

func (s *Session) stale(changed map[*definition]bool, changedBy *syntax.Source) (stale []Stale) {
	if len(changed) == 0 {
		return nil
	}
	live := s.newClosure(func(d *definition) fragment {
		if d.written.isBody {
			return d.written
		}
		return d.declaration
	})
	for m := range sortedValues(s.names) {
		live.add(m)
	}
	for _, function := range live.definitions {
		if !function.written.isBody || function.isGeneric || function.source == changedBy {
			continue
		}
		needed := s.newClosure((&Checked{options: options{rebuild: function}}).preludeText)
		needed.add(function)
		found := Stale{Name: function.name}
		for d, matters := range changed {
			if needed.seen[d] {
				found.definition, found.Matters = function, found.Matters || matters
			}
		}
		if found.definition != nil {
			stale = append(stale, found)
		}
	}
	return stale
}

// Recheck returns a cell with no statements that declares a stale function again.
func (s *Session) Recheck(stale Stale) *Checked {
	return s.check(&syntax.Source{}, options{rebuild: stale.definition})
}

// Defined makes the variables of one statement visible to later cells, once it
// has run. Its argument is the one that the cell gave DefinedName.
func (c *Checked) Defined(statement int, linker *lower.Linker) {
	for _, name := range c.definers[statement] {
		d := c.definitions[c.Info.ObjectOf(name)]
		c.session.names[d.name] = d
		if d.kind == Variable {
			d.source = c.Cell.Source
			linker.RedefineAsVariable(d.name, d.slot, d.storage)
		}
	}
}

// Forget removes a name, and reports whether there was one.
func (s *Session) Forget(name string) bool {
	_, ok := s.names[name]
	delete(s.names, name)
	return ok
}
