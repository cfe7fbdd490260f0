package export

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A rank says which of the entities that want one name gets it.
type rank int

const (
	importRank rank = iota
	typeRank
	ownRank
	madeUpRank
)

// An entity is something that needs a name of its own in the program.
type entity struct {
	wanted, name string
	rank         rank
	// marker stands for the name until it is settled. No Go text can hold one.
	marker string

	pkg    *types.Package // of an import
	helper string         // the declaration of a helper

	// first is the name that first defines a variable, in cell.
	first    *ast.Ident
	cell     *cell
	isGlobal bool

	// exposedBy is the first cell that hands a type's values to code that may look
	// for their methods, by putting them in an interface.
	exposedBy *cell
	// isEmbedded is set for a type that gives its name to a field.
	isEmbedded bool

	// held is the code that a call of this function or variable may run, and methods
	// that of a type's methods.
	held    []*function
	methods map[string]*function
}

// markerEdge is on both sides of a marker's number.
const markerEdge = "\x00"

func (p *program) entity(key, wanted string, rank rank) *entity {
	if p.byKey[key] == nil {
		e := &entity{wanted: wanted, rank: rank, marker: markerEdge + strconv.Itoa(len(p.entities)) + markerEdge}
		p.byKey[key], p.entities = e, append(p.entities, e)
	}
	return p.byKey[key]
}

// madeUp returns the marker of a new name.
func (p *program) madeUp(wanted string) string {
	return p.entity(strconv.Itoa(len(p.entities)), wanted, madeUpRank).marker
}

func (p *program) helper(name string) string { return p.byKey[helperPrefix+name].marker }

func (p *program) importAs(name string, pkg *types.Package) *entity {
	e := p.entity("import "+name+" "+pkg.Path(), name, importRank)
	e.pkg = pkg
	return e
}

func (p *program) qualifier(pkg *types.Package) string {
	if pkg.Path() == typemap.CellPackage {
		return ""
	}
	return p.importAs(pkg.Name(), pkg).marker
}

// entityOf returns the entity that obj takes its name from, or nil.
func (p *program) entityOf(c *cell, obj types.Object) *entity {
	switch obj := obj.(type) {
	case *types.PkgName:
		return p.importAs(obj.Name(), obj.Imported())
	case *types.Var:
		if obj.Embedded() {
			t := obj.Origin().Type()
			if pointer, ok := t.(*types.Pointer); ok {
				t = pointer.Elem()
			}
			if named, ok := t.(interface{ Obj() *types.TypeName }); ok {
				return p.entityOf(c, named.Obj())
			}
		}
	case *types.Func:
		if obj.Signature().Recv() != nil {
			return nil
		}
	}
	unique, slot := c.Identity(obj)
	name := syntax.Plain(unique)
	if unique == "" {
		return nil
	}
	if helper, ok := strings.CutPrefix(name, helperPrefix); ok && (c.number == 0 || p.byKey[name] != nil) {
		return p.entity(name, helper, madeUpRank)
	}
	switch obj := obj.(type) {
	case *types.TypeName:
		return p.entity(unique, name, typeRank)
	case *types.Func:
		if !isGeneric(obj) {
			return p.entity(slot, name, ownRank)
		}
	case *types.Var:
		// A variable and a function of one name and type replace each other.
		if _, ok := types.Unalias(obj.Type()).(*types.Signature); ok {
			return p.entity(slot, name, ownRank)
		}
	}
	return p.entity(unique, name, ownRank)
}

// spell writes the type of obj, or of a part of it, or refuses if a program cannot.
func (p *program) spell(c *cell, obj types.Object, t types.Type) string {
	if hidden := unnameable(t); hidden != nil {
		c.refuse(obj.Pos(), "the program would have to declare %s apart from its value, but cannot name the type %s; give it an interface type, or use it only in statements",
			syntax.Plain(obj.Name()), c.TypeText(hidden))
	}
	uniqueName := regexp.MustCompile(`[\pL\pN_]+` + syntax.Marker + `\d+`)
	return uniqueName.ReplaceAllStringFunc(types.TypeString(t, p.qualifier), func(unique string) string {
		return p.entity(unique, syntax.Plain(unique), typeRank).marker
	})
}

// unnameable returns a part of t that package main cannot write, or nil.
func unnameable(t types.Type) types.Type {
	isHidden := func(obj types.Object) bool {
		return obj.Pkg() != nil && obj.Pkg().Path() != typemap.CellPackage && !token.IsExported(obj.Name())
	}
	parts := typemap.Parts(t)
	switch t := t.(type) {
	case interface {
		types.Type
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		if obj := t.Obj(); isHidden(obj) || obj.Pkg() != nil && (obj.Parent() != obj.Pkg().Scope() || !bindings.Public(obj.Pkg().Path())) {
			return t
		}
		parts = t.TypeArgs().Types()
	case *types.Struct:
		for field := range t.Fields() {
			if isHidden(field) {
				return t
			}
		}
	}
	for part := range parts {
		if hidden := unnameable(part); hidden != nil {
			return hidden
		}
	}
	return nil
}

// marked returns the entities whose markers are in text.
func (p *program) marked(text string) (entities []*entity) {
	for i, part := range strings.Split(text, markerEdge) {
		if i%2 == 1 {
			index, _ := strconv.Atoi(part)
			entities = append(entities, p.entities[index])
		}
	}
	return entities
}

// settle names entities. One whose name is taken gets a number after it, such
// that no local name can hide it.
func (p *program) settle(entities []*entity) {
	// The last type of a name keeps it, since that is the one likeliest to be printed.
	order := map[*entity]int{}
	for i, e := range p.entities {
		if order[e] = i; e.rank == typeRank {
			order[e] = -i
		}
	}
	slices.SortFunc(entities, func(a, b *entity) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(order[a], order[b]))
	})
	for _, e := range entities {
		// Spelled types and zeroes may need any built-in name but a function's.
		builtIn := types.Universe.Lookup(e.wanted)
		if _, isFunction := builtIn.(*types.Builtin); !p.reserved[e.wanted] && (builtIn == nil || isFunction) {
			e.name, p.reserved[e.wanted] = e.wanted, true
		}
	}
	for _, e := range entities {
		if e.name == "" {
			p.refusePrintedName(e)
		}
		for n := 2; e.name == ""; n++ {
			if name := e.wanted + strconv.Itoa(n); !p.reserved[name] && !p.words[name] && types.Universe.Lookup(name) == nil {
				e.name, p.reserved[name] = name, true
			}
		}
	}
}

// withNames replaces the markers in text.
func (p *program) withNames(text string) string {
	parts := strings.Split(text, markerEdge)
	for i, e := range p.marked(text) {
		parts[2*i+1] = e.name
	}
	return strings.Join(parts, "")
}
