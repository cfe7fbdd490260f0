package bindings

import (
	"encoding/json"
	"fmt"
	"go/build"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/comments"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
)

// Doc returns the doc comment of an imported function, type, method, field,
// constant, variable or package name, or "". For the standard library, and the
// libraries that we depend on, it needs their source on this machine.
func Doc(obj types.Object) string {
	if name, ok := obj.(*types.PkgName); ok {
		return docsOf(name.Imported())[""]
	}
	switch {
	case obj == nil || obj.Pkg() == nil:
		return ""
	case obj.Parent() == obj.Pkg().Scope():
		return docsOf(obj.Pkg())[obj.Name()]
	}
	return docsOf(obj.Pkg())[owner(obj)+"."+obj.Name()]
}

// owner returns the name of the type that declares a method or field.
func owner(member types.Object) string {
	switch generic := member.(type) {
	case *types.Func:
		member = generic.Origin()
	case *types.Var:
		member = generic.Origin()
	}
	scope := member.Pkg().Scope()
	for _, name := range scope.Names() {
		obj, ok := scope.Lookup(name).(*types.TypeName)
		if !ok || obj.IsAlias() && !catalog.IsGeneric(member) { // see aliasStandIns
			continue
		}
		found, index, _ := types.LookupFieldOrMethod(obj.Type(), true, member.Pkg(), member.Name())
		if found == member && len(index) == 1 && !inherits(obj.Type(), member) {
			return name
		}
	}
	return ""
}

// inherits reports whether typ is an interface that has a method only by embedding.
func inherits(typ types.Type, member types.Object) bool {
	iface, ok := typ.Underlying().(*types.Interface)
	if !ok {
		return false
	}
	for method := range iface.ExplicitMethods() {
		if method == member {
			return false
		}
	}
	return true
}

// recent holds the comments of the last package asked for. Help is asked for
// many names of one package in a row, and keeping more would only fill the heap.
var recent struct {
	pkg  *types.Package
	docs map[string]string
}

func docsOf(pkg *types.Package) map[string]string {
	if recent.pkg != pkg {
		recent.pkg, recent.docs = pkg, readDocs(pkg)
	}
	return recent.docs
}

// readDocs returns nil if the comments cannot be had: help does without them.
func readDocs(pkg *types.Package) (docs map[string]string) {
	path := pkg.Path()
	bound := catalog.Packages[path]
	switch {
	case source.IsInterpreted(pkg):
		var names []string
		for _, file := range source.Of(pkg).Files {
			names = append(names, source.Fset.File(file.FileStart).Name())
		}
		docs, _ = comments.Read(names)
		return docs
	case bound != nil && bound.Docs != "":
		_ = json.Unmarshal([]byte(bound.Docs), &docs)
		return docs
	case bound != nil && bound.Source != "":
		return readSource(installation().GOMODCACHE, bound.Source)
	case catalog.Standard(path):
		return readSource(standardRoot(), "src/"+path)
	}
	return nil
}

func readSource(root, folder string) map[string]string {
	if root == "" {
		return nil
	}
	pkg, err := build.ImportDir(filepath.Join(root, folder), 0)
	if err != nil {
		return nil
	}
	for i, name := range pkg.GoFiles {
		pkg.GoFiles[i] = filepath.Join(pkg.Dir, name)
	}
	docs, _ := comments.Read(pkg.GoFiles)
	return docs
}

// standardRoot prefers the source of the Go that built this program, which the go
// command keeps among the modules if it is not the installed one.
func standardRoot() string {
	toolchain := fmt.Sprintf("toolchain@v0.0.1-%s.%s-%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	root := filepath.Join(installation().GOMODCACHE, "golang.org", toolchain)
	if _, err := os.Stat(root); err != nil {
		return installation().GOROOT
	}
	return root
}

// installation asks the go command, if there is one, where source is kept.
var installation = sync.OnceValue(func() (folders struct{ GOROOT, GOMODCACHE string }) {
	command := exec.Command("go", "env", "-json", "GOROOT", "GOMODCACHE")
	command.Env = append(os.Environ(), "GOTOOLCHAIN=local") // never download one for the sake of help
	if output, err := command.Output(); err == nil {
		_ = json.Unmarshal(output, &folders)
	}
	return folders
})
