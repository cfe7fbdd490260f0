package jinja

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/gonabla/gonabla/runtime/status"
)

var globals = map[string]function{
	"dict":      func(c call) any { return c.dict() },
	"namespace": func(c call) any { return namespace{c.dict()} },
	"range":     numberRange,
	"strftime_now": func(c call) any {
		return c.strftime(time.Now(), text(c.bind("format")[0]))
	},
	"raise_exception": func(c call) any {
		invalid("%.1000s", c.str(c.bind("message")[0]))
		return nil
	},
}

func (c call) dict() *dict {
	d := c.newDict(len(c.names))
	for _, source := range c.positional {
		other, ok := source.(*dict)
		if !ok {
			unsupported("making a dict of %s", kindOf(source))
		}
		for _, pair := range c.pairs(other) {
			d.set(pair.(tuple)[0], pair.(tuple)[1])
		}
	}
	for i, name := range c.names {
		d.set(name, c.named[i])
	}
	return d
}

func numberRange(c call) any {
	a := c.bind("start", "stop", "step")
	if is[absent](a[1]) {
		a[0], a[1] = 0, a[0]
	}
	stop, step := integer(a[1]), integer(or(a[2], 1))
	if step == 0 {
		invalid("the step of a range is zero")
	}
	var numbers view
	for i := integer(a[0]); step > 0 && i < stop || step < 0 && i > stop; i = integer(c.numeric("+", i, step)) {
		if numbers = append(numbers, i); len(numbers) > maxRange {
			fail(status.ResourceExhausted, "a range has over %d numbers", maxRange)
		}
	}
	return numbers
}

// dictMethod returns a method of a dict, or nil.
func dictMethod(d *dict, name string) any {
	switch name {
	case "items", "keys", "values":
		return function(func(c call) any {
			c.bind()
			items := c.pairs(d)
			if side := slices.Index([]string{"keys", "values"}, name); side >= 0 {
				for i, pair := range items {
					items[i] = pair.(tuple)[side]
				}
			}
			return view(items)
		})
	case "get":
		return function(func(c call) any {
			a := c.bind("key", "default")
			if found, ok := d.get(a[0]); ok {
				return found
			}
			return or(a[1], nil)
		})
	case "copy":
		return function(func(call) any { return d })
	case "clear", "pop", "popitem", "setdefault", "update":
		return undefined{name + ", which would change a dict,"}
	}
	return nil
}

func upper(s string) string { return cases.Upper(language.Und).String(s) }
func lower(s string) string { return cases.Lower(language.Und).String(s) }

func capitalize(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return cases.Title(language.Und).String(s[:size]) + lower(s[size:])
}

// capitalizeWords capitalizes each run of characters that are in words.
func capitalizeWords(s string, inWord func(rune) bool) string {
	var out strings.Builder
	for s != "" {
		rest := strings.TrimLeftFunc(s, inWord)
		out.WriteString(capitalize(s[:len(s)-len(rest)]))
		s = strings.TrimLeftFunc(rest, func(r rune) bool { return !inWord(r) })
		out.WriteString(rest[:len(rest)-len(s)])
	}
	return out.String()
}

type stringMethod func(c call, s string) any

func changeCase(change func(string) string) stringMethod {
	return func(c call, s string) any {
		c.bind()
		c.spendEach(len(s), stepCost)
		return change(s)
	}
}

func strip(trim func(string, func(rune) bool) string) stringMethod {
	return func(c call, s string) any {
		if set := c.bind("chars")[0]; given(set) {
			c.spendEach(len(s), len(text(set)))
			return trim(s, func(r rune) bool { return strings.ContainsRune(text(set), r) })
		}
		return trim(s, isSpace)
	}
}

func hasAffix(has func(s, affix string) bool) stringMethod {
	return func(c call, s string) any {
		affix := c.bind("affix")[0]
		choices, ok := affix.(tuple)
		if !ok {
			choices = tuple{affix}
		}
		return slices.ContainsFunc(choices, func(choice any) bool {
			c.spend(len(text(choice)) + stepCost)
			return has(s, text(choice))
		})
	}
}

func find(index func(s, part string) int) stringMethod {
	return func(c call, s string) any {
		if i := index(s, text(c.bind("sub")[0])); i >= 0 {
			return utf8.RuneCountInString(s[:i])
		}
		return -1
	}
}

var stringMethods map[string]stringMethod

func init() {
	isCased := func(r rune) bool { return unicode.IsUpper(r) || unicode.IsLower(r) || unicode.IsTitle(r) }
	stringMethods = map[string]stringMethod{
		"upper": changeCase(upper), "lower": changeCase(lower), "capitalize": changeCase(capitalize),
		"title": changeCase(func(s string) string { return capitalizeWords(s, isCased) }),
		"strip": strip(strings.TrimFunc), "lstrip": strip(strings.TrimLeftFunc), "rstrip": strip(strings.TrimRightFunc),
		"startswith": hasAffix(strings.HasPrefix), "endswith": hasAffix(strings.HasSuffix),
		"find": find(strings.Index), "rfind": find(strings.LastIndex),
		"removeprefix": func(c call, s string) any { return strings.TrimPrefix(s, text(c.bind("prefix")[0])) },
		"removesuffix": func(c call, s string) any { return strings.TrimSuffix(s, text(c.bind("suffix")[0])) },
		"count":        func(c call, s string) any { return strings.Count(s, text(c.bind("sub")[0])) },
		"replace":      replace, "split": split, "format": format,
		"join": func(c call, s string) any {
			items := c.items(c.bind("iterable")[0])
			for _, item := range items {
				text(item)
			}
			return c.join(items, s)
		},
	}
}

func replace(c call, s string) any {
	a := c.bind("old", "new", "count")
	count := -1
	if given(a[2]) {
		count = integer(a[2])
	}
	c.spendEach(strings.Count(s, text(a[0])), len(text(a[1])))
	return strings.Replace(s, text(a[0]), text(a[1]), count)
}

func split(c call, s string) any {
	a := c.bind("sep", "maxsplit")
	var parts list
	for left := integer(or(a[1], -1)); ; left-- {
		c.spend(3 * stepCost)
		at, width := -1, 0
		switch {
		case !given(a[0]):
			if s = strings.TrimLeftFunc(s, isSpace); s == "" {
				return parts
			}
			at = strings.IndexFunc(s, isSpace)
		case text(a[0]) == "":
			invalid("the separator is empty")
		default:
			at, width = strings.Index(s, text(a[0])), len(text(a[0]))
		}
		if at < 0 || left == 0 {
			return append(parts, s)
		}
		parts, s = append(parts, s[:at]), s[at+width:]
	}
}

func format(c call, s string) any {
	parts := strings.SplitN(s, "{}", len(c.positional)+1)
	if strings.ContainsAny(strings.Join(parts, ""), "{}") {
		unsupported("a format with anything but one {} for each argument")
	}
	var items []any
	for i, part := range parts {
		if items = append(items, part); i+1 < len(parts) {
			items = append(items, c.positional[i])
		}
	}
	return c.join(items, "")
}
