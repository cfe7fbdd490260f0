package bindings

import (
	"go/types"
	"maps"
	"reflect"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
)

// Symbol returns the value of a non-generic function, a pointer to a variable,
// or a nil pointer to a non-generic named type.
//
// It also knows the types that an imported package only mentions: unexported
// ones such as that of binary.BigEndian, and those of packages that are
// internal or not bound.
func Symbol(pkgPath, name string) (reflect.Value, bool) {
	if bound := catalog.Packages[pkgPath]; bound != nil {
		if value, ok := find(bound.Symbols, name); ok {
			return value, true
		}
	}
	pkg := world[pkgPath]
	if pkg == nil {
		return reflect.Value{}, false
	}
	obj, ok := pkg.Scope().Lookup(name).(*types.TypeName)
	if !ok || !catalog.HasSymbol(obj) {
		return reflect.Value{}, false
	}
	if mentioned[obj] == nil {
		mentioned[obj] = search(pkgPath, name)
	}
	if mentioned[obj] == nil {
		return reflect.Value{}, false
	}
	return reflect.Zero(reflect.PointerTo(mentioned[obj])), true
}

// mentioned holds the types that search has found.
var mentioned = map[*types.TypeName]reflect.Type{}

// search finds a named type among the parts of the imported packages' symbols.
// It goes breadth first, since a type that a cell can meet is near the surface.
func search(pkgPath, name string) reflect.Type {
	seen := map[reflect.Type]bool{}
	for _, path := range slices.Insert(slices.Sorted(maps.Keys(world)), 0, pkgPath) {
		bound := catalog.Packages[path]
		if bound == nil {
			continue
		}
		var queue []reflect.Type
		for _, symbol := range bound.Symbols {
			queue = append(queue, reflect.TypeOf(symbol.Value))
		}
		for ; len(queue) > 0; queue = queue[1:] {
			typ := queue[0]
			if typ.Name() == name && typ.PkgPath() == pkgPath {
				return typ
			}
			if !seen[typ] {
				seen[typ] = true
				queue = appendParts(queue, typ)
			}
		}
	}
	return nil
}

// appendParts appends the types that typ and its methods are made of.
func appendParts(parts []reflect.Type, typ reflect.Type) []reflect.Type {
	switch typ.Kind() {
	case reflect.Array, reflect.Chan, reflect.Pointer, reflect.Slice:
		parts = append(parts, typ.Elem())
	case reflect.Map:
		parts = append(parts, typ.Key(), typ.Elem())
	case reflect.Func:
		parts = slices.AppendSeq(slices.AppendSeq(parts, typ.Ins()), typ.Outs())
	case reflect.Struct:
		for field := range typ.Fields() {
			parts = append(parts, field.Type)
		}
	case reflect.Interface:
		for method := range typ.Methods() {
			parts = append(parts, method.Type)
		}
		return parts
	}
	if typ.Name() != "" {
		parts = append(parts, reflect.PointerTo(typ))
	}
	for i := range typ.NumMethod() {
		parts = append(parts, typ.Method(i).Type)
	}
	return parts
}
