package checkpoint

// What a model computes depends on more than its variables: a fixed random projection, a
// table of statistics, a temperature that is annealed. This file chooses the fields to save.

import (
	"math/rand/v2"
	"reflect"
	"strings"

	"github.com/gonabla/gonabla/gradients/nn"
	"github.com/gonabla/gonabla/internal/model/walk"
	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A field is a Go value that is saved and restored as a whole.
type field struct {
	key   string
	value reflect.Value
	// set is nil if the state has only a copy of the field, as when the model is passed by value.
	set func(reflect.Value)
}

// fields is what a model holds besides its variables.
type fields struct {
	plain []field
	// open has the keys of all other places, and tells whether more could lie below: in a
	// slice or a map with more elements, or behind a pointer or an interface that is nil.
	open map[string]bool
}

func (p *parts) fieldsOf(name string) fields {
	found := fields{open: map[string]bool{}}
	nameKey := func(key reflect.Value) string { return p.keys[walk.Node{Value: key}.Tensor()] } // a map by parameter
	walk.Model(walk.Node{Value: reflect.ValueOf(p.models[name]), NameKey: nameKey}, func(at *walk.Place) bool {
		if isInternal(at) {
			return false
		}
		f, excluded := field{keyOf(name, at.Path), at.Value, at.Store}, isExcluded(at.Field())
		if excluded || !isPlain(f, ownerOf(at)) {
			found.open[f.key] = !excluded && at.Kind() != reflect.Struct && at.Type() != walk.TensorType
			return !excluded
		}
		if home := at.Home(); home == nil || isHeldByFunc(home) {
			f.set = nil
		}
		found.plain = append(found.plain, f)
		return false
	})
	return found
}

var (
	nnPackage   = reflect.TypeFor[nn.Mode]().PkgPath()
	thisPackage = reflect.TypeFor[field]().PkgPath()
)

// isInternal reports whether a place is a blank field, or gonabla's own: an option of a layer, or a part of a Dataset.
func isInternal(at *walk.Place) bool {
	f := at.Field()
	if f.Name == "" {
		return false
	}
	if pkg := at.Parent.Type().PkgPath(); pkg == nnPackage {
		return !f.IsExported() && !isHeldByFunc(at)
	} else if strings.HasPrefix(pkg, version.Module+"/") && pkg != thisPackage {
		return true
	}
	return f.Name == "_"
}

// isHeldByFunc reports whether a place is the list that FuncLayer.Holding fills. Its
// elements are copies of what the function has captured, so setting one would not reach that.
func isHeldByFunc(at *walk.Place) bool {
	return at.Type() == reflect.TypeFor[[]any]() && at.Parent != nil && at.Parent.Type() == reflect.TypeFor[nn.FuncLayer]()
}

// ownerOf returns the user's package whose struct holds a place. It is empty inside a library's struct, such as a mutex.
func ownerOf(at *walk.Place) string {
	if at.Parent == nil || isHeldByFunc(at) {
		return "main"
	}
	t, outer := at.Parent.Type(), ownerOf(at.Parent)
	switch pkg := t.PkgPath(); {
	case t.Kind() != reflect.Struct || pkg == "":
		return outer
	case pkg != nnPackage && (pkg == "main" || pkg == outer || at.Parent.Path == "" || isLayer(t)):
		return pkg
	}
	return ""
}

func isExcluded(field reflect.StructField) bool { return field.Tag.Get("checkpoint") == "-" }

// isLayer reports whether a struct is part of a model, unlike a mutex, a file or a logger that a model may hold too.
func isLayer(t reflect.Type) bool {
	layer := reflect.TypeFor[nn.Layer]()
	for field := range t.Fields() {
		held := field.Type
		if held.Kind() == reflect.Slice {
			held = held.Elem()
		}
		if held == walk.TensorType || held.Implements(layer) {
			return true
		}
	}
	return reflect.PointerTo(t).Implements(layer)
}

// hasRoomFor reports whether a saved field that the model lacks would be there, had the model been
// filled as the saved one was. Otherwise the field has been removed from its struct, or excluded.
func (f fields) hasRoomFor(key string) bool {
	for {
		if open, ok := f.open[key]; ok {
			return open
		}
		end := strings.LastIndexAny(key, "./")
		if end < 0 {
			return false
		}
		key = key[:end]
	}
}

// isPlain reports whether a field is saved as a whole. Other structs and pointers are entered instead.
func isPlain(f field, owner string) bool {
	switch t := f.value.Type(); {
	case t == reflect.TypeFor[rand.PCG]() || t == reflect.TypeFor[rand.ChaCha8]():
		return owner != "" || strings.HasSuffix(f.key, ".src") // the model's own, or that of its rand.Rand
	case t == walk.TensorType:
		return !holdsVariable(f)
	case owner == "" || t.Kind() == reflect.Struct:
		return false
	default:
		seen := map[reflect.Type]bool{}
		return isData(t, owner, seen) && (!seen[walk.TensorType] || !holdsVariable(f))
	}
}

// isData reports whether a type is made only of numbers, bools, strings and tensors, in types that are
// the owner's or have no name. Such a value can be replaced as a whole, since nothing points into it.
func isData(t reflect.Type, owner string, seen map[reflect.Type]bool) bool {
	if pkg := t.PkgPath(); pkg != "" && pkg != owner {
		return false
	}
	if seen[t] {
		return true
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		return isData(t.Elem(), owner, seen)
	case reflect.Map:
		return t.Key() != walk.TensorType && isData(t.Key(), owner, seen) && isData(t.Elem(), owner, seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if isExcluded(field) || !isData(field.Type, owner, seen) {
				return false
			}
		}
		return true
	}
	return t == walk.TensorType || walk.IsScalar(t) && t.Kind() != reflect.Uintptr
}

func holdsVariable(f field) (found bool) {
	encoder(func(_ string, x *tensor.Tensor) any {
		found = found || x.IsVariable()
		return nil
	}).treeOf(f.key, walk.Node{Value: f.value}, 0)
	return found
}
