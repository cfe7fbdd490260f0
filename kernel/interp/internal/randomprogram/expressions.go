package randomprogram

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// constant returns an untyped constant that a basic type can hold.
func (g *generator) constant(t *goType) string {
	switch t.kind {
	case signed, unsigned:
		bits := uint(t.size)
		if t.kind == signed {
			bits--
		}
		limit := new(big.Int).Lsh(big.NewInt(1), bits)
		if t.kind == signed && g.oneIn(4) {
			return pick(g, "(-1)", "(-7)", "(-"+limit.String()+")")
		}
		return pick(g, "0", "1", "2", "3", "'a'", "0x55", "1e2", "("+limit.String()+" - 1)", fmt.Sprint(g.random.Uint64()>>(64-bits)))
	case float:
		return pick(g, "0", "1", "0.1", "(-2.5)", "1e30", "1e-40", "16777217", "(1.0 / 3)", "0x1p-2")
	case complexNumber:
		return pick(g, "0", "1i", "(0.1 - 2i)", "3")
	case text:
		return pick(g, `""`, `"a"`, `"go"`, `"héllo"`, `"世界"`, `"\xff\x00z"`, "`<\"\\n>`")
	}
	return pick(g, "true", "false")
}

// operand is an expression that may also be an untyped constant.
func (g *generator) operand(t *goType, depth int) string {
	if t.basic() && g.oneIn(3) {
		return g.constant(t)
	}
	return g.expr(t, depth)
}

// expr returns a primary expression of exactly type t. It is never constant, so
// the compiler cannot refuse an overflow.
func (g *generator) expr(t *goType, depth int) string {
	if depth <= 0 || g.oneIn(4) {
		if x, ok := g.placeOf(t); ok {
			return x
		}
		return g.literal(t, depth-1)
	}
	if g.oneIn(3) {
		if x := g.indirect(t, depth-1); x != "" {
			return x
		}
	}
	if patterns := g.patterns(t); patterns != nil {
		return g.fill(pick(g, patterns...), t, depth-1)
	}
	return g.literal(t, depth-1)
}

// patterns returns the operations that give a t; fill explains their holes.
func (g *generator) patterns(t *goType) []string {
	switch t.kind {
	case signed, unsigned:
		return []string{
			"($x + $c)", "($c - $x)", "($x * $c)", "($c / ($x | 1))", "($x % ($x | 1))", "($x / 3)", "($x % 8)",
			"($x & $c)", "($x | $c)", "($c ^ $x)", "($x &^ $c)", "(-$x)", "(^$x)", "($x + $c*$x>>1 - $x&$c)",
			"($x << ($integer & 7))", "($x >> ($integer & 71))", "($x << $unsigned)", "($x >> 3)", "($x << 33)", "$T(1<<($integer&15) + $x)",
			"$T($integer)", "$T($integer)", "$T(bounded($float))", "min($x, $c)", "max($c, $x, $x)",
			"$T(len($string))", "$T(($string + `!`)[0])", "$T(truth($scorer == nil || $bool).count())", "sum($x, $c, $c)",
		}
	case float:
		return []string{
			"($x + $c)", "($c - $x)", "$T($x * $c)", "($c / $x)", "(-$x)", "$T($integer)", "$T($float)",
			"min($x, $c)", "max($x, $x)", "$T(real($complex))", "$T(imag($complex))", "$T(math.Sqrt(float64($x)))", "sum($x, $c)",
		}
	case complexNumber:
		return []string{"($x + $c)", "($c - $x)", "(-$x)", "$T($complex)", "$T(complex(float64($float), 2))", "$T(gaussian($integer) * gaussian($integer))", "$T(gaussian($integer) / 2i)"}
	case text:
		return []string{
			"cut($x + $c)", "cut($c + $x + $x)", "($x + `abc`)[1:3]", "$T(rune($integer))", "$T([]rune($x))", "$T([]byte($string))",
			"min($x, $c)", "$T(strings.ToUpper(string($x)))", "cut($T(fmt.Sprint($real)))",
		}
	case boolean:
		return []string{"(!$x)", "($x && $x)", "($x || $c)", "($x && !$x || $x)", "$T($order)", "$T($order)", "$T($order)", "$T($equality)", "$T($equality)"}
	case slice:
		return []string{"$l", "$l", "half($x)", "$x[:0]", "clip(append($x[:0:0], $x...))", "($T)(nil)"}
	case mapping, callable:
		return []string{"$l", "$l", "$l", "($T)(nil)"}
	}
	return nil
}

var hole = regexp.MustCompile(`\$\w+`)

func (g *generator) fill(pattern string, t *goType, depth int) string {
	ofKind := func(k kind) string { return g.expr(g.typeWhere(func(t *goType) bool { return t.kind == k }), depth) }
	comparison := func(t *goType, operators ...string) string {
		return g.expr(t, depth) + " " + pick(g, operators...) + " " + g.operand(t, depth)
	}
	holes := map[string]func() string{
		"$T":        t.String,
		"$x":        func() string { return g.expr(t, depth) },
		"$c":        func() string { return g.operand(t, depth) },
		"$l":        func() string { return g.literal(t, depth) },
		"$integer":  func() string { return g.expr(g.typeWhere((*goType).integer), depth) },
		"$real":     func() string { return g.expr(g.typeWhere((*goType).real), depth) },
		"$unsigned": func() string { return ofKind(unsigned) },
		"$float":    func() string { return ofKind(float) },
		"$complex":  func() string { return ofKind(complexNumber) },
		"$string":   func() string { return ofKind(text) },
		"$scorer":   func() string { return ofKind(scorer) },
		"$bool":     func() string { return g.expr(g.typeNamed("bool"), depth) },
		"$order":    func() string { return comparison(g.typeWhere((*goType).ordered), "<", "<=", ">", ">=") },
		"$equality": func() string { return comparison(g.typeWhere((*goType).comparable), "==", "!=") },
	}
	return hole.ReplaceAllStringFunc(pattern, func(name string) string { return holes[name]() })
}

// indirect returns a t that passes through a call, a map or an interface, or "".
func (g *generator) indirect(t *goType, depth int) string {
	other := pick(g, g.types...)
	for _, candidate := range g.types {
		if candidate.elem == t && g.oneIn(2) {
			other = candidate
		}
	}
	switch {
	case other.elem == t && other.kind == mapping:
		return g.expr(other, depth) + "[" + g.operand(other.key, depth) + "]"
	case other.elem == t && other.kind == array:
		return fmt.Sprintf("%s[uint(%s)%%%d]", g.expr(other, depth), g.expr(g.typeWhere((*goType).integer), depth), other.size)
	case other.elem == t && other.kind == callable && !g.leaf:
		return fmt.Sprintf("call(%s, %s)", g.expr(other, depth), g.expr(other.key, depth))
	case t.integer() && (other.kind == slice || other.kind == mapping):
		return fmt.Sprintf("%s(len(%s))", t, g.expr(other, depth))
	case t.integer() && other.declared && !g.leaf:
		form := pick(g, "%s(%[3]s.Score(%[4]s))", "%s(%s.Score(%s, %s))", "%s(score(%[3]s, %[4]s))")
		return fmt.Sprintf(form, t, other, g.expr(other, depth), g.operand(g.typeNamed("int"), depth))
	case t.origin != nil && g.oneIn(2):
		return fmt.Sprintf("%s((%s)(%s))", t, t.origin, g.expr(t, depth))
	case !g.leaf && g.oneIn(2):
		return fmt.Sprintf("trace(%q, %s)", g.name("t"), g.expr(t, depth))
	case t.plain() && g.oneIn(3):
		return fmt.Sprintf("any(%s).(%s)", g.expr(t, depth), t)
	case g.oneIn(3):
		return fmt.Sprintf("choose(%s, %s, %s)", g.expr(g.typeNamed("bool"), depth), g.expr(t, depth), g.expr(t, depth))
	}
	return ""
}

// literal builds a new value. Below a certain depth it gives up on the parts.
func (g *generator) literal(t *goType, depth int) string {
	if t.basic() {
		return fmt.Sprintf("id[%s](%s)", t, g.constant(t))
	}
	if depth < -2 {
		return fmt.Sprintf("(*new(%s))", t)
	}
	var parts []string
	switch t.kind {
	case array, slice:
		for range cmp.Or(t.size, 1+g.random.IntN(4)) {
			parts = append(parts, g.operand(t.elem, depth))
		}
		if t.kind == slice && g.oneIn(4) {
			parts[0] = "1: " + parts[0]
		}
	case mapping:
		for i := range g.random.IntN(3) {
			parts = append(parts, distinct(t.key, i)+": "+g.operand(t.elem, depth))
		}
	case structure:
		keyed := g.oneIn(2)
		for _, f := range t.fields {
			if !keyed {
				parts = append(parts, g.operand(f.typ, depth))
			} else if !g.oneIn(4) {
				parts = append(parts, f.name+": "+g.operand(f.typ, depth))
			}
		}
	default:
		return g.reference(t, depth)
	}
	return "(" + t.name + "{" + strings.Join(parts, ", ") + "})"
}

// distinct returns the i'th of a series of different constants of a key type.
func distinct(t *goType, i int) string {
	if t.kind == text {
		return []string{`"a"`, `""`, `"go"`, `"世界"`}[i]
	}
	return fmt.Sprint(i)
}

// reference builds a pointer, a function or an interface value.
func (g *generator) reference(t *goType, depth int) string {
	switch t.kind {
	case pointer:
		if x, ok := g.placeOf(t.elem); ok && !g.oneIn(3) {
			return "(&" + x + ")"
		}
		return "new(" + g.expr(t.elem, depth) + ")"
	case callable:
		defer g.enter()()
		g.leaf, g.guards = true, nil // it runs later, when no guard need hold
		param := g.bind(t.key)
		return fmt.Sprintf("(%s)(func(%s %s) %s { return %s })", t, param, t.key, t.elem, g.operand(t.elem, depth+1))
	case scorer:
		return fmt.Sprintf(pick(g, "scorer(%s)", "scorer(new(%s))"), g.expr(g.typeWhere(func(t *goType) bool { return t.declared }), depth))
	}
	return "any(" + g.expr(g.typeWhere((*goType).plain), depth) + ")"
}
