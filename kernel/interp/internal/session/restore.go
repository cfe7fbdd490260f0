package session

// Undoing an edit gives the earlier type again. After
//
//	type Pair struct{ A, B int }; type Table []Pair; table := Table{}
//	type Pair struct{ A, B int32 }
//	type Pair struct{ A, B int }
//
// Pair and Table are restored: the names mean their first definitions, so table is still of use.

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// retire keeps a type whose name is given another meaning, in case that is undone.
func (s *Session) retire(name string, now meaning) {
	if old, ok := s.names[name].(*definition); ok && old != now && old.kind == Type && old.broken == "" {
		if s.retired[name] == nil {
			s.retired[name] = map[string][]*definition{}
		}
		text := syntax.Fingerprint(old.written.text)
		s.retired[name][text] = append(slices.DeleteFunc(s.retired[name][text], func(d *definition) bool { return d == old }), old)
	}
}

// learnRestored finds the new types that have the text of a retired one, and whose
// names mean what they did there. It reports whether there are any.
func (c *Checked) learnRestored(errors []types.Error) bool {
	isClash := func(err types.Error) bool { return strings.Contains(err.Msg, " redeclared") }
	if c.everything || len(c.Problems) > 0 || slices.ContainsFunc(errors, isClash) {
		return false
	}
	candidates, uses := map[*definition][]*definition{}, map[*definition]map[string]meaning{}
	for _, d := range slices.AppendSeq(slices.Clone(c.derived), maps.Values(c.declared)) {
		if d.kind != Type || d.broken != "" || c.session.retired[d.name] == nil {
			continue
		}
		text := d.written.text
		if uses[d] = d.written.names; c.written[d] != nil {
			text, uses[d] = c.textOf(c.written[d]).text, c.namesIn(c.written[d])
		}
		candidates[d] = slices.Clone(c.session.retired[d.name][syntax.Fingerprint(text)])
	}
	isSame := func(then, now meaning) bool {
		d, ok := now.(*definition)
		old, wasDefinition := then.(*definition)
		if !ok || !wasDefinition {
			return then == now
		}
		if obj, ok := c.Package.Scope().Lookup(d.unique).(*types.Const); ok {
			return obj.Val().Kind() != constant.Unknown && c.constantVersion(obj) == old.version
		}
		return d.version == old.version || slices.Contains(candidates[d], old)
	}
	// Types may mention each other, so each candidate stays until it is ruled out.
	for again := true; again; {
		again = false
		for d, olds := range candidates {
			kept := slices.DeleteFunc(slices.Clone(olds), func(old *definition) bool {
				return old == c.session.names[d.name] || !maps.EqualFunc(old.written.names, uses[d], isSame)
			})
			candidates[d], again = kept, again || len(kept) < len(olds)
		}
		for _, d := range slices.SortedFunc(maps.Keys(candidates), func(a, b *definition) int { return cmp.Compare(a.name, b.name) }) {
			if olds := candidates[d]; !again && len(olds) > 1 { // of equals, the latest
				candidates[d], again = olds[len(olds)-1:], true
			}
		}
	}
	before := len(c.restored)
	for d, olds := range candidates {
		if len(olds) > 0 {
			c.restored[d.name] = olds[0]
		}
	}
	return len(c.restored) > before
}

// dropRestored removes the cell's declarations of types that are restored.
func (c *Checked) dropRestored() {
	c.dropSpecs(func(node ast.Node) bool {
		spec, ok := node.(*ast.TypeSpec)
		if ok = ok && c.restored[spec.Name.Name] != nil; ok {
			c.undone[spec.Name.Name] = spec
		}
		return ok
	})
}

// methodsOfRestored returns the methods that a restored type has besides the cell's own.
// They are those that a new type would get. A cell that only undoes an edit also brings
// back those that the edit dropped.
func (c *Checked) methodsOfRestored(t *definition) map[string]*definition {
	methods, isOwn := map[string]*definition{}, c.undone[t.name] != nil
	if isOwn && !slices.ContainsFunc(c.methods, func(own *definition) bool { return own.receiver == t }) {
		maps.Copy(methods, t.methods)
	}
	if last, ok := c.session.names[t.name].(*definition); ok && !t.isAlias {
		for name, method := range last.methods {
			if !isOwn || method.source != last.source {
				methods[name] = method
			}
		}
	}
	return methods
}

// commitRestored gives the restored types their names back.
func (c *Checked) commitRestored() {
	for name, t := range c.restored {
		// The source tells which methods came with the declaration.
		if last, ok := c.session.names[name].(*definition); ok && c.undone[name] == nil {
			t.source = last.source
		} else {
			t.source = c.Cell.Source
		}
		t.change = c.changeOf(name)
		c.session.bind(name, t)
	}
}
