package session

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A cell that changes a constant or a type also changes what is computed from it:
// constants, types, the signatures of functions, and the type's methods from other
// cells. Each of those is derived: declared anew from its old text, in the cell's
// prelude, so that the cell's own code already sees the result.

// derivation is the older definitions that a cell declares anew.
type derivation struct {
	derived []*definition
	// derivedByName has those that are not methods, and derivedFrom what each replaces.
	derivedByName map[string]*definition
	derivedFrom   map[*definition]*definition
	// placeholders stand for broken definitions, so that their uses can be found.
	placeholders map[types.Object]*definition
	// causes has, for each name that changes only with others, the ones that the user edited.
	causes map[string][]string
}

// findings are what only the type checker can tell about a derivation. The cell is
// checked again until there are no new ones.
type findings struct {
	// unchanged are the constants that turn out to keep their value.
	unchanged map[string]bool
	// broken says why a definition cannot be derived.
	broken map[*definition]string
	// badBodies are the generic functions whose bodies no longer compile. That is
	// an error only when one is called.
	badBodies map[*definition]bool
	// restored are the earlier types that get their names back.
	restored map[string]*definition
}

// addDependent lists d under each name that it is computed from.
func (s *Session) addDependent(d *definition) {
	key := d.name
	if d.kind == Method {
		key = d.receiver.name + "." + d.name
	}
	var names []string
	for name, m := range d.written.names {
		if _, ok := m.(*definition); ok {
			names = append(names, name)
		}
	}
	for _, member := range d.written.imported {
		names = append(names, memberName(member))
	}
	for _, name := range names {
		if s.dependents[name] == nil {
			s.dependents[name] = map[string]*definition{}
		}
		s.dependents[name][key] = d
	}
}

// isCurrent reports whether d is what its name means.
func (s *Session) isCurrent(d *definition) bool {
	if d.kind == Method {
		return d.receiver.methods[d.name] == d && s.isCurrent(d.receiver)
	}
	return s.names[d.name] == d
}

// affected returns the definitions that are computed from the names, directly or not.
func (c *Checked) affected(names []string) (affected []*definition) {
	seen := map[*definition]bool{}
	for queue := slices.Sorted(slices.Values(names)); len(queue) > 0; queue = queue[1:] {
		if c.unchanged[queue[0]] {
			continue
		}
		for d := range sortedValues(c.session.dependents[queue[0]]) {
			if seen[d] || !c.session.isCurrent(d) {
				continue
			}
			seen[d], affected = true, append(affected, d)
			if d.kind != Method {
				queue = append(queue, d.name)
			}
		}
	}
	return affected
}

// current is lookUp for older code, to which a variable of this cell is visible
// only once its declaration has run.
func (c *Checked) current(name string) meaning {
	if d := c.declared[name]; d != nil && d.kind == Variable {
		return c.inherited(name)
	}
	return c.lookUp(name)
}

// inherited returns what a name means if the cell does not declare it.
func (c *Checked) inherited(name string) meaning {
	if d := cmp.Or(c.restored[name], c.derivedByName[name]); d != nil {
		return d
	}
	return c.session.names[name]
}

// deriveNames derives all but methods, and returns the methods that are affected.
func (c *Checked) deriveNames() (methods []*definition) {
	changed := slices.AppendSeq(slices.Clone(c.redefined), maps.Keys(c.imports))
	for name, d := range c.declared {
		if d.kind != Variable {
			changed = append(changed, name)
		}
	}
	changed = slices.AppendSeq(changed, maps.Keys(c.restored))
	if !c.everything { // unfinished code may have no text to compare
		c.findCauses(changed)
	}
	for _, old := range c.affected(changed) {
		if old.kind == Method {
			methods = append(methods, old)
		} else if c.current(old.name) == old {
			c.derivedByName[old.name] = c.derive(old)
		}
	}
	for _, d := range c.derived {
		if target := c.derivedFrom[d].aliasOf; target != nil { // for a method that is declared through it
			d.aliasOf, _ = c.current(target.name).(*definition)
		}
	}
	return methods
}

// deriveMethods derives the affected methods of types that stay, and gives each new
// version of a type the methods of the last, except those that came with a
// declaration which the cell replaces.
func (c *Checked) deriveMethods(affected []*definition) {
	carry := func(method, receiver *definition) {
		if !slices.ContainsFunc(c.methods, func(own *definition) bool { return own.receiver == receiver && own.name == method.name }) {
			c.derive(method).receiver = receiver
		}
	}
	for _, method := range affected {
		if t := method.receiver; c.current(t.name) == t && (!c.redeclared[t] || method.source != t.source) {
			carry(method, t)
		}
	}
	for _, t := range slices.AppendSeq(slices.Clone(c.derived), sortedValues(c.declared)) {
		old, _ := c.session.names[t.name].(*definition)
		spec, isOwn := c.written[t].(*ast.TypeSpec)
		switch {
		case t.kind != Type || old == nil || isOwn && spec.Assign.IsValid():
		case t.broken != "":
			t.methods = old.methods // for when it is mended
		default:
			for method := range sortedValues(old.methods) {
				if !isOwn || method.source != old.source {
					carry(method, t)
				}
			}
		}
	}
	for t := range sortedValues(c.restored) {
		for method := range sortedValues(c.methodsOfRestored(t)) {
			carry(method, t)
		}
	}
	for _, d := range c.derived {
		for name, m := range d.written.names {
			if _, ok := m.(*definition); ok && c.current(name) != nil { // a forgotten name stays as it was
				d.written.names[name] = c.current(name)
			}
		}
	}
}

// derive returns a new definition with the text of an old one.
func (c *Checked) derive(old *definition) *definition {
	d := c.session.newDefinition(old.kind, old.name, old.source)
	d.written, d.outline, d.isGeneric = old.written, old.outline, old.isGeneric
	d.written.names = latestNames(old.written.names)
	d.original, d.change, d.broken = cmp.Or(old.original, old), c.changeOf(old.name), c.broken[old]
	c.derived, c.derivedFrom[d] = append(c.derived, d), old
	return d
}

// hasStubBody reports whether a function is in the prelude without its own body,
// which is then compiled at its first call.
func (c *Checked) hasStubBody(d *definition) bool {
	if d.isGeneric {
		return c.badBodies[cmp.Or(c.derivedFrom[d], d)]
	}
	return c.derivedFrom[d] != nil && d.outline != nil
}

// usesOfBroken returns an error for each use of a broken definition.
func (c *Checked) usesOfBroken() (errors []types.Error) {
	if len(c.placeholders) == 0 {
		return nil
	}
	for name, obj := range c.Info.Uses {
		if d := c.placeholders[obj]; d != nil {
			errors = append(errors, types.Error{Pos: name.Pos(), Msg: d.broken})
		}
	}
	slices.SortFunc(errors, func(a, b types.Error) int { return cmp.Compare(a.Pos, b.Pos) })
	return errors
}

// learn adds to the findings, and reports whether there was anything new.
func (c *Checked) learn(errors []types.Error) (learned bool) {
	for _, d := range slices.AppendSeq(slices.Clone(c.derived), maps.Values(c.declared)) {
		if d.kind != Constant || c.unchanged[d.name] || len(c.session.dependents[d.name]) == 0 {
			continue
		}
		if obj, ok := c.Package.Scope().Lookup(d.unique).(*types.Const); ok && c.keepsMeaning(d.name, obj) {
			c.unchanged[d.name], learned = true, true
		}
	}
	if learned || c.learnRestored(errors) { // the errors may come from deriving too much
		clear(c.broken)
		clear(c.badBodies)
		return true
	}
	if len(errors) == 0 {
		return false
	}
	for d, file := range c.prelude {
		old := cmp.Or(c.derivedFrom[d], d)
		i := slices.IndexFunc(errors, func(err types.Error) bool {
			return file.FileStart <= err.Pos && err.Pos <= file.FileEnd && !isContinuation(err)
		})
		switch {
		case i < 0:
		case d.isGeneric && !c.badBodies[old] && errors[i].Pos > file.Decls[0].(*ast.FuncDecl).Body.Lbrace:
			c.badBodies[old], learned = true, true
		case old != d:
			header := maps.Clone(d.written.mentions)
			maps.DeleteFunc(header, func(name string, _ mention) bool { return d.written.names[name] == nil || c.unchanged[name] })
			problem := c.Files.Diagnostic(errors[i].Pos, c.Plain(errors[i].Msg))
			c.broken[old], learned = explain(d.subject(), changes(header, c.current), problem, editAgain(d.source)), true
		}
	}
	return learned
}

// keepsMeaning reports whether a variable or a constant that the cell declares is,
// to older code, the one that has its name now.
func (c *Checked) keepsMeaning(name string, obj types.Object) bool {
	old, _ := c.session.names[name].(*definition)
	if value, ok := obj.(*types.Const); ok {
		return old != nil && value.Val().Kind() != constant.Unknown && old.version == c.constantVersion(value)
	}
	return old != nil && old.kind == Variable && !old.isPointedTo && old.slot == c.keys.Of(obj.Type())
}

// refuseOutdatedUses refuses a cell that uses what one of its own statements will
// change, as const n = len(table) changes with table. The cell would be compiled
// before that is derived.
func (c *Checked) refuseOutdatedUses() {
	causes := map[*definition]string{}
	for _, names := range c.definers {
		for _, name := range names {
			plain := syntax.Plain(name.Name)
			if len(c.session.dependents[plain]) == 0 || c.keepsMeaning(plain, c.Info.ObjectOf(name)) {
				continue
			}
			for _, d := range c.affected([]string{plain}) {
				causes[d] = plain
			}
		}
	}
	if len(causes) == 0 {
		return
	}
	for name, obj := range c.Info.Uses {
		d := c.definitions[obj]
		cause := causes[cmp.Or(c.derivedFrom[d], d)]
		if d != nil && c.restored[d.name] == d {
			last, _ := c.session.names[d.name].(*definition)
			cause = causes[last]
		}
		if source, _ := c.Files.Offset(name.Pos()); cause != "" && source == c.Cell.Source {
			c.problem(name.Pos(), fmt.Sprintf("%s is computed from %s, which this cell changes as it runs; use %[1]s in a later cell, or declare it again in this one", d.name, cause))
		}
	}
}

// deriveAfter derives what is computed from names that a running cell, or a reload, has changed.
func (s *Session) deriveAfter(changedBy *syntax.Source, names ...string) {
	source := &syntax.Source{Name: changedBy.Name}
	c := s.check(source, options{redefined: names})
	if s.isAssumed && len(c.Problems) == 0 {
		c.assume()
		return
	}
	if _, problems := c.link(); len(problems) > 0 { // the result is past a limit
		for _, d := range c.derived {
			c.broken[c.derivedFrom[d]] = explain(d.subject(), []string{changedBy.Name + " changed " + list(names)}, problems[0], editAgain(d.source))
		}
		s.check(source, c.options).link()
	}
}
