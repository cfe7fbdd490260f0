// Package typemap turns a go/types type into two reflect types. For
//
//	type node struct{ next *node; label fmt.Stringer }
//
// the true type is main.node, with its fields and methods, and the layout is
//
//	struct{ F0 unsafe.Pointer; F1 struct{ Table, Data unsafe.Pointer } }
//
// A layout keeps only the arrangement in memory: every pointer, map, channel and
// function is an unsafe.Pointer, and every interface is two. yaegi sees only
// layouts, which keeps it clear of the parts of Go that it gets wrong. A value has
// the same bytes, and is passed in the same registers, under both types.
//
// The true type is made only where a program can observe it: in interfaces and maps.
package typemap

import (
	"fmt"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// CellPackage is the path and the name of the package that cells declare things in.
const CellPackage = "main"

// Unsupported is the panic of a Mapper that meets a type it cannot make.
type Unsupported struct{ Reason string }

// A Ref follows a type through changes to its methods. The runtime caches which
// interfaces a type descriptor (a reflect.Type) implements, so a type to which a
// later cell adds a method needs a new descriptor.
type Ref struct {
	latest   atomic.Pointer[reflect.Type]
	replaced atomic.Bool
}

// Replaced reports whether the type has had an older descriptor.
func (r *Ref) Replaced() bool { return r.replaced.Load() }

// Type returns the newest descriptor.
func (r *Ref) Type() reflect.Type { return *r.latest.Load() }

var (
	superseded    sync.Map // reflect.Type to *Ref
	anySuperseded atomic.Bool
)

// Latest returns the newest descriptor of the type that t describes.
func Latest(t reflect.Type) reflect.Type {
	if anySuperseded.Load() {
		if ref, ok := superseded.Load(t); ok {
			return ref.(*Ref).Type()
		}
	}
	return t
}

type entry struct {
	ref       *Ref
	reflected reflect.Type
	reaches   []string // the unique names of the cell types that it is built from
	stale     bool
}

func (e *entry) reachesAny(names []string) bool {
	return slices.ContainsFunc(e.reaches, func(name string) bool { return slices.Contains(names, name) })
}

// A Cache holds the true types of all earlier cells. The zero Cache is empty.
type Cache struct{ entries map[string]*entry }

// Uses reports whether any true type was built from one of the named cell types.
func (c *Cache) Uses(names []string) bool {
	for _, e := range c.entries {
		if e.reachesAny(names) {
			return true
		}
	}
	return false
}

// A MethodSource returns the function value of a method. Its first parameter
// is the selection's receiver.
type MethodSource func(*types.Selection) unsafe.Pointer

// A Mapper maps the types of one cell. Its cache learns nothing until Commit.
type Mapper struct {
	// Local, if set, completes the names of types that functions declare.
	Local LocalSource

	cache   *Cache
	changed []string
	method  MethodSource
	made    map[string]*entry
	layouts map[types.Type]reflect.Type
	keys    Keys
}

// Begin returns a Mapper for a cell that changes the method sets of the types
// with the given unique names.
func (c *Cache) Begin(changed []string, method MethodSource) *Mapper {
	return &Mapper{
		cache: c, changed: changed, method: method,
		made: map[string]*entry{}, layouts: map[types.Type]reflect.Type{},
	}
}

// Key returns a text that is equal for identical types, in any cell.
func (m *Mapper) Key(t types.Type) string { return m.keys.Of(t) }

// Commit makes the types of this cell the ones that all cells use.
func (m *Mapper) Commit() {
	if m.cache.entries == nil {
		m.cache.entries = map[string]*entry{}
	}
	if len(m.changed) > 0 {
		for _, e := range m.cache.entries {
			e.stale = e.stale || e.reachesAny(m.changed)
		}
	}
	for key, e := range m.made {
		if old := m.cache.entries[key]; old != nil && old.reflected != e.reflected {
			superseded.Store(old.reflected, e.ref)
			anySuperseded.Store(true)
			e.ref.replaced.Store(true)
		}
		e.ref.latest.Store(&e.reflected)
	}
	maps.Copy(m.cache.entries, m.made)
}

// Type returns the true type of t.
func (m *Mapper) Type(t types.Type) reflect.Type { return m.entry(t).reflected }

// Ref returns a reference to the true type of t, for use after Commit, and
// whether a later cell could change what it refers to.
func (m *Mapper) Ref(t types.Type) (ref *Ref, mayChange bool) {
	e := m.entry(t)
	return e.ref, len(e.reaches) > 0
}

// MaxTypes stops generic types whose fields lead to ever more instances.
const MaxTypes = 5000

// RefuseCount panics for a cell that has reached MaxTypes.
func RefuseCount() {
	panic(Unsupported{fmt.Sprintf("this cell needs more run-time types than the limit of %d", MaxTypes)})
}

func (m *Mapper) entry(t types.Type) *entry {
	t = types.Unalias(t)
	key := m.Key(t)
	e := m.made[key]
	if e == nil {
		old := m.cache.entries[key]
		if old != nil && !old.stale && !old.reachesAny(m.changed) {
			return old
		}
		if len(m.made) == MaxTypes {
			RefuseCount()
		}
		e = &entry{ref: new(Ref), reaches: cellTypesIn(t)}
		if old != nil {
			e.ref = old.ref
		}
		m.made[key] = e
	}
	// A cycle comes back here to an entry that is not built yet. Building it
	// again ends at the named type in the cycle, whose shell exists by then.
	if e.reflected == nil {
		m.build(t, e)
	}
	return e
}

// cellTypesIn lists the types declared at the top level of a cell that t
// reaches through its parts and its methods' signatures.
func cellTypesIn(t types.Type) []string {
	var names []string
	seen := map[*types.TypeName]bool{}
	var visit func(types.Type)
	visit = func(t types.Type) {
		for part := range Parts(t) {
			visit(part)
		}
		named, ok := types.Unalias(t).(*types.Named)
		if !ok || !InCell(named.Obj()) || seen[named.Obj()] {
			return
		}
		seen[named.Obj()] = true
		names = append(names, named.Obj().Name())
		visit(named.Underlying())
		for method := range named.Methods() {
			visit(method.Type())
		}
	}
	visit(t)
	return names
}

// InCell reports whether a cell declared obj.
func InCell(obj types.Object) bool { return obj.Pkg() != nil && obj.Pkg().Path() == CellPackage }
