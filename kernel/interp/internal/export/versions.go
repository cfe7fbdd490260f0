package export

import (
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/library"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// loadImports checks the packages that a cell imports from source. Nothing of them is run.
func (p *program) loadImports(c *cell) {
	for _, imported := range syntax.ImportPaths(c.text) {
		plan, err := p.session.Library.Import(p.ctx, []string{imported.Path})
		p.apply(c, imported.Offset, plan, err)
	}
}

func (p *program) apply(c *cell, offset int, plan *library.Plan, err error) {
	change := new(library.Change)
	if err == nil && plan != nil {
		change, err = plan.Apply(p.ctx)
	}
	switch {
	case err != nil && !c.mayFail:
		c.refuseAt(offset, "%v", err)
	case err != nil:
	case change.Replaced != nil:
		c.refuseAt(offset, "this changes the version of %s, and a program has only one; put a %%get for it before the first import", change.Replaced[0].Types.Path())
	default:
		for _, pkg := range change.Loaded {
			pkg.Unready = nil
		}
	}
}

// versionsComment says how to build the program with the notebook's versions of its packages.
func (p *program) versionsComment() (comment string) {
	versions, hasOwn := p.session.Library.Versions()
	if hasOwn {
		comment = "// Build this program in the module that the notebook is in.\n"
	}
	if len(versions) > 0 {
		comment += "// For the versions that the notebook uses, run in this program's module:\n//\n//\tgo get " + strings.Join(versions, " ") + "\n"
	}
	if comment != "" {
		comment += "\n"
	}
	return comment
}
