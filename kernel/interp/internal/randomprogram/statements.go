package randomprogram

import (
	"fmt"
	"slices"
	"strings"
)

const maxDepth = 3

// A loop is one that the statements within it can leave or continue.
type loop struct {
	label string
	used  bool
}

// block returns some statements, and then shows the variables that they declared.
func (g *generator) block() string {
	defer g.enter()()
	g.depth++
	outer, source := len(g.variables), ""
	for range max(1, 5-2*g.depth) + g.random.IntN(max(1, 7-2*g.depth)) {
		source += g.statement() + "\n"
	}
	return source + g.showAll(g.variables[outer:])
}

func (g *generator) showAll(variables []variable) (source string) {
	for _, v := range variables {
		source += g.show(v.typ, v.name) + "\n"
	}
	return source
}

func (g *generator) show(t *goType, x string) string {
	if !t.printable() {
		return fmt.Sprintf("fmt.Println(%q, %s)", g.name("s"), g.text(t, x))
	}
	verb := pick(g, "%v", "%v", "%v", "%+v", "%#v", "%T %[1]v", "%6.2v", pick(g, "%d", "%x", "%q", "%s", "%08.3f"))
	return fmt.Sprintf("fmt.Printf(%q, %s)", g.name("s")+" "+verb+"\n", x)
}

func (g *generator) statement() string {
	g.guards = nil
	switch n := g.random.IntN(20); {
	case n < 4:
		return g.declaration()
	case n < 11 && g.depth < maxDepth:
		return g.fromTemplate()
	case n == 11 || n == 12:
		return g.guarded(g.call)
	case n == 13:
		return g.jump()
	}
	return g.guarded(pick(g, g.assignment, g.assignment, g.update, g.update, g.update))
}

// guarded lets a statement use places that may not exist, and runs it if they do.
func (g *generator) guarded(statement func() string) string {
	defer g.enter()()
	g.guards = new([]string)
	source := statement()
	if len(*g.guards) == 0 {
		return source
	}
	return "if " + strings.Join(*g.guards, " && ") + " {\n" + source + "\n}"
}

func (g *generator) declaration() string {
	t := g.anyType()
	value := g.expr(t, 2)
	return fmt.Sprintf(pick(g, "%s := %[3]s", "%s := %[3]s", "var %s %s = %s", "var %s %s; _ = %s"), g.bind(t), t, value)
}

func (g *generator) anyPlace() place {
	p, _ := g.placeWhere(func(*goType) bool { return true }) // there are always globals
	return p
}

func (g *generator) assignment() string {
	var left, right []string
	for range pick(g, 1, 1, 2, 3) {
		p := g.anyPlace()
		left, right = append(left, p.source), append(right, g.operand(p.typ, 2))
		if other, _ := g.placeOf(p.typ); g.oneIn(4) {
			left, right = append(left, other), append(right, p.source)
		}
	}
	return strings.Join(left, ", ") + " = " + strings.Join(right, ", ")
}

// update changes a place by an operation of its kind, and shows it.
func (g *generator) update() string {
	p := g.anyPlace()
	t := p.typ
	patterns := []string{"@ = $c"}
	switch t.kind {
	case signed, unsigned:
		patterns = []string{"@++", "@--", "@ += $c", "@ -= $c", "@ *= $c", "@ /= $x | 1", "@ %= $x | 1", "@ ^= $c", "@ |= $c", "@ &^= $c", "@ <<= $integer & 3", "@ >>= $unsigned"}
	case float:
		patterns = []string{"@++", "@ += $c", "@ -= $c", "@ /= $x"}
	case text:
		patterns = []string{"@ += $c; @ = cut(@)", "@ = @[len(@)/2:]"}
	case slice:
		element := g.expr(t.elem, 1)
		return fmt.Sprintf(pick(g,
			"if room := cap(%[1]s); len(%[1]s) < 6 { %[1]s = append(%[1]s, %[2]s); if len(%[1]s) > room { %[1]s = clip(%[1]s) } }",
			"fmt.Println(copy(%[1]s, %[3]s))", "copy(%[1]s[len(%[1]s)/2:], %[1]s)", "%[1]s = %[1]s[:cap(%[1]s)]", "clear(%[1]s[len(%[1]s)/2:])",
			"%[1]s = %[1]s[len(%[1]s)/3 : len(%[1]s)/2 : len(%[1]s)]", "%[1]s = append(make(%[4]s, 1, 4), %[2]s)", "slices.Reverse(%[1]s)",
		), p.source, element, g.expr(t, 1), t) + fmt.Sprintf("\nfmt.Println(len(%s), cap(%[1]s), %[1]s == nil)\n", p.source) + g.show(t, p.source)
	case mapping:
		store := "if %[1]s == nil { %[1]s = make(%[4]s) } else { %[1]s[%[2]s] = %[3]s }"
		return fmt.Sprintf(pick(g, store, store, store, "delete(%[1]s, %[2]s)", "clear(%[1]s)"),
			p.source, g.operand(t.key, 1), g.operand(t.elem, 1), t) + "\n" + g.show(t, p.source)
	}
	if t.declared {
		patterns = append(patterns, "@.Set($x)", "(*$T).Set(&@, $x)")
	}
	return g.fill(strings.ReplaceAll(pick(g, patterns...), "@", p.source), t, 2) + "\n" + g.show(t, p.source)
}

// jump leaves the current flow, under a condition.
func (g *generator) jump() string {
	jumps := []string{g.returning()}
	if g.oneIn(3) {
		jumps = append(jumps, "panic("+g.expr(g.typeWhere((*goType).plain), 1)+")")
	}
	jump := pick(g, jumps...)
	if len(g.loops) > 0 && !g.oneIn(4) {
		jump = pick(g, "break", "continue")
		if target := pick(g, g.loops...); g.oneIn(2) {
			target.used = true
			jump += " " + target.label
		}
	}
	return fmt.Sprintf("if %s {\n%s\n}", g.expr(g.typeNamed("bool"), 2), jump)
}

func (g *generator) returning() string {
	if g.function.named && g.oneIn(2) {
		return "return"
	}
	return "return " + list(g.function.results, func(t *goType) string { return g.operand(t, 1) })
}

func (g *generator) signature(name string) *function {
	f := &function{name: name, named: g.oneIn(2)}
	for range g.random.IntN(4) {
		f.params, f.variadic = append(f.params, g.anyType()), g.oneIn(4)
	}
	for range g.random.IntN(3) {
		f.results = append(f.results, g.anyType())
	}
	return f
}

// functionBody returns the parameters, results and body of f.
func (g *generator) functionBody(f *function) string {
	defer g.enter()()
	g.function, g.loops, g.guards = f, nil, nil
	outer := len(g.variables)
	var params []string
	start := ""
	for i, t := range f.params {
		if name := g.bind(t); f.variadic && i == len(f.params)-1 {
			params = append(params, "rest ..."+t.name)
			start = fmt.Sprintf("fmt.Println(len(rest), rest == nil)\nvar %s %s\nfor _, %[1]s = range rest {}\n", name, t)
		} else {
			params = append(params, name+" "+t.name)
		}
	}
	results := list(f.results, func(t *goType) string {
		if f.named {
			return g.bind(t) + " " + t.name
		}
		return t.name
	})
	if f.name != "" {
		start += "if fuel--; fuel < 0 {\n" + g.returning() + "\n}\n"
	}
	if f.named && len(f.results) > 0 && g.oneIn(2) {
		result := g.variables[len(g.variables)-1]
		start += fmt.Sprintf("defer func() {\nreport(recover())\n%s = %s\n}()\n", result.name, g.expr(result.typ, 2))
	}
	return fmt.Sprintf("(%s) (%s) {\n%s%s%s%s\n}", strings.Join(params, ", "), results, start, g.block(), g.showAll(g.variables[outer:]), g.returning())
}

// call calls a declared function, or declares a closure and calls it twice.
func (g *generator) call() string {
	if g.depth >= maxDepth || !g.oneIn(3) {
		return g.callOf(pick(g, g.functions...))
	}
	f := g.signature(g.name("closure"))
	return fmt.Sprintf("%s := func%s\n%s\n%s", f.name, g.functionBody(f), g.guarded(func() string { return g.callOf(f) }), g.guarded(func() string { return g.callOf(f) }))
}

func (g *generator) callOf(f *function) string {
	params := f.params
	if last := len(params) - 1; f.variadic {
		params = slices.Concat(params[:last], slices.Repeat(params[last:], g.random.IntN(3)))
	}
	call := f.name + "(" + list(params, func(t *goType) string { return g.operand(t, 1) }) + ")"
	if len(f.results) == 0 || g.oneIn(5) {
		return pick(g, "", "", "defer ") + call
	}
	// The results go to plain variables, whose operands the call cannot change.
	var targets []variable
	declarations := ""
	for _, t := range f.results {
		if i := slices.IndexFunc(g.variables, func(v variable) bool { return v.typ == t }); i >= 0 {
			targets = append(targets, g.variables[i])
		} else {
			targets = append(targets, variable{g.name("result"), t})
			declarations += fmt.Sprintf("var %s %s\n", targets[len(targets)-1].name, t)
		}
	}
	return declarations + list(targets, func(v variable) string { return v.name }) + " = " + call + "\n" + g.showAll(targets)
}
