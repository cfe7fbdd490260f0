package session

import (
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"path"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
)

// readImports binds the names that the cell's import declarations introduce.
func (c *Checked) readImports() {
	for _, spec := range c.Cell.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		pkg, err := importPackage(importPath)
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

func importPackage(importPath string) (*types.Package, error) {
	if !bindings.Public(importPath) {
		return nil, fmt.Errorf("use of internal package %s not allowed", importPath)
	}
	pkg, err := bindings.Import(importPath)
	if !errors.Is(err, bindings.ErrNotCompiledIn) {
		return pkg, err
	}
	if reason := bindings.WhyUnbound(importPath); reason != "" {
		return nil, fmt.Errorf("package %q is left out of gonabla, since %s; to build one that has it, run: gonabla build --with %[1]s", importPath, reason)
	}
	if known, ok := bindings.ByName(importPath); ok {
		return nil, fmt.Errorf("there is no package %q; did you mean %q?", importPath, known)
	}
	if first, _, _ := strings.Cut(importPath, "/"); importPath == "C" || !strings.Contains(first, ".") {
		return nil, fmt.Errorf("package %q is not among the standard packages that cells can import; for one of your own, run: gonabla build --with %s", importPath, importPath)
	}
	return nil, fmt.Errorf("package %q is not compiled into this gonabla; to build one that has it, run: gonabla build --with %s", importPath, importPath)
}
