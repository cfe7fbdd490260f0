package session

// When a package is loaded again, older code follows it as it follows a redefinition.
// Functions and literals that use the package are compiled again at their next call. Types,
// constants and signatures that are computed from a member which has changed are derived.

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// Reloaded puts in force the packages that have replaced some others, before they are
// initialised. With none, it stops the code of a package whose initialiser has failed.
func (s *Session) Reloaded(replaced []*source.Package) error {
	replacesTypes, err := s.linker.Refresh(replaced)
	s.hasStaleInterfaces = s.hasStaleInterfaces || replacesTypes
	for name, m := range s.names {
		s.names[name] = latest(m)
	}
	var changed []string
	for _, old := range replaced {
		for _, name := range old.Types.Scope().Names() {
			if member := old.Types.Scope().Lookup(name); s.dependents[memberName(member)] != nil && source.IsOutdated(member) {
				changed = append(changed, memberName(member))
			}
		}
		for r := range s.users.byName[importName(old.Types)][""] {
			r.lastChange = old.Types.Path() + " was reloaded"
			s.invalidate(r)
		}
		delete(s.users.byName, importName(old.Types))
		s.revise(importName(old.Types), provenance{cell: "a reload"})
	}
	if changed != nil {
		s.deriveAfter(&syntax.Source{Name: "a reload"}, changed...)
	}
	return err
}

// Initialiser returns the function that initialises a package that has just been loaded.
func (s *Session) Initialiser(pkg *source.Package) (func(), error) { return s.linker.Initialiser(pkg) }

// Function returns a function of a loaded package, under its layout.
func (s *Session) Function(function *types.Func) reflect.Value { return s.linker.Function(function) }

// Initialised follows the initialisers of reloaded packages.
func (s *Session) Initialised() {
	if s.hasStaleInterfaces {
		s.hasStaleInterfaces = false
		s.refreshInterfaces(func(fragment) bool { return true })
	}
}

// These are the names under which the session lists what uses a package, or one of its members.
func importName(pkg *types.Package) string { return "import " + pkg.Path() }
func memberName(obj types.Object) string   { return obj.Pkg().Path() + "." + obj.Name() }

// latest returns what an import, or a name from a dot import, means now.
func latest(m meaning) meaning {
	switch m := m.(type) {
	case *types.Package:
		return source.Latest(m)
	case types.Object:
		if pkg := m.Pkg(); pkg != nil && source.Latest(pkg) != pkg {
			if now := source.Latest(pkg).Scope().Lookup(m.Name()); now != nil {
				return now
			}
		}
	}
	return m
}

func latestNames(names map[string]meaning) map[string]meaning {
	names = maps.Clone(names)
	for name, m := range names {
		names[name] = latest(m)
	}
	return names
}

// importedIn returns what some syntax uses of packages that could be loaded again.
func (c *Checked) importedIn(root ast.Node) (used []types.Object) {
	if !c.session.Library.HasLoaded() {
		return nil
	}
	for node := range ast.Preorder(root) {
		name, _ := node.(*ast.Ident)
		if obj := c.Info.Uses[name]; obj != nil && source.IsInterpreted(obj.Pkg()) && !slices.Contains(used, obj) {
			used = append(used, obj)
		}
	}
	return used
}

// reloadedHint explains an error about a type that a reload has changed, by a variable that has the old one.
func (c *Checked) reloadedHint(err types.Error) string {
	for m := range sortedValues(c.session.names) {
		v, ok := m.(*definition)
		if !ok || v.kind != Variable || c.prelude[v] == nil {
			continue
		}
		changed := ""
		if typemap.Mentions(c.Package.Scope().Lookup(v.unique).Type(), func(obj types.Object) bool {
			if !source.IsInterpreted(obj.Pkg()) || !source.IsOutdated(obj) {
				return false
			}
			changed = obj.Pkg().Name() + "." + obj.Name()
			return strings.Contains(err.Msg, "."+obj.Name())
		}) {
			return fmt.Sprintf("; %s was made before a reload changed %s, so run %s again", v.name, changed, v.source.Name)
		}
	}
	return ""
}
