package session

import (
	"go/types"
	"iter"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/lower"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A Session is the definitions of the cells so far.
type Session struct {
	names map[string]meaning
	// latest has, for each slot, the definition that function bodies now see.
	latest map[string]*definition
	lastID int
}

// New returns a session with nothing defined.
func New() *Session {
	return &Session{names: map[string]meaning{}, latest: map[string]*definition{}}
}

// A meaning is what a name can be bound to: a *definition, a *types.Package, or
// a types.Object of a compiled package.
type meaning any

// A fragment is the source of one declaration, and what its names mean.
type fragment struct {
	text   string
	source *syntax.Source // nil if the text is made up
	offset int
	names  map[string]meaning
	// isBody is set for a function's own text, which follows redefinitions.
	isBody bool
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
	// slot is the name with the type. A redefinition in the same slot is seen by
	// older functions.
	slot string

	storage   *lower.Variable        // of a variable
	methods   map[string]*definition // of a type
	aliasOf   *definition            // of an alias for another cell type
	receiver  *definition            // of a method
	isGeneric bool
}

func (s *Session) newDefinition(kind Kind, name string, source *syntax.Source) *definition {
	s.lastID++
	return &definition{kind: kind, name: name, unique: syntax.Unique(name, s.lastID), source: source}
}

// resolve returns what a name in a fragment now refers to.
func (s *Session) resolve(f fragment, m meaning) meaning {
	if d, ok := m.(*definition); ok && f.isBody && s.latest[d.slot] != nil {
		return s.latest[d.slot]
	}
	return m
}

// closure collects definitions with all that they need.
type closure struct {
	session *Session
	// text and methods give the fragment that a definition stands for, and a
	// type's methods.
	text    func(*definition) fragment
	methods func(*definition) map[string]*definition

	definitions []*definition
	seen        map[*definition]bool
}

func (s *Session) newClosure(text func(*definition) fragment) *closure {
	methods := func(d *definition) map[string]*definition { return d.methods }
	return &closure{session: s, text: text, methods: methods, seen: map[*definition]bool{}}
}

func (c *closure) add(m meaning) {
	d, ok := m.(*definition)
	if !ok || c.seen[d] {
		return
	}
	c.seen[d] = true
	c.definitions = append(c.definitions, d)
	f := c.text(d)
	for needed := range sortedValues(f.names) {
		c.add(c.session.resolve(f, needed))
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

// A Name is something that the next cell can refer to.
type Name struct {
	Name string
	// Package is set for an import. The other fields describe a definition.
	Package *types.Package
	Kind    Kind
	Source  *syntax.Source
	// Offset is where a definition other than a variable starts in Source.
	Offset int
}

// Names returns the definitions and the imports that are in scope, in order of name.
func (s *Session) Names() []Name {
	var names []Name
	for _, name := range slices.Sorted(maps.Keys(s.names)) {
		switch m := s.names[name].(type) {
		case *types.Package:
			names = append(names, Name{Name: name, Package: m})
		case *definition:
			names = append(names, Name{Name: name, Kind: m.kind, Source: m.written.source, Offset: m.written.offset})
			if m.kind == Variable {
				names[len(names)-1].Source = m.source
			}
		}
	}
	return names
}
