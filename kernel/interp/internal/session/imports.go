package session

import (
	"go/token"
	"path"
	"strconv"
)

// readImports binds the names that the cell's import declarations introduce.
func (c *Checked) readImports() {
	for _, spec := range c.Cell.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		pkg, err := c.session.Library.Package(importPath)
		if err != nil {
			c.problem(spec.Path.Pos(), err.Error())
			c.missingImports = append(c.missingImports, path.Base(importPath))
			continue
		}
		name := pkg.Name()
		if spec.Name != nil {
			name = spec.Name.Name
		}
		switch name {
		case "_":
		case ".":
			for _, member := range pkg.Scope().Names() {
				if token.IsExported(member) {
					c.imports[member] = pkg.Scope().Lookup(member)
				}
			}
		default:
			c.imports[name] = pkg
		}
	}
}
