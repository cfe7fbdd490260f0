package randomprogram

import (
	"fmt"
	"slices"
)

// A place is a variable or a part of one. It is addressable where its guards hold.
type place struct {
	source string
	typ    *goType
	guards []string
}

// bind makes up a variable, and brings it into scope.
func (g *generator) bind(t *goType) string {
	v := variable{g.name("v"), t}
	g.variables = append(slices.Clip(g.variables), v)
	return v.name
}

// places lists what can be reached from the variables in scope.
func (g *generator) places() []place {
	var found []place
	for _, v := range g.variables {
		found = g.descend(found, place{source: v.name, typ: v.typ}, 3)
	}
	return found
}

func (g *generator) descend(found []place, p place, depth int) []place {
	if len(p.guards) > 0 && g.guards == nil {
		return found
	}
	found = append(found, p)
	if depth == 0 {
		return found
	}
	step := func(source string, t *goType, guards ...string) {
		found = g.descend(found, place{source, t, slices.Concat(p.guards, guards)}, depth-1)
	}
	selectFields := func(t *goType, guards ...string) {
		for _, f := range t.fields {
			step(p.source+"."+f.name, f.typ, guards...)
			if f.embedded && f.typ.declared {
				for _, promoted := range f.typ.fields {
					step(p.source+"."+promoted.name, promoted.typ, guards...)
				}
			}
		}
	}
	switch t := p.typ; t.kind {
	case structure:
		selectFields(t)
	case array:
		step(fmt.Sprintf("%s[%d]", p.source, g.random.IntN(t.size)), t.elem)
	case slice:
		i := g.random.IntN(3)
		step(fmt.Sprintf("%s[%d]", p.source, i), t.elem, fmt.Sprintf("len(%s) > %d", p.source, i))
	case pointer:
		step("(*"+p.source+")", t.elem, p.source+" != nil")
		selectFields(t.elem, p.source+" != nil")
	}
	return found
}

// placeWhere picks a place, and adds its guards to the current statement's.
func (g *generator) placeWhere(ok func(*goType) bool) (place, bool) {
	found := slices.DeleteFunc(g.places(), func(p place) bool { return !ok(p.typ) })
	if len(found) == 0 {
		return place{}, false
	}
	p := found[max(g.random.IntN(len(found)), g.random.IntN(len(found)))] // inner variables are last
	for _, guard := range p.guards {
		if !slices.Contains(*g.guards, guard) {
			*g.guards = append(*g.guards, guard)
		}
	}
	return p, true
}

func (g *generator) placeOf(t *goType) (string, bool) {
	p, ok := g.placeWhere(func(other *goType) bool { return other == t })
	return p.source, ok
}
