package jinja

import (
	"cmp"
	"html"
	"math"
	"slices"
	"strings"
)

func (m *machine) arithmetic(op string, a, b any) any {
	m.spend(stepCost)
	if op == "~" {
		return m.join([]any{a, b}, "")
	}
	left, _ := elements(defined(a))
	right, _ := elements(defined(b))
	s, isText := plain(a).(string)
	switch {
	case op == "+" && isText && (is[markup](a) || is[markup](b)):
		return markup(m.join([]any{m.escape(a), m.escape(b)}, ""))
	case op == "+" && isText:
		return m.join([]any{a, text(b)}, "")
	case op == "+" && is[list](a) && is[list](b):
		m.spendEach(len(left)+len(right), stepCost)
		return list(slices.Concat(left, right))
	case op == "+" && is[tuple](a) && is[tuple](b):
		m.spendEach(len(left)+len(right), stepCost)
		return tuple(slices.Concat(left, right))
	case op == "*" && is[int](a) && (is[string](b) || is[list](b)):
		return m.arithmetic(op, b, a)
	case op == "*" && is[string](a):
		m.spendEach(integer(b), len(s))
		return strings.Repeat(s, max(integer(b), 0))
	case op == "*" && is[list](a):
		m.spendEach(integer(b), len(left)*stepCost)
		return list(slices.Repeat(left, max(integer(b), 0)))
	case op == "%" && isText:
		unsupported("formatting with %%")
	}
	return m.numeric(op, a, b)
}

func (m *machine) escape(v any) markup {
	if safe, ok := v.(markup); ok {
		return safe
	}
	m.spendEach(len(text(v)), len("&amp;"))
	return markup(html.EscapeString(text(v)))
}

func (m *machine) numeric(op string, a, b any) any {
	m.spend(stepCost)
	x, isNumber := asFloat(defined(a))
	y, isOther := asFloat(defined(b))
	if !isNumber || !isOther {
		invalid("cannot apply %s to %s and %s", op, kindOf(a), kindOf(b))
	}
	integers := !is[float64](a) && !is[float64](b)
	if y == 0 && (op == "/" || op == "//" || op == "%") {
		invalid("division by zero")
	}
	var result float64
	switch op {
	case "+":
		result = x + y
	case "-":
		result = x - y
	case "*":
		result = x * y
	case "/":
		return x / y
	default:
		if !integers || op == "**" && y < 0 {
			unsupported("%s with fractions", op)
		}
		quotient := math.Floor(x / y)
		result = map[string]float64{"//": quotient, "%": x - quotient*y, "**": math.Pow(x, y)}[op]
	}
	if !integers {
		return result
	}
	if max(math.Abs(x), math.Abs(y), math.Abs(result)) >= 1<<52 { // below this, all of the above is exact
		unsupported("arithmetic on very large integers")
	}
	return int(result)
}

// relate applies a comparison, "in" or "not in".
func (m *machine) relate(op string, a, b any) bool {
	switch op {
	case "==", "!=":
		return m.equal(a, b) == (op == "==")
	case "in", "not in":
		return m.contains(b, a) == (op == "in")
	}
	order := m.compare(a, b)
	return order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && strings.HasSuffix(op, "=")
}

func (m *machine) contains(whole, part any) bool {
	switch whole := plain(whole).(type) {
	case string:
		m.spend(stepCost + len(whole))
		return strings.Contains(whole, text(part))
	case *dict:
		_, ok := whole.get(part)
		return ok
	}
	return slices.ContainsFunc(m.items(whole), func(item any) bool { return m.equal(item, part) })
}

func (m *machine) equal(a, b any) bool {
	m.nest()
	defer m.unnest()
	switch a := plain(a).(type) {
	case bool, int, float64:
		_, isNumber := asFloat(b)
		return isNumber && m.compare(a, b) == 0
	case string:
		other, ok := plain(b).(string)
		m.spend(min(len(a), len(other)))
		return ok && a == other
	case list:
		other, ok := b.(list)
		return ok && slices.EqualFunc(a, other, m.equal)
	case tuple:
		other, ok := b.(tuple)
		return ok && slices.EqualFunc(a, other, m.equal)
	case *dict:
		other, ok := b.(*dict)
		return ok && len(a.keys) == len(other.keys) && !slices.ContainsFunc(a.keys, func(key any) bool {
			mine, _ := a.get(key)
			theirs, ok := other.get(key)
			return !ok || !m.equal(mine, theirs)
		})
	case undefined:
		return is[undefined](b)
	case view:
		if is[view](b) {
			unsupported("comparing two ranges or views")
		}
		return false
	case function:
		return false
	}
	return a == b
}

func (m *machine) compare(a, b any) int {
	m.nest()
	defer m.unnest()
	a, b = plain(defined(a)), plain(defined(b))
	x, isNumber := asFloat(a)
	y, isOther := asFloat(b)
	switch {
	case is[int](a) && is[int](b):
		return cmp.Compare(a.(int), b.(int))
	case isNumber && isOther:
		return cmp.Compare(x, y)
	case is[string](a) && is[string](b):
		m.spend(len(text(a)))
		return cmp.Compare(text(a), text(b))
	case is[list](a) && is[list](b) || is[tuple](a) && is[tuple](b):
		return slices.CompareFunc(m.items(a), m.items(b), m.compare)
	}
	invalid("cannot compare %s with %s", kindOf(a), kindOf(b))
	return 0
}
