package session

import (
	"cmp"
	"go/types"
	"iter"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/library"
	"github.com/gonabla/gonabla/kernel/interp/internal/lower"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A Session is the definitions of the cells so far.
type Session struct {
	// Library has the packages that run from source.
	Library *library.Library

	names  map[string]meaning
	lastID int
	linker lower.Linker
	// dependents has, for each name, the definitions that are computed from it.
	// Some may have been replaced since.
	dependents map[string]map[string]*definition
	users      users
	// retired has the types that have lost their names, by name and then by text.
	retired map[string]map[string][]*definition
	// methodCells has the cell that last declared each method, by type and then by name.
	methodCells map[string]map[string]string
	// boxed has, by their keys, the types that code puts in interfaces and that are made of cells' types.
	boxed map[string]fragment
	// hasStaleInterfaces is set while a reload has given types new descriptors that values lack.
	hasStaleInterfaces bool
	// provenance has an entry for each name, method and import that has been defined.
	provenance map[string]*provenance
	// holders has the parts, by key, of each variable with a checkpoint state or a watched run in it; see holders.go.
	holders map[string]map[string]part
	// pending are the variables of the last cell, which it may not have reached.
	pending []string
	// dropped implements DroppedName.
	dropped any
	// isAssumed is set if cells are only checked, and never run.
	isAssumed bool
	// indirect collects the result of Assume.
	indirect []Indirect
}

// New returns a session with nothing defined.
func New() *Session {
	return &Session{
		Library: new(library.Library), provenance: map[string]*provenance{}, holders: map[string]map[string]part{},
		names: map[string]meaning{}, dependents: map[string]map[string]*definition{},
		users: users{byName: map[string]map[string]routineSet{}}, boxed: map[string]fragment{},
		retired: map[string]map[string][]*definition{}, methodCells: map[string]map[string]string{},
	}
}

// Successor returns a session with nothing defined that has the same packages loaded.
// Their initialisers may have done what cannot be done twice, such as defining a flag.
func (s *Session) Successor() *Session {
	next := New()
	next.Library, next.linker = s.Library, s.linker.Successor()
	return next
}

// A meaning is what a name can be bound to: a *definition, a *types.Package, or
// a types.Object of an imported package.
type meaning any

func (s *Session) meaningOf(name string) meaning { return s.names[name] }

// versionOf returns the version of a definition, or "" for any other meaning.
func versionOf(m meaning) string {
	if d, ok := m.(*definition); ok {
		return d.version
	}
	return ""
}

// A Kind is a sort of definition.
type Kind int

// The kinds of definition.
const (
	Variable Kind = iota
	Constant
	Type
	Function
	Method
)

// A definition is one variable, constant, type, function or method.
type definition struct {
	kind         Kind
	name, unique string
	source       *syntax.Source // that last declared it
	// declaration stands for it in a prelude. For a function that is not generic
	// it is only the signature.
	declaration fragment
	// written is what the user wrote for anything but a variable.
	written fragment
	outline *outline // of a function or a method
	// slot is the type of a variable, or the name and the type of a function. A
	// redefinition with the same slot shares its storage with the old one.
	slot string
	// version is equal for definitions that older code need not tell apart: for
	// constants of one type and value, and for functions in one slot.
	version string

	// original is the definition that the user wrote, if this one was derived from it.
	original *definition
	// change is the edit that led to it, unless it is a variable or a method.
	change change
	// broken says why a derived definition does not compile. It is then kept only
	// to be derived again.
	broken string

	storage   *lower.Variable        // of a variable
	methods   map[string]*definition // of a type
	removedBy map[string]string      // of a type: why each method that it has lost is gone, by slot
	aliasOf   *definition            // of an alias for another cell type
	isAlias   bool                   // of a type
	receiver  *definition            // of a method
	isGeneric bool                   // of a function or a method
	// isPointedTo is set for a variable whose storage a redefinition must not share; see pointers.go.
	isPointedTo bool
}

func (s *Session) newDefinition(kind Kind, name string, source *syntax.Source) *definition {
	s.lastID++
	unique := syntax.Unique(name, s.lastID)
	return &definition{kind: kind, name: name, unique: unique, version: unique, source: source}
}

// dependencies collects definitions with all that they need.
type dependencies struct {
	current lookup
	// text and methods give the fragment that a definition stands for, and a
	// type's methods.
	text    func(*definition) fragment
	methods func(*definition) map[string]*definition

	definitions []*definition
	seen        map[*definition]bool
}

func (c *dependencies) add(m meaning) {
	d, ok := m.(*definition)
	if !ok || c.seen[d] || d.broken != "" {
		return
	}
	c.seen[d] = true
	c.definitions = append(c.definitions, d)
	names, _ := c.text(d).resolve(c.current)
	for needed := range sortedValues(names) {
		c.add(needed)
	}
	for method := range sortedValues(c.methods(d)) {
		c.add(method)
	}
	if d.receiver != nil {
		c.add(d.receiver)
	}
}

func sortedValues[V any](m map[string]V) iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(m[key]) {
				return
			}
		}
	}
}

// Names returns the names of the definitions and the imported packages that are in scope, in order.
func (s *Session) Names() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(s.names)) {
		switch s.names[name].(type) {
		case *types.Package, *definition:
			names = append(names, name)
		}
	}
	return names
}

// Functions returns the names of the functions, generic ones apart, that the cell with a name
// has declared, or with "" that any has. They are in the order of their declarations.
func (s *Session) Functions(cell string) (names []string) {
	for name, m := range s.names {
		if d, ok := m.(*definition); ok && d.kind == Function && !d.isGeneric && (cell == "" || d.source.Name == cell) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int {
		x, y := s.names[a].(*definition).unique, s.names[b].(*definition).unique
		return cmp.Or(cmp.Compare(len(x)-len(a), len(y)-len(b)), cmp.Compare(x[len(a):], y[len(b):]))
	})
	return names
}
