package session

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A fragment is the source of one declaration, and what its names mean.
type fragment struct {
	// prefix is made-up text that goes before text.
	prefix, text string
	source       *syntax.Source // nil if the text is made up
	offset       int
	// names has the meanings that are fixed: packages, and the definitions that a
	// type, a constant or a signature is computed from.
	names map[string]meaning
	// mentions has every definition that the text names, as it was when the user
	// wrote the text. Those that are not in names are looked up at each check, so
	// a fragment keeps no variable alive that only a function's body names.
	mentions map[string]mention
	// imported has what it is computed from in packages that could be loaded again.
	imported []types.Object
}

type mention struct {
	kind    Kind
	version string
}

// A lookup returns what a top-level name means, or nil.
type lookup func(name string) meaning

// resolve returns the meanings of the fragment's names, and which of those follow
// redefinitions.
//
// A body follows every name but the types and constants that its signature is
// made of. So in a method of an old Net, the name Net is still the receiver's type.
func (f fragment) resolve(current lookup) (names map[string]meaning, followed []string) {
	var pinned map[string]*definition
	names = f.names
	for name := range f.mentions {
		if f.names[name] != nil {
			continue
		}
		if pinned == nil {
			pinned, names = f.pinned(), make(map[string]meaning, len(f.names)+len(f.mentions))
			maps.Copy(names, f.names)
		}
		if d := pinned[name]; d != nil {
			names[name] = d
			continue
		}
		followed = append(followed, name)
		if m := current(name); m != nil {
			names[name] = m
		}
	}
	return names, followed
}

// pinned returns the types and constants that the fixed names are made of, by name.
func (f fragment) pinned() map[string]*definition {
	pinned, seen := map[string]*definition{}, map[*definition]bool{}
	for queue := slices.Collect(sortedValues(f.names)); len(queue) > 0; queue = queue[1:] {
		d, ok := queue[0].(*definition)
		if !ok || seen[d] || d.kind != Type && d.kind != Constant {
			continue
		}
		if seen[d] = true; pinned[d.name] == nil {
			pinned[d.name] = d
		}
		queue = slices.AppendSeq(queue, sortedValues(d.declaration.names))
	}
	return pinned
}

// textOf returns what the user wrote for a declaration, as one that can stand alone.
func (c *Checked) textOf(node ast.Node) fragment {
	var f fragment
	f.source, _ = c.Files.Offset(node.Pos())
	f.text, f.offset = c.Files.Text(node)
	if _, ok := node.(*ast.TypeSpec); ok {
		const keyword = "type "
		f.text, f.offset = keyword+f.text, max(f.offset-len(keyword), 0)
	}
	return f
}

// setNames records the names that the text uses. The definitions for which isFixed
// is false will follow redefinitions.
func (f *fragment) setNames(used map[string]meaning, isFixed func(name string, d *definition) bool) {
	f.names, f.mentions = map[string]meaning{}, map[string]mention{}
	for name, m := range used {
		d, isDefinition := m.(*definition)
		if isDefinition {
			f.mentions[name] = mention{d.kind, d.version}
		}
		if !isDefinition || isFixed(name, d) {
			f.names[name] = m
		}
	}
}

// eachUse calls visit with each name under root that is not selected from something,
// and the object that it denotes.
func (c *Checked) eachUse(root ast.Node, visit func(name string, obj types.Object)) {
	ast.Inspect(root, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			c.eachUse(node.X, visit)
			return false
		case *ast.Ident:
			// A receiver's type has its unique name.
			if obj := c.Info.Uses[node]; obj != nil && node.Name == syntax.Plain(node.Name) {
				visit(node.Name, obj)
			}
		}
		return true
	})
}

// namesIn returns the meanings of the top-level names in some syntax.
func (c *Checked) namesIn(roots ...ast.Node) map[string]meaning {
	names := map[string]meaning{}
	for _, root := range roots {
		c.eachUse(root, func(name string, obj types.Object) {
			if imported, ok := obj.(*types.PkgName); ok {
				names[name] = imported.Imported()
			} else if d := c.definitions[obj]; d != nil {
				names[name] = d
			} else if pkg := obj.Pkg(); pkg != nil && pkg != c.Package && obj.Parent() == pkg.Scope() { // from a dot import
				names[name] = obj
			}
		})
	}
	return names
}

// constantSpec returns a constant's place in its group, and a spec that declares it
// alone, with the type and the value that it may repeat from an earlier line.
func constantSpec(group *ast.GenDecl, name string) (index int, alone *ast.ValueSpec) {
	var last *ast.ValueSpec
	for index, spec := range group.Specs {
		spec := spec.(*ast.ValueSpec)
		if len(spec.Values) > 0 {
			last = spec
		}
		if i := slices.IndexFunc(spec.Names, func(declared *ast.Ident) bool { return syntax.Plain(declared.Name) == name }); i >= 0 {
			return index, &ast.ValueSpec{Names: spec.Names[i : i+1], Type: last.Type, Values: last.Values[i : i+1]}
		}
	}
	panic("no constant " + name + " in its declaration")
}
