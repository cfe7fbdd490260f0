package session

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/lower"
)

// describe completes the definitions that the cell makes.
func (c *Checked) describe() {
	made := map[*definition]types.Object{}
	for obj, d := range c.definitions {
		switch {
		case !c.isNew(d):
		case d.kind != Variable:
			made[d] = obj
		case c.keepsMeaning(d.name, obj):
			c.definitions[obj] = c.session.names[d.name].(*definition)
		default:
			d.slot, d.storage, d.declaration = c.keys.Of(obj.Type()), new(lower.Variable), c.render(obj)
		}
	}
	c.notePointers()
	for _, method := range c.newMethods() {
		if method.broken == "" {
			made[method] = c.Info.Defs[c.named[method]]
		}
	}
	// A fragment records the versions of what it names, so those come first.
	for d, obj := range made {
		c.identify(d, obj)
	}
	for d, obj := range made {
		if node := c.written[d]; node != nil {
			c.recordText(d, node, obj)
		}
		if d.declaration = d.written; d.kind != Type && !d.isGeneric {
			d.declaration = c.render(obj)
		}
	}
}

// isNew reports whether the cell declares or derives d.
func (c *Checked) isNew(d *definition) bool { return c.prelude[d] == nil || c.derivedFrom[d] != nil }

// newMethods returns the methods that the cell declares or derives.
func (c *Checked) newMethods() []*definition {
	return slices.DeleteFunc(slices.Concat(c.methods, c.derived), func(d *definition) bool { return d.kind != Method })
}

// identify sets the fields of d that tell it from other definitions.
func (c *Checked) identify(d *definition, obj types.Object) {
	switch obj := obj.(type) {
	case *types.Const:
		d.version = c.constantVersion(obj)
	case *types.TypeName:
		d.aliasOf, d.isAlias = nil, obj.IsAlias()
		if named, ok := types.Unalias(obj.Type()).(*types.Named); ok && obj.IsAlias() {
			d.aliasOf = c.definitions[named.Obj()]
		}
	case *types.Func:
		signature := obj.Signature()
		d.slot = functionSlot(d.name, c.keys.Of(signature))
		if signature.Recv() != nil {
			d.slot += " " + c.keys.Of(signature.Recv().Type())
		}
		if d.isGeneric = signature.TypeParams().Len()+signature.RecvTypeParams().Len() > 0; !d.isGeneric {
			d.version = d.slot
		}
	}
}

func (c *Checked) constantVersion(obj *types.Const) string {
	return "const " + c.keys.Of(obj.Type()) + " = " + obj.Val().ExactString()
}

func functionSlot(name, typeKey string) string { return "func " + name + " " + typeKey }

// recordText keeps what the user wrote for d, which is declared by node.
func (c *Checked) recordText(d *definition, node ast.Node, obj types.Object) {
	d.written = c.textOf(node)
	header := node
	switch node := node.(type) {
	case *ast.GenDecl:
		_, header = constantSpec(node, d.name)
	case *ast.FuncDecl:
		header, d.outline = node.Type, outlineOf(node, node.Body, obj.(*types.Func).Signature())
	}
	if d.written.imported = c.importedIn(header); d.isGeneric { // its text is all that later cells have of it
		d.written.imported = c.importedIn(node)
	}
	fixed := c.namesIn(header)
	if t := d.receiver; t != nil && c.lookUp(t.name) == t {
		fixed[t.name] = t
	}
	used := fixed
	if function, ok := node.(*ast.FuncDecl); ok {
		used = c.namesIn(function.Body)
		maps.Copy(used, fixed)
	}
	d.written.setNames(used, func(name string, _ *definition) bool { return fixed[name] != nil })
}

// methodSets returns the methods that each type will have, for the types whose
// methods the cell touches.
func (c *Checked) methodSets() map[*definition]map[string]*definition {
	sets := map[*definition]map[string]*definition{}
	for _, d := range slices.AppendSeq(slices.Collect(maps.Keys(c.redeclared)), maps.Values(c.restored)) {
		sets[d] = c.keptMethods(d)
	}
	for _, method := range c.newMethods() {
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
		if !c.isNew(d) && !maps.EqualFunc(d.methods, methods, same) {
			changed = append(changed, d)
		}
	}
	return changed
}
