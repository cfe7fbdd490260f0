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
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/source"
)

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
	reaches   []string // the RedefinableName of each type that it is built from
	stale     bool
	// shared is the type, if it is Shareable.
	shared types.Type
}

func (e *entry) reachesAny(names []string) bool {
	return slices.ContainsFunc(e.reaches, func(name string) bool { return slices.Contains(names, name) })
}

// A Cache holds the true types that have been made. The zero Cache is empty.
type Cache struct {
	// shared has those that are Shareable.
	own, shared map[string]*entry
}

// Sibling returns a cache that has the same Shareable types, now and later, and no others.
func (c *Cache) Sibling() Cache {
	c.prepare()
	return Cache{shared: c.shared}
}

func (c *Cache) prepare() {
	if c.own == nil {
		c.own = map[string]*entry{}
	}
	if c.shared == nil {
		c.shared = map[string]*entry{}
	}
}

// reaching returns the entries that are built from a type with one of the names.
func (c *Cache) reaching(names []string) (found []*entry) {
	if len(names) == 0 {
		return nil
	}
	for _, entries := range []map[string]*entry{c.own, c.shared} {
		for _, e := range entries {
			if e.reachesAny(names) {
				found = append(found, e)
			}
		}
	}
	return found
}

// Uses reports whether any true type was built from one of the named types.
func (c *Cache) Uses(names []string) bool { return c.reaching(names) != nil }

// Outdate has the true types that are built from the named ones made again when they
// are next needed. It returns those of them that are Shareable.
func (c *Cache) Outdate(names []string) (shared []types.Type) {
	for _, e := range c.reaching(names) {
		if e.stale = true; e.shared != nil {
			shared = append(shared, e.shared)
		}
	}
	return shared
}

// A MethodSource returns the function value of a method. Its first parameter
// is the selection's receiver.
type MethodSource func(*types.Selection) unsafe.Pointer

// A Mapper maps the types of one cell, or of imported packages. Its cache learns nothing until Commit.
type Mapper struct {
	// Local, if set, completes the names of types that functions declare.
	Local LocalSource

	cache   *Cache
	changed []string
	method  MethodSource
	made    map[string]*entry
	counted int // towards MaxTypes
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
	m.cache.prepare()
	m.cache.Outdate(m.changed)
	for key, e := range m.made {
		entries := m.cache.own
		if e.shared != nil {
			entries = m.cache.shared
		}
		if old := entries[key]; old != nil && old.reflected != e.reflected {
			superseded.Store(old.reflected, e.ref)
			anySuperseded.Store(true)
			e.ref.replaced.Store(true)
		}
		e.ref.latest.Store(&e.reflected)
		entries[key] = e
	}
	m.Discard()
}

// Discard forgets the types that were made since the last Commit.
func (m *Mapper) Discard() {
	clear(m.made)
	m.counted = 0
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
	t = types.Unalias(source.Current(t))
	key := m.Key(t)
	e := m.made[key]
	if e == nil {
		old := cmp.Or(m.cache.own[key], m.cache.shared[key])
		if old != nil && !old.stale && !old.reachesAny(m.changed) {
			return old
		}
		e = &entry{ref: new(Ref), reaches: redefinableIn(t)}
		if Shareable(t) {
			e.shared = t
		} else if m.counted++; m.counted > MaxTypes {
			RefuseCount()
		}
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
