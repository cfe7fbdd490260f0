package session

// Errors blame what the user edited, and not the names that only changed with it.

import (
	"go/ast"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A change is the names that the user edited in a cell.
type change struct {
	cell  string
	names []string
}

// findCauses fills in c.causes, and the change of each declaration, from the names
// that the cell gives new meanings.
func (c *Checked) findCauses(changed []string) {
	c.causes = map[string][]string{}
	edited := map[string]bool{}
	for _, name := range changed {
		edited[name] = c.edits(name)
	}
	for _, name := range slices.Sorted(maps.Keys(edited)) {
		if !edited[name] {
			continue
		}
		for _, d := range c.affected([]string{name}) {
			if d.kind != Method && !edited[d.name] {
				c.causes[d.name] = append(c.causes[d.name], name)
			}
		}
	}
	for name, d := range c.declared {
		if d.kind != Variable {
			d.change = c.changeOf(name)
		}
	}
}

// edits reports whether the cell changes a name's own text, a function's body aside.
func (c *Checked) edits(name string) bool {
	node := c.written[c.declared[name]]
	if spec := c.undone[name]; spec != nil {
		node = spec
	}
	old, ok := c.session.names[name].(*definition)
	if node == nil || !ok {
		return c.restored[name] == nil
	}
	before, after := old.written.text, c.textOf(node).text
	if function, ok := node.(*ast.FuncDecl); ok && function.Body != nil && old.outline != nil {
		before, after = before[:old.outline.bodyAt], after[:min(int(function.Body.Lbrace-node.Pos()), len(after))]
	}
	return syntax.Fingerprint(before) != syntax.Fingerprint(after)
}

// changeOf returns why this cell gives a name a new meaning.
func (c *Checked) changeOf(name string) change {
	if causes := c.causes[name]; causes != nil {
		return change{c.Cell.Source.Name, causes}
	}
	return change{c.Cell.Source.Name, []string{name}}
}

// lastChange returns the edit that made d.
func (d *definition) lastChange() change {
	if d.change.names == nil {
		return change{d.source.Name, []string{d.name}}
	}
	return d.change
}

// changes describes the edits after which some of the mentions mean something else.
func changes(mentions map[string]mention, current lookup) (texts []string) {
	edited := map[string][]string{} // by cell
	for _, name := range slices.Sorted(maps.Keys(mentions)) {
		switch now := current(name).(type) {
		case nil:
			texts = append(texts, name+" is not defined")
		case *definition:
			if change := now.lastChange(); now.version != mentions[name].version {
				edited[change.cell] = append(edited[change.cell], change.names...)
			}
		default:
			texts = append(texts, "an import hides "+name)
		}
	}
	for _, cell := range slices.Sorted(maps.Keys(edited)) {
		texts = append(texts, cell+" changed "+list(edited[cell]))
	}
	return texts
}

// list writes names in order and once each, as in "a, b and c".
func list(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
