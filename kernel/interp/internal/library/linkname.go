package library

import (
	"cmp"
	"go/ast"
	"go/types"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
)

// substitute finds an override for each function that is used and has no body in Go, since
// that is in assembly or is another package's. It returns what stands in the way, or "".
func substitute(pkg *source.Package) (obstacle string) {
	linked := map[string]string{}
	missing := map[types.Object]string{} // with the reason
	for _, file := range pkg.Files {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if words := strings.Fields(comment.Text); len(words) == 3 && words[0] == "//go:linkname" {
					linked[words[1]] = words[2]
				}
			}
		}
	}
	for name, target := range linked {
		if v, ok := pkg.Types.Scope().Lookup(name).(*types.Var); ok && !strings.HasPrefix(target, pkg.Types.Path()+".") {
			missing[v] = "it reaches " + target + " by go:linkname"
		}
	}
	pkg.Substitutes = map[*types.Func]string{}
	for _, file := range pkg.Files {
		for _, declaration := range file.Decls {
			declared, ok := declaration.(*ast.FuncDecl)
			if !ok || declared.Body != nil {
				continue
			}
			function, target := pkg.Info.Defs[declared.Name].(*types.Func), linked[declared.Name.Name]
			switch name := cmp.Or(target, function.FullName()); {
			case machine.HasSubstitute(name):
				pkg.Substitutes[function] = name
			case target != "":
				missing[function] = "it reaches " + target + " by go:linkname"
			default:
				missing[function] = "its function " + function.Name() + " is in assembly, with no twin in Go"
			}
			if missing[function] != "" && function.Exported() {
				return missing[function]
			}
		}
	}
	if len(missing) > 0 {
		for _, used := range pkg.Info.Uses {
			obstacle = max(obstacle, missing[used]) // the same one each time
		}
	}
	return obstacle
}
