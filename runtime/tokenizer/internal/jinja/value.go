package jinja

import (
	"encoding/json"
	"math"
	"slices"
	"unicode/utf8"
)

// A value is nil (Python's None), a bool, an int, a float64, a string, a *loop or one of these.
type (
	// undefined is what a missing variable or key gives. It is false and empty, and an error to compute with.
	undefined struct{ name string }
	list      []any
	tuple     []any
	// view is what range and a dict's items, keys and values give.
	view []any
	// A generator is what map and select give. It is true even when empty, and can be read once.
	generator struct{ items *[]any }
	// markup is a string marked safe. Adding another to it escapes that one for HTML.
	markup string
	// A namespace is the one value that a template can change.
	namespace struct{ *dict }
	function  func(call) any
)

// A dict keeps its keys in the order in which they came.
type dict struct {
	keys   []any
	values map[any]any
}

func (m *machine) newDict(size int) *dict {
	m.spendEach(size+4, 4*stepCost)
	return &dict{}
}

// keyOf returns the form in which a dict holds a key: as in Python, 1, 1.0 and true are one.
func keyOf(v any) (key any, hashable bool) {
	if x, ok := asFloat(v); ok {
		if n, ok := asInt(v); ok {
			return n, true
		} else if x == math.Trunc(x) && math.Abs(x) < 1<<62 {
			return int(x), true
		}
	}
	switch v := plain(v).(type) {
	case nil, float64, string:
		return v, true
	case tuple:
		unsupported("a tuple as a key")
	}
	return nil, false
}

func (d *dict) get(v any) (any, bool) {
	key, hashable := keyOf(v)
	found, ok := d.values[key]
	return found, ok && hashable
}

func (d *dict) set(k, v any) {
	key, hashable := keyOf(k)
	if !hashable {
		invalid("%s cannot be a key", kindOf(k))
	}
	if d.values == nil {
		d.values = map[any]any{}
	}
	if _, ok := d.values[key]; !ok {
		d.keys = append(d.keys, k)
	}
	d.values[key] = v
}

func (m *machine) pairs(d *dict) []any {
	m.spendEach(len(d.keys), 5*stepCost)
	pairs := make([]any, len(d.keys))
	for i, key := range d.keys {
		v, _ := d.get(key)
		pairs[i] = tuple{key, v}
	}
	return pairs
}

// fromJSON reads a value from JSON that is known to be valid.
func fromJSON(decoder *json.Decoder) any {
	t, _ := decoder.Token()
	switch t {
	case json.Delim('['):
		items := list{}
		for decoder.More() {
			items = append(items, fromJSON(decoder))
		}
		_, _ = decoder.Token()
		return items
	case json.Delim('{'):
		d := &dict{}
		for decoder.More() {
			d.set(fromJSON(decoder), fromJSON(decoder))
		}
		_, _ = decoder.Token()
		return d
	}
	if number, ok := t.(json.Number); ok {
		return parseNumber(string(number))
	}
	return t
}

func is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

func plain(v any) any {
	if s, ok := v.(markup); ok {
		return string(s)
	}
	return v
}

func defined(v any) any {
	if u, ok := v.(undefined); ok {
		invalid("%s is undefined", u.name)
	}
	return v
}

func asInt(v any) (int, bool) {
	if is[bool](v) {
		return map[any]int{true: 1}[v], true
	}
	n, ok := v.(int)
	return n, ok
}

func asFloat(v any) (float64, bool) {
	if n, ok := asInt(v); ok {
		return float64(n), true
	}
	x, ok := v.(float64)
	return x, ok
}

func integer(v any) int {
	n, ok := asInt(defined(v))
	if !ok {
		invalid("expected an integer, and found %s", kindOf(v))
	}
	return n
}

func text(v any) string {
	s, ok := plain(defined(v)).(string)
	if !ok {
		invalid("expected a string, and found %s", kindOf(v))
	}
	return s
}

// kindOf names a value's type for a message.
func kindOf(v any) string {
	switch plain(v).(type) {
	case nil:
		return "none"
	case undefined:
		return "an undefined value"
	case bool:
		return "a boolean"
	case int, float64:
		return "a number"
	case string:
		return "a string"
	case list:
		return "a list"
	case tuple:
		return "a tuple"
	case *dict:
		return "a dict"
	case view, generator:
		return "an iterator"
	}
	return "an object"
}

// elements returns those of a list, a tuple or a view, or a dict's keys.
func elements(v any) ([]any, bool) {
	switch v := v.(type) {
	case list:
		return v, true
	case tuple:
		return v, true
	case view:
		return v, true
	case *dict:
		return v.keys, true
	}
	return nil, is[undefined](v)
}

func truth(v any) bool {
	if items, ok := elements(v); ok {
		return len(items) > 0
	}
	if x, ok := asFloat(v); ok {
		return x != 0
	}
	return v != nil && plain(v) != ""
}

// items returns what a loop over a value sees. The caller must not change them.
func (m *machine) items(v any) []any {
	items, ok := elements(v)
	switch v := plain(v).(type) {
	case string:
		m.spendEach(len(v), 2*stepCost)
		for _, r := range v {
			items = append(items, string(r))
		}
	case generator:
		items, *v.items = *v.items, nil
	default:
		if !ok {
			invalid("cannot loop over %s", kindOf(v))
		}
	}
	m.spendEach(len(items), stepCost)
	return items
}

func (m *machine) length(v any) int {
	if s, ok := plain(v).(string); ok {
		m.spend(len(s))
		return utf8.RuneCountInString(s)
	}
	items, ok := elements(v)
	if !ok {
		invalid("%s has no length", kindOf(v))
	}
	return len(items)
}

// attribute is v.name, which prefers a method to a key.
func (m *machine) attribute(v any, name string) any {
	m.spend(stepCost)
	switch v := plain(defined(v)).(type) {
	case *loop:
		return v.attribute(name)
	case namespace:
		if found, ok := v.get(name); ok {
			return found
		}
	case *dict:
		if method := dictMethod(v, name); method != nil {
			return method
		}
		if found, ok := v.get(name); ok {
			return found
		}
	case string:
		if method := stringMethods[name]; method != nil {
			return function(func(c call) any {
				c.spendEach(len(v), 2)
				return method(c, v)
			})
		}
	}
	return undefined{name}
}

// index is v[key], which prefers a key to a method.
func (m *machine) index(v, key any) any {
	name, isName := plain(key).(string)
	m.spend(stepCost + len(name))
	if d, ok := defined(v).(*dict); ok {
		if found, ok := d.get(key); ok {
			return found
		}
	} else if i, ok := asInt(key); ok {
		if items, ok := m.indexable(v); ok && -len(items) <= i && i < len(items) {
			return items[(i+len(items))%len(items)]
		}
	}
	if isName {
		return m.attribute(v, name)
	}
	return undefined{"an item of " + kindOf(v)}
}

func (m *machine) indexable(v any) ([]any, bool) {
	switch plain(v).(type) {
	case string:
		return m.items(v), true
	case list, tuple:
		return elements(v)
	case view:
		unsupported("indexing a range or a view of a dict")
	}
	return nil, false
}

// slice is v[start:stop:step].
func (m *machine) slice(v any, bounds []any) any {
	items, ok := m.indexable(defined(v))
	if !ok {
		invalid("cannot slice %s", kindOf(v))
	}
	n, step := len(items), 1
	if bounds[2] != nil {
		if step = min(max(integer(bounds[2]), -n-1), n+1); step == 0 {
			invalid("the step of a slice is zero")
		}
	}
	low, high, ends := 0, n, []int{0, n}
	if step < 0 {
		low, high, ends = -1, n-1, []int{n - 1, -1}
	}
	for i, bound := range bounds[:2] {
		if bound != nil {
			if ends[i] = integer(bound); ends[i] < 0 {
				ends[i] += n
			}
			ends[i] = min(max(ends[i], low), high)
		}
	}
	var part []any
	for i := ends[0]; (ends[1]-i)*step > 0; i += step {
		part = append(part, items[i])
	}
	m.spendEach(len(part), 2*stepCost)
	switch v.(type) {
	case list:
		return list(part)
	case tuple:
		return tuple(part)
	}
	return m.join(part, "")
}

// A call is the arguments of a function, a method, a filter or a test.
type call struct {
	*machine
	positional []any
	names      []string
	named      []any
}

// absent stands for an argument that was not given.
type absent struct{}

// bind returns the argument for each parameter.
func (c call) bind(parameters ...string) []any {
	if len(c.positional) > len(parameters) {
		unsupported("a call with %d arguments, where %d are known,", len(c.positional), len(parameters))
	}
	c.spendEach(len(parameters), stepCost*(1+len(c.names)))
	values := slices.Repeat([]any{absent{}}, len(parameters))
	copy(values, c.positional)
	for i, name := range c.names {
		at := slices.Index(parameters, name)
		if at < len(c.positional) {
			unsupported("the argument %s here", name)
		}
		values[at] = c.named[i]
	}
	return values
}

// given reports whether an argument was passed, and is not none.
func given(argument any) bool { return argument != nil && !is[absent](argument) }

// or returns an argument, or else its default.
func or(argument, otherwise any) any {
	if is[absent](argument) {
		return otherwise
	}
	return argument
}
