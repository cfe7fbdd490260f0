// Package version says which gonabla is running.
package version

import "runtime/debug"

// Module is the path of gonabla's module.
const Module = "github.com/gonabla/gonabla"

// Devel is the version of a build that the go command gave none.
const Devel = "devel"

// String returns the version of the module, also where it is a dependency.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return Devel
	}
	return Of(info)
}

// Of returns the version of the module in any program.
func Of(info *debug.BuildInfo) string {
	for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if module.Path == Module && module.Replace == nil && module.Version != "" && module.Version != "(devel)" {
			return module.Version
		}
	}
	return Devel
}

// Platforms lists the systems and processors that gonabla is released for.
var Platforms = []string{
	"linux/amd64", "linux/arm64",
	"darwin/amd64", "darwin/arm64",
	"windows/amd64", "windows/arm64",
}
