package source

// Loading a package again gives a new types.Package. Variables outlive that, so a type
// whose declaration is as it was must stay the type that they have. Such a type is retained:
// it keeps its generation, which is all that tells two types of one name apart at run time,
// and the checker is given its newest declaration wherever an older one was recorded.

import (
	"go/token"
	"go/types"
	"slices"

	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
)

// history links the versions of a package.
type history struct {
	generation int
	// retained has the generations of the types that came from the predecessor.
	retained               map[string]int
	predecessor, successor *Package
}

var anyReplaced bool

// Generation tells a type from those of the same name in other versions of its package.
func (p *Package) Generation(typeName string) int {
	if generation, ok := p.retained[typeName]; ok {
		return generation
	}
	return p.generation
}

// Replace makes p the next version of old. If both are editable, it retains the types for
// which key, a text that is equal for identical types, finds no change.
func (p *Package) Replace(old *Package, key func(types.Type) string) {
	p.predecessor, old.successor, anyReplaced = old, p, true
	if !p.Editable || !old.Editable {
		return
	}
	// Types may refer to each other, so all are taken to be the same until one is seen to differ.
	p.retained = map[string]int{}
	for _, name := range p.Types.Scope().Names() {
		if was, is := old.named(name), p.named(name); was != nil && is != nil && was.TypeParams().Len() == is.TypeParams().Len() {
			p.retained[name] = old.Generation(name)
		}
	}
	for count := -1; count != len(p.retained); {
		count = len(p.retained)
		for name := range p.retained {
			if key(old.named(name).Underlying()) != key(p.named(name).Underlying()) {
				delete(p.retained, name)
			}
		}
	}
	// Older cells' declarations go on naming the version that they were written for.
	for ; old != nil; old = old.predecessor {
		catalog.Rewrite(old.Types, func(obj types.Object) types.Object {
			if name, ok := obj.(*types.TypeName); ok {
				return CurrentName(name)
			}
			return obj
		})
	}
}

// named returns the type that the package defines under a name, or nil.
func (p *Package) named(name string) *types.Named {
	obj, ok := p.Types.Scope().Lookup(name).(*types.TypeName)
	if !ok || obj.IsAlias() {
		return nil
	}
	return obj.Type().(*types.Named)
}

// Latest returns the newest version of any package.
func Latest(pkg *types.Package) *types.Package {
	for p := Of(pkg); p != nil; p = p.successor {
		pkg = p.Types
	}
	return pkg
}

// CurrentName returns the newest declaration of a retained type, and any other as it is.
// An alias, or a name that the session has made up, gets one for the Current of its type.
func CurrentName(obj *types.TypeName) *types.TypeName {
	if !anyReplaced {
		return obj
	}
	if obj.IsAlias() {
		if current := Current(obj.Type()); current != obj.Type() && !catalog.IsGeneric(obj) {
			return types.NewTypeName(obj.Pos(), obj.Pkg(), obj.Name(), current)
		}
		return obj
	}
	for p := Of(obj.Pkg()); p != nil && p.successor != nil && obj.Parent() == p.Types.Scope(); p = p.successor {
		if _, ok := p.successor.retained[obj.Name()]; !ok {
			break
		}
		obj = p.successor.named(obj.Name()).Obj()
		if obj.Pkg() != p.successor.Types { // that scope has been rewritten
			return CurrentName(obj)
		}
	}
	return obj
}

// Current returns t with the newest declaration of each retained type in it. If that
// changes nothing, it returns t itself.
func Current(t types.Type) types.Type {
	if !anyReplaced {
		return t
	}
	changed := false
	part := func(t types.Type) types.Type {
		current := Current(t)
		changed = changed || current != t
		return current
	}
	signature := func(s *types.Signature) *types.Signature {
		tuple := func(variables *types.Tuple) *types.Tuple {
			var all []*types.Var
			for v := range variables.Variables() {
				all = append(all, types.NewParam(token.NoPos, v.Pkg(), v.Name(), part(v.Type())))
			}
			return types.NewTuple(all...)
		}
		return types.NewSignatureType(nil, nil, nil, tuple(s.Params()), tuple(s.Results()), s.Variadic())
	}

	var current types.Type
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		current = CurrentName(t.Obj()).Type()
		changed = current != t.Origin()
		arguments := lists.Map(slices.Collect(t.TypeArgs().Types()), part)
		if changed && len(arguments) > 0 {
			current, _ = types.Instantiate(nil, current, arguments, false) // fails only when it validates
		}
	case *types.Pointer:
		current = types.NewPointer(part(t.Elem()))
	case *types.Slice:
		current = types.NewSlice(part(t.Elem()))
	case *types.Array:
		current = types.NewArray(part(t.Elem()), t.Len())
	case *types.Map:
		current = types.NewMap(part(t.Key()), part(t.Elem()))
	case *types.Chan:
		current = types.NewChan(t.Dir(), part(t.Elem()))
	case *types.Signature:
		current = signature(t)
	case *types.Struct:
		fields, tags := slices.Collect(t.Fields()), make([]string, t.NumFields())
		for i, f := range fields {
			fields[i], tags[i] = types.NewField(token.NoPos, f.Pkg(), f.Name(), part(f.Type()), f.Embedded()), t.Tag(i)
		}
		current = types.NewStruct(fields, tags)
	case *types.Interface:
		methods := slices.Collect(t.Methods())
		for i, m := range methods {
			methods[i] = types.NewFunc(token.NoPos, m.Pkg(), m.Name(), signature(m.Signature()))
		}
		current = types.NewInterfaceType(methods, nil).Complete()
	}
	if !changed {
		return t
	}
	return current
}

// IsOutdated reports whether a newer version of obj's package gives its name another meaning.
// A function or a variable always has another.
func IsOutdated(obj types.Object) bool {
	latest := Latest(obj.Pkg())
	if latest == obj.Pkg() {
		return false
	}
	now := latest.Scope().Lookup(obj.Name())
	switch obj := obj.(type) {
	case *types.TypeName:
		_, isType := now.(*types.TypeName)
		return !isType || !types.Identical(Current(obj.Type()), now.Type())
	case *types.Const:
		constant, ok := now.(*types.Const)
		return !ok || obj.Val().ExactString() != constant.Val().ExactString() || !types.Identical(Current(obj.Type()), now.Type())
	}
	return true
}
