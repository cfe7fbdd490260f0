package export

import (
	"cmp"
	"fmt"
	"go/ast"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// An edit replaces a stretch of a text.
type edit struct {
	start, end int
	text       string
}

// apply returns text[start:end] with the edits that lie in it. An edit inside a
// larger one is dropped.
func apply(text string, start, end int, edits []edit) string {
	edits = slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return e.start < start || e.end > end })
	slices.SortStableFunc(edits, func(a, b edit) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(min(a.end-a.start, 1), min(b.end-b.start, 1)), cmp.Compare(b.end, a.end))
	})
	var edited strings.Builder
	for _, e := range edits {
		if e.start >= start {
			edited.WriteString(text[start:e.start] + e.text)
			start = e.end
		}
	}
	return edited.String() + text[start:end]
}

// source returns a node's text, with markers.
func (c *cell) source(node ast.Node) string {
	return apply(c.text, c.offset(node.Pos()), c.offset(node.End()), c.names)
}

// rename gives one name another marker than that of its entity.
func (c *cell) rename(name *ast.Ident, marker string) {
	start := c.offset(name.Pos())
	c.names = slices.Insert(c.names, 0, edit{start, syntax.WordEnd(c.text, start), marker})
}

// withComments widens a stretch to the comments above it and after it.
func (c *cell) withComments(start, end int) (int, int) {
	if strings.TrimSpace(c.text[strings.LastIndexByte(c.text[:start], '\n')+1:start]) == "" {
		start = syntax.CommentStart(c.text, start)
	}
	if lineEnd := syntax.LineEnd(c.text, end); strings.HasPrefix(strings.TrimSpace(c.text[end:lineEnd]), "//") {
		end = lineEnd
	}
	return start, end
}

// text returns a declaration with its comments.
func (d *declaration) text() string {
	c, keyword := d.cell, ""
	if _, ok := d.node.(*ast.TypeSpec); ok {
		keyword = "type "
	}
	start, end := c.offset(d.node.Pos()), c.offset(d.node.End())
	above, after := c.withComments(start, end)
	return c.text[above:start] + keyword + apply(c.text, start, after, c.names)
}

// write returns the program, unformatted and perhaps with unused variables.
func (p *program) write() string {
	for _, d := range p.cells[0].declarations {
		e := p.entityOf(d.cell, d.cell.Info.Defs[d.defines[0]])
		e.helper = strings.Replace(d.text(), "// "+e.wanted+" ", "// "+e.marker+" ", 1) // it may get another name
	}
	ending := p.closeRuns()
	var forwarders, declarations, variables, bodies []string
	for _, slot := range slices.Sorted(maps.Keys(p.versions)) {
		forwarders = append(forwarders, p.switchBetween(p.versions[slot]))
	}
	for _, c := range p.cells[1:] {
		if body := p.body(c); body != "" {
			bodies = append(bodies, fmt.Sprintf("// Cell %d.\n%s", c.number, body))
		}
		for _, d := range c.declarations {
			if !d.isRepeat {
				declarations = append(declarations, d.text())
			}
		}
	}
	for _, e := range p.entities {
		if e.isGlobal {
			obj := e.cell.Info.Defs[e.first]
			variables = append(variables, e.marker+" "+p.spell(e.cell, obj, obj.Type()))
		}
	}
	text := group("var", variables) + strings.Join(slices.Concat(declarations, forwarders), "\n\n") +
		"\n\nfunc main() {\n" + strings.Join(bodies, "\n\n") + ending + "\n}\n"
	text, used := p.withHelpers(text)
	p.settle(used)
	return "package main\n\n" + p.imports(used) + p.withNames(text)
}

func group(keyword string, specs []string) string {
	switch len(specs) {
	case 0:
		return ""
	case 1:
		return keyword + " " + specs[0] + "\n\n"
	}
	return keyword + " (\n" + strings.Join(specs, "\n") + "\n)\n\n"
}

// withHelpers adds the helpers that text needs, and returns all the entities in it.
func (p *program) withHelpers(text string) (all string, used []*entity) {
	if p.usesProject {
		wait := p.byKey[helperPrefix+"waitForDevices"]
		wait.helper = strings.Replace(wait.helper, "{}", "{ "+p.packageNamed("tensor")+".Sync() }", 1)
	}
	seen := map[*entity]bool{}
	for queue := p.marked(text); len(queue) > 0; queue = queue[1:] {
		if e := queue[0]; !seen[e] {
			seen[e], used = true, append(used, e)
			if e.helper != "" {
				text, queue = text+"\n"+e.helper+"\n", append(queue, p.marked(e.helper)...)
			}
		}
	}
	return text, used
}

// packageNamed returns the marker of the package that a name imports, or "" if none is
// compiled in.
func (p *program) packageNamed(name string) string {
	importPath, _ := bindings.ByName(name)
	if pkg, err := bindings.Import(importPath); err == nil {
		return p.qualifier(pkg)
	}
	return ""
}

func (p *program) imports(used []*entity) string {
	standard, others := []string{}, slices.Clone(p.blankImports)
	for _, e := range used {
		if e.pkg == nil {
			continue
		}
		spec := strconv.Quote(e.pkg.Path())
		if e.name != e.pkg.Name() {
			spec = e.name + " " + spec
		}
		if strings.Contains(path.Dir(e.pkg.Path()), ".") {
			others = append(others, spec)
		} else {
			standard = append(standard, spec)
		}
	}
	if len(standard) > 0 && len(others) > 0 {
		standard = append(standard, "")
	}
	return group("import", append(standard, others...))
}
