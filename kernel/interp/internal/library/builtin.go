package library

import (
	"runtime/debug"
	"slices"
	"sync"

	"golang.org/x/mod/module"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	"github.com/gonabla/gonabla/kernel/interp/internal/modules"
)

// builtInModules are the other modules of which cells can import some compiled package.
// One that was built from a folder has no version.
var builtInModules = sync.OnceValue(func() (builtIn []module.Version) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return nil
	}
	paths := bindings.Paths()
	for _, m := range info.Deps {
		if m.Path == catalog.Module || !slices.ContainsFunc(paths, func(path string) bool { return modules.Contains(m.Path, path) }) {
			continue
		}
		if builtIn = append(builtIn, module.Version{Path: m.Path, Version: m.Version}); m.Replace != nil {
			builtIn[len(builtIn)-1].Version = ""
		}
	}
	return builtIn
})

// builtInModule returns the one that would hold a package, or the zero Version.
func builtInModule(importPath string) (holder module.Version) {
	for _, m := range builtInModules() {
		if modules.Contains(m.Path, importPath) && len(m.Path) > len(holder.Path) {
			holder = m
		}
	}
	return holder
}

// usesBuiltIn reports whether a package is taken from the binary, given the module that
// the workspace has for it. Our own always are, since their tensors must be the cells'.
func usesBuiltIn(importPath string, provider module.Version) bool {
	if !bindings.Has(importPath) {
		return false
	}
	if provider.Path == "" {
		return true
	}
	builtIn := builtInModule(importPath)
	return builtIn.Version == "" || builtIn == provider
}

func providerOf(p *modules.Package) module.Version {
	switch m := p.Module; {
	case m == nil:
		return module.Version{}
	case m.Replace != nil:
		return module.Version{Path: m.Path}
	default:
		return module.Version{Path: m.Path, Version: m.Version}
	}
}
