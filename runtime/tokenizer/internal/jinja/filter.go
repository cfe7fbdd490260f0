package jinja

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type filter func(c call, v any) any

var filters map[string]filter

func init() {
	filters = map[string]filter{
		"default": orDefault, "d": orDefault, "tojson": toJSON, "join": joinFilter, "indent": indent, "map": mapFilter,
		"sort": sortFilter, "dictsort": dictSort, "unique": unique, "min": extreme(-1), "max": extreme(1), "int": toInt, "float": toFloat,
		"select": selection(false, true), "reject": selection(false, false), "selectattr": selection(true, true), "rejectattr": selection(true, false),
		"trim": onText(strip(strings.TrimFunc)), "upper": onText(changeCase(upper)), "lower": onText(changeCase(lower)),
		"capitalize": onText(changeCase(capitalize)), "replace": onText(replace),
		"title": onText(changeCase(func(s string) string {
			return capitalizeWords(s, func(r rune) bool { return !isSpace(r) && !strings.ContainsRune("-({[<", r) })
		})),
	}
	// These take no arguments.
	for name, f := range map[string]filter{
		"length": func(c call, v any) any { return c.length(v) },
		"count":  func(c call, v any) any { return c.length(v) },
		"string": onText(func(_ call, s string) any { return s }),
		"safe":   func(c call, v any) any { return markup(c.str(v)) },
		"list":   func(c call, v any) any { return list(c.items(v)) },
		"first":  func(c call, v any) any { return c.index(list(c.items(v)), 0) },
		"last":   func(c call, v any) any { return c.index(list(c.items(v)), -1) },
		"items":  itemsFilter, "reverse": reverse, "abs": absolute, "sum": sum,
	} {
		filters[name] = func(c call, v any) any {
			c.bind()
			return f(c, v)
		}
	}
}

func (c call) filter(name string, v any) any {
	f := filters[name]
	if f == nil {
		unsupported("the filter %s", name)
	}
	c.nest()
	defer c.unnest()
	return f(c, v)
}

// onText makes a filter of a string's method. What was marked safe stays so.
func onText(method stringMethod) filter {
	return func(c call, v any) any {
		s := c.str(v)
		c.spend(len(s))
		result := method(c, s)
		if is[markup](v) {
			return markup(text(result))
		}
		return result
	}
}

func generate(items []any) generator { return generator{&items} }

func orDefault(c call, v any) any {
	a := c.bind("default_value", "boolean")
	if is[undefined](v) || truth(or(a[1], false)) && !truth(v) {
		return or(a[0], "")
	}
	return v
}

// lookUp follows a path of keys, such as "function.name", or returns v if there is none.
func (m *machine) lookUp(v, path any) any {
	if !given(path) {
		return v
	}
	for key := range strings.SplitSeq(m.str(path), ".") {
		if i, err := strconv.ParseUint(key, 10, 31); err == nil {
			v = m.index(v, int(i))
		} else {
			v = m.index(v, key)
		}
	}
	return v
}

func (m *machine) each(v any, f func(item any) any) []any {
	items := slices.Clone(m.items(v))
	for i, item := range items {
		items[i] = f(item)
	}
	return items
}

func joinFilter(c call, v any) any {
	a := c.bind("d", "attribute")
	return c.join(c.each(v, func(item any) any { return c.lookUp(item, a[1]) }), c.str(or(a[0], "")))
}

func indent(c call, v any) any {
	a := c.bind("width", "first", "blank")
	margin := c.indentation(or(a[0], 4))
	s := strings.ReplaceAll(text(v)+"\n", "\r\n", "\n")
	c.spendEach(len(s), 2)
	return c.capture(func() {
		for first := true; s != ""; first = false {
			line := s[:strings.IndexFunc(s, isLineBreak)]
			_, size := utf8.DecodeRuneInString(s[len(line):])
			if s = s[len(line)+size:]; !first {
				c.write("\n")
			}
			if first && truth(or(a[1], false)) || !first && (line != "" || truth(or(a[2], false))) {
				c.write(margin)
			}
			c.write(line)
		}
	})
}

// isLineBreak is where Python's splitlines cuts.
func isLineBreak(r rune) bool {
	return strings.ContainsRune("\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029", r)
}

// shift takes the first argument off a call.
func (c *call) shift() any {
	if len(c.positional) == 0 {
		invalid("an argument is missing")
	}
	first := c.positional[0]
	c.positional = c.positional[1:]
	return first
}

func mapFilter(c call, v any) any {
	if !truth(v) {
		return generate(nil)
	}
	if len(c.positional) > 0 {
		name := text(c.shift())
		return generate(c.each(v, func(item any) any { return c.filter(name, item) }))
	}
	a := c.bind("attribute", "default")
	return generate(c.each(v, func(item any) any {
		if item = c.lookUp(item, a[0]); is[undefined](item) && given(a[1]) {
			return a[1]
		}
		return item
	}))
}

func selection(byAttribute, want bool) filter {
	return func(c call, v any) any {
		if !truth(v) {
			return generate(nil)
		}
		var path any
		if byAttribute {
			path = c.shift()
		}
		passes := truth
		if len(c.positional) > 0 {
			name := text(c.shift())
			passes = func(item any) bool { return c.test(name, item) }
		}
		return generate(slices.DeleteFunc(slices.Clone(c.items(v)), func(item any) bool { return passes(c.lookUp(item, path)) != want }))
	}
}

// sortKey returns what items are compared by. Unless told otherwise, Jinja ignores case.
func (m *machine) sortKey(item, caseSensitive, path any) any {
	key := m.lookUp(item, path)
	if s, ok := plain(key).(string); ok && !truth(or(caseSensitive, false)) {
		m.spendEach(len(s)+stepCost, stepCost)
		return lower(s)
	}
	return key
}

func (m *machine) sorted(items []any, reverse, caseSensitive, path any) list {
	if s, ok := path.(string); ok && strings.Contains(s, ",") {
		unsupported("sorting by several attributes")
	}
	sign := map[bool]int{false: 1, true: -1}[truth(or(reverse, false))]
	return slices.SortedStableFunc(slices.Values(items), func(a, b any) int {
		return sign * m.compare(m.sortKey(a, caseSensitive, path), m.sortKey(b, caseSensitive, path))
	})
}

func sortFilter(c call, v any) any {
	a := c.bind("reverse", "case_sensitive", "attribute")
	return c.sorted(c.items(v), a[0], a[1], a[2])
}

func (m *machine) pairsOf(v any) []any {
	d, ok := defined(v).(*dict)
	if !ok {
		invalid("expected a dict, and found %s", kindOf(v))
	}
	return m.pairs(d)
}

func dictSort(c call, v any) any {
	a := c.bind("case_sensitive", "by", "reverse")
	side := slices.Index([]string{"key", "value"}, text(or(a[1], "key")))
	if side < 0 {
		invalid("dictsort sorts by key or by value")
	}
	return c.sorted(c.pairsOf(v), a[2], a[0], side)
}

func itemsFilter(c call, v any) any {
	if is[undefined](v) {
		return generate(nil)
	}
	return generate(c.pairsOf(v))
}

func unique(c call, v any) any {
	a := c.bind("case_sensitive", "attribute")
	items := slices.Clone(c.items(v))
	seen := c.newDict(len(items))
	return generate(slices.DeleteFunc(items, func(item any) bool {
		before := len(seen.keys)
		seen.set(c.sortKey(item, a[0], a[1]), true)
		return len(seen.keys) == before
	}))
}

func extreme(sign int) filter {
	return func(c call, v any) any {
		a := c.bind("case_sensitive", "attribute")
		return c.index(c.sorted(c.items(v), sign > 0, a[0], a[1]), 0)
	}
}

func reverse(c call, v any) any {
	items := slices.Clone(c.items(v))
	slices.Reverse(items)
	switch plain(v).(type) {
	case string:
		return c.join(items, "")
	case generator:
		return list(items)
	}
	return generate(items)
}

func absolute(c call, v any) any { return c.numeric("*", v, cmp.Or(c.compare(v, 0), 1)) }

func sum(c call, v any) any {
	var total any = 0
	for _, item := range c.items(v) {
		total = c.numeric("+", total, item)
	}
	return total
}

func (m *machine) parseFloat(v any) (float64, bool) {
	if s, ok := plain(defined(v)).(string); ok {
		m.spend(len(s))
		x, err := strconv.ParseFloat(strings.TrimFunc(s, isSpace), 64)
		return x, err == nil && !strings.ContainsAny(s, "xX")
	}
	return asFloat(v)
}

func toFloat(c call, v any) any {
	otherwise := or(c.bind("default")[0], 0.0)
	if x, ok := c.parseFloat(v); ok {
		return x
	}
	return otherwise
}

func toInt(c call, v any) any {
	otherwise := or(c.bind("default")[0], 0)
	x, ok := c.parseFloat(v)
	switch {
	case !ok || math.IsNaN(x):
		return otherwise
	case math.Abs(x) >= 1<<53:
		unsupported("arithmetic on very large integers")
	}
	return int(x)
}

// kindTests take no argument.
var kindTests = map[string]func(v any) bool{
	"defined": func(v any) bool { return !is[undefined](v) }, "undefined": is[undefined],
	"none": func(v any) bool { return v == nil }, "boolean": is[bool], "integer": is[int], "float": is[float64], "mapping": is[*dict],
	"true":     func(v any) bool { return v == true },
	"false":    func(v any) bool { return v == false },
	"string":   func(v any) bool { return is[string](plain(v)) },
	"number":   func(v any) bool { return is[int](v) || is[float64](v) || is[bool](v) },
	"callable": func(v any) bool { return is[function](v) || is[undefined](v) },
	"odd":      func(v any) bool { return integer(v)%2 != 0 },
	"even":     func(v any) bool { return integer(v)%2 == 0 },
	"sequence": isSequence,
	"iterable": func(v any) bool { return is[view](v) || is[generator](v) || isSequence(v) },
}

func isSequence(v any) bool {
	if is[view](v) {
		unsupported("asking whether a range or a view is a sequence")
	}
	_, ok := elements(v)
	return ok || is[string](plain(v))
}

var comparisonTests = map[string]string{
	"eq": "==", "equalto": "==", "ne": "!=", "lt": "<", "lessthan": "<", "le": "<=", "gt": ">", "greaterthan": ">", "ge": ">=",
	"==": "==", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">=", "in": "in",
}

func (c call) test(name string, v any) bool {
	if test := kindTests[name]; test != nil {
		c.bind()
		return test(v)
	}
	other := c.bind("other")[0]
	switch {
	case comparisonTests[name] != "":
		return c.relate(comparisonTests[name], v, other)
	case name == "divisibleby":
		return c.numeric("%", v, other) == 0
	case name == "sameas" && (other == nil || is[bool](other)):
		return v == other
	}
	unsupported("the test %s", name)
	return false
}
