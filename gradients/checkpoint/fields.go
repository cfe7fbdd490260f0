package checkpoint

import (
	"math/rand/v2"
	"reflect"
	"strings"

	"github.com/gonabla/gonabla/runtime/tensor"
)

// What a model computes depends on more than its variables: a fixed random projection, a
// table of statistics, a temperature that is annealed. This file chooses the fields to save.
// A lone bool or string is left out, since it is nearly always a mode, a name, a path or a
// device, which belongs to the program that loads.

// fields is what a model holds besides its variables.
type fields struct {
	// plain are the places that are saved, each as one Go value.
	plain []place
	// open has the keys of all other places, and tells whether more could lie below: in a
	// slice or a map with more elements, or behind a pointer or an interface that is nil.
	open map[string]bool
}

func (p *parts) fieldsOf(name string) fields {
	found := fields{open: map[string]bool{}}
	walker{names: p.keys, visit: func(at place) bool {
		if !at.excluded && isPlain(at) {
			found.plain = append(found.plain, at)
			return false
		}
		found.open[at.key] = !at.excluded && at.value.Kind() != reflect.Struct && at.value.Type() != tensorType
		return !at.excluded
	}}.walkModel(name, p.models[name])
	return found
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

func isPlain(at place) bool {
	switch t := at.value.Type(); {
	case t == reflect.TypeFor[rand.PCG]() || t == reflect.TypeFor[rand.ChaCha8]():
		return at.owner != "" || strings.HasSuffix(at.key, ".src") // the model's own, or that of its rand.Rand
	case t == tensorType:
		return !holdsVariable(at)
	case at.owner == "" || t.Kind() == reflect.Struct || t.Kind() == reflect.Bool || t.Kind() == reflect.String:
		return false
	default:
		seen := map[reflect.Type]bool{}
		return isData(t, at.owner, seen) && !(seen[tensorType] && holdsVariable(at))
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
		return t.Key() != tensorType && isData(t.Key(), owner, seen) && isData(t.Elem(), owner, seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if isExcluded(field) || !isData(field.Type, owner, seen) {
				return false
			}
		}
		return true
	}
	return t == tensorType || isScalar(t)
}

func holdsVariable(at place) (found bool) {
	encoder(func(_ string, x *tensor.Tensor) any {
		found = found || x.IsVariable()
		return nil
	}).treeOf(at.key, at.value, 0)
	return found
}
