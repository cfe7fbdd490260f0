package randomprogram

import (
	"fmt"
	"slices"
	"strings"
)

type kind int

const (
	signed kind = iota
	unsigned
	float
	complexNumber
	text
	boolean
	array
	slice
	mapping
	pointer
	structure
	callable // a func(key) elem that changes nothing
	empty    // any, which holds only plain values
	scorer   // the prelude's interface
)

type goType struct {
	name      string
	kind      kind
	size      int // bits of a number, or length of an array
	key, elem *goType
	fields    []field
	declared  bool    // it has the methods Score and Set, and so its pointer is a scorer
	origin    *goType // what it was declared as
	printer   string  // the function that shows it, once there is one
}

type field struct {
	name     string
	typ      *goType
	embedded bool
}

func (t *goType) String() string { return t.name }

func (t *goType) integer() bool { return t.kind <= unsigned }
func (t *goType) real() bool    { return t.kind <= float }
func (t *goType) ordered() bool { return t.real() || t.kind == text }
func (t *goType) basic() bool   { return t.kind <= boolean }
func (t *goType) sortKey() bool { return t.integer() || t.kind == text }

// comparable is false also where == might panic.
func (t *goType) comparable() bool {
	return t.basic() || t.kind == pointer || (t.kind == array || t.kind == structure) && t.allParts((*goType).comparable)
}

// printable reports whether fmt prints t without an address.
func (t *goType) printable() bool {
	return t.kind != pointer && t.kind != callable && t.kind != scorer && t.allParts((*goType).printable)
}

// plain types are printable and hold no interface, so they cannot form a cycle.
func (t *goType) plain() bool { return t.printable() && t.kind != empty && t.allParts((*goType).plain) }

func (t *goType) allParts(ok func(*goType) bool) bool {
	return (t.elem == nil || ok(t.elem)) && !slices.ContainsFunc(t.fields, func(f field) bool { return !ok(f.typ) })
}

func (g *generator) anyType() *goType {
	return g.typeWhere(func(t *goType) bool { return !t.basic() || t.declared || g.oneIn(2) || t.name == "int" })
}

func (g *generator) typeWhere(ok func(*goType) bool) *goType {
	return pick(g, slices.DeleteFunc(slices.Clone(g.types), func(t *goType) bool { return !ok(t) })...)
}

func (g *generator) typeNamed(name string) *goType {
	return g.types[slices.IndexFunc(g.types, func(t *goType) bool { return t.name == name })]
}

// add returns the one goType that stands for t.
func (g *generator) add(t goType) *goType {
	if !slices.ContainsFunc(g.types, func(old *goType) bool { return old.name == t.name }) {
		g.types = append(g.types, &t)
	}
	return g.typeNamed(t.name)
}

func (g *generator) declareTypes() {
	for _, bits := range []int{8, 16, 32, 64} {
		g.add(goType{name: fmt.Sprint("int", bits), kind: signed, size: bits})
		g.add(goType{name: fmt.Sprint("uint", bits), kind: unsigned, size: bits})
	}
	for _, t := range []goType{
		{name: "int", kind: signed, size: 64}, {name: "uint", kind: unsigned, size: 64}, {name: "uintptr", kind: unsigned, size: 64},
		{name: "float32", kind: float, size: 32}, {name: "float64", kind: float, size: 64},
		{name: "complex64", kind: complexNumber, size: 64}, {name: "complex128", kind: complexNumber, size: 128},
		{name: "string", kind: text}, {name: "bool", kind: boolean}, {name: "any", kind: empty}, {name: "scorer", kind: scorer},
	} {
		g.add(t)
	}
	g.declareType(g.typeWhere((*goType).basic))
	for range 11 {
		if t := g.composite(); t.kind != pointer && g.oneIn(2) {
			g.declareType(&t)
		} else {
			g.add(t)
		}
	}
}

// part favours the latest types, so that they nest.
func (g *generator) part() *goType {
	if g.oneIn(2) {
		return pick(g, g.types[len(g.types)-4:]...)
	}
	return g.anyType()
}

func (g *generator) composite() goType {
	t := goType{kind: pick(g, array, slice, slice, mapping, pointer, structure, structure, structure, callable), elem: g.part()}
	switch t.kind {
	case array:
		t.size = 1 + g.random.IntN(3)
		t.name = fmt.Sprintf("[%d]%s", t.size, t.elem)
	case slice:
		t.name = "[]" + t.elem.name
	case mapping:
		t.key = g.typeWhere((*goType).sortKey)
		t.name = fmt.Sprintf("map[%s]%s", t.key, t.elem)
	case pointer:
		t.name = "*" + t.elem.name
	case callable:
		t.key = g.typeWhere((*goType).basic)
		t.name = fmt.Sprintf("func(%s) %s", t.key, t.elem)
	default:
		if g.oneIn(5) {
			other := g.part()
			return goType{name: fmt.Sprintf("pair[%s, %s]", t.elem, other), kind: structure, fields: []field{{name: "Key", typ: t.elem}, {name: "value", typ: other}}}
		}
		return g.structure()
	}
	return t
}

func (g *generator) structure() goType {
	t := goType{kind: structure}
	var lines []string
	if g.oneIn(2) {
		inner := g.typeWhere(func(t *goType) bool { return t.declared })
		embedded := field{inner.name, inner, true}
		if g.oneIn(3) {
			embedded.typ = g.add(goType{name: "*" + inner.name, kind: pointer, elem: inner})
		}
		t.fields, lines = append(t.fields, embedded), append(lines, embedded.typ.name)
	}
	for range 1 + g.random.IntN(3) {
		f := field{name: g.name(pick(g, "F", "F", "x")), typ: g.part()}
		tag := pick(g, "", "", "", "`json:\",omitempty\"`", "`json:\"-\"`", "`json:\"j"+f.name+",omitzero\"`")
		t.fields, lines = append(t.fields, f), append(lines, strings.TrimSpace(f.name+" "+f.typ.name+" "+tag))
	}
	t.name = "struct{" + strings.Join(lines, "; ") + "}"
	return t
}

// declareType declares a type with methods, whose structure is that of origin.
func (g *generator) declareType(origin *goType) {
	declared := *origin
	declared.name, declared.declared, declared.origin = g.globalName("T"), true, origin
	t := g.add(declared)
	g.declare("type %s %s", t, origin)

	defer g.enter()()
	g.leaf, g.variables = true, []variable{{name: "r", typ: t}}
	g.declare("func (r *%s) Set(v %[1]s) *%[1]s { *r = v; return r }", t)
	promoted := t.kind == structure && t.fields[0].embedded && t.fields[0].typ.declared
	if promoted && g.oneIn(2) {
		return
	}
	g.declare("func (r %s) Score(n int) int { return n + len(%s) + %s }", t, g.text(t, "r"), g.expr(g.typeNamed("int"), 1))
	if t.basic() && g.oneIn(2) {
		method := pick(g, "String() string { return %s }", "Error() string { return %s }", "MarshalText() ([]byte, error) { return []byte(%s), nil }")
		g.declare("func (r %s) "+method, t, fmt.Sprintf(`fmt.Sprint("<", %s(r), ">")`, origin))
	}
}

// text returns an expression that describes all of x, which has type t.
func (g *generator) text(t *goType, x string) string {
	if t.printable() {
		return "fmt.Sprint(" + x + ")"
	}
	if t.printer == "" {
		t.printer = g.globalName("text")
		g.declare("func %s(x %s) string {\n%s\n}", t.printer, t, g.printerBody(t))
	}
	return t.printer + "(" + x + ")"
}

func (g *generator) printerBody(t *goType) string {
	const unlessNil = "if x == nil { return `nil` }\nreturn "
	switch t.kind {
	case pointer:
		return unlessNil + "`&` + " + g.text(t.elem, "*x")
	case callable:
		return unlessNil + "`func`" // calling it might lead back here
	case scorer:
		return "return fmt.Sprintf(`%T`, x)"
	case structure:
		return "return fmt.Sprint([]string{" + list(t.fields, func(f field) string { return g.text(f.typ, "x."+f.name) }) + "})"
	case mapping:
		return "s := ``\nfor _, k := range keys(x) { s += fmt.Sprint(k, `:`) + " + g.text(t.elem, "x[k]") + " }\nreturn `map[` + s + `]`"
	}
	return "s := ``\nfor _, e := range x { s += " + g.text(t.elem, "e") + " + `,` }\nreturn `[` + s + `]`"
}
