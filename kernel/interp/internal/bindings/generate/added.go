package main

// A package that "gonabla build" adds is compiled, but its generics can only be instantiated from
// source. So one that has any brings all of its source, for cells to type-check. What its generics
// use of private or internal names is reached by go:linkname, so there is one copy of each variable.

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
)

func bindAdded(dir, folder, name string, patterns []string) error {
	pkgs, err := load(dir, nil, patterns...)
	if err != nil {
		return err
	}
	if len(pkgs) == 0 {
		return fmt.Errorf("%s: no package that a cell could import", strings.Join(patterns, " "))
	}
	pkgs, err = withNeeded(dir, nil, pkgs, func(pkg *packages.Package) []string {
		paths := mentionedByAPI(pkg.Types)
		if bringsSource(pkg) {
			paths = slices.AppendSeq(paths, maps.Keys(pkg.Imports))
		}
		return paths
	})
	if err != nil {
		return err
	}
	sources, err := loadSources(dir, pkgs)
	if err != nil {
		return err
	}
	used := usedByGenerics(sources)

	out := newFolder(folder, name, bindingsPath)
	for _, pkg := range pkgs {
		opts := options{docs: pkg.Module != nil && catalog.Public(pkg.PkgPath), bringsSource: func(path string) bool { return sources[path] != nil }}
		declared := pkg.Types
		if parsed := sources[pkg.PkgPath]; parsed != nil {
			if opts.files, err = encodeFiles(parsed); err != nil {
				return err
			}
			declared = parsed.Types // it has the private names
		}
		if opts.files != nil || !catalog.Public(pkg.PkgPath) {
			opts.linked = linkedSymbols(declared, used)
		}
		if err := out.add(pkg, opts); err != nil {
			return err
		}
	}
	return out.write()
}

func bringsSource(pkg *packages.Package) bool {
	scope := pkg.Types.Scope()
	return pkg.Module != nil && slices.ContainsFunc(scope.Names(), func(name string) bool { return catalog.IsGeneric(scope.Lookup(name)) })
}

// loadSources returns, by path, the syntax of those packages that bring it.
func loadSources(dir string, pkgs []*packages.Package) (map[string]*packages.Package, error) {
	var paths []string
	for _, pkg := range pkgs {
		if bringsSource(pkg) {
			paths = append(paths, pkg.PkgPath)
		}
	}
	sources := map[string]*packages.Package{}
	if paths == nil {
		return sources, nil
	}
	parsed, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.LoadSyntax}, paths...)
	for _, pkg := range parsed {
		sources[pkg.PkgPath] = pkg
	}
	return sources, err
}

// encodeFiles returns the value of catalog.Package.Files.
func encodeFiles(pkg *packages.Package) ([]byte, error) {
	type file struct{ Name, Text string }
	var files []file
	for _, name := range pkg.CompiledGoFiles {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{pkg.PkgPath + "/" + filepath.Base(name), string(text)})
	}
	return json.Marshal(files)
}

// usedByGenerics returns the functions and variables that generic bodies name, as PATH.NAME.
func usedByGenerics(sources map[string]*packages.Package) map[string]bool {
	used := map[string]bool{}
	for _, pkg := range sources {
		for _, file := range pkg.Syntax {
			for _, declaration := range file.Decls {
				function, ok := declaration.(*ast.FuncDecl)
				if !ok {
					continue
				}
				if s := pkg.TypesInfo.Defs[function.Name].(*types.Func).Signature(); s.TypeParams().Len()+s.RecvTypeParams().Len() == 0 {
					continue
				}
				for node := range ast.Preorder(function) {
					name, _ := node.(*ast.Ident)
					if obj := pkg.TypesInfo.Uses[name]; obj != nil && obj.Pkg() != nil && obj.Parent() == obj.Pkg().Scope() {
						used[obj.Pkg().Path()+"."+obj.Name()] = true
					}
				}
			}
		}
	}
	// One that is itself another's by go:linkname has no symbol.
	for _, pkg := range sources {
		for _, file := range pkg.Syntax {
			for _, group := range file.Comments {
				for _, comment := range group.List {
					if words := strings.Fields(comment.Text); len(words) == 3 && words[0] == "//go:linkname" {
						delete(used, pkg.PkgPath+"."+words[1])
					}
				}
			}
		}
	}
	return used
}

// A linkedSymbol is a function, a method or a variable that a table reaches by go:linkname.
type linkedSymbol struct {
	// Name is its name among catalog.Package.Symbols, and Target the linker's.
	Name, Target string
	IsVariable   bool
}

// linkedSymbols returns a package's methods, and what is used of its other names that an import cannot reach.
func linkedSymbols(pkg *types.Package, used map[string]bool) (symbols []linkedSymbol) {
	last := strings.LastIndexByte(pkg.Path(), '/') + 1
	prefix := pkg.Path()[:last] + strings.ReplaceAll(pkg.Path()[last:], ".", "%2e") + "."
	for _, name := range pkg.Scope().Names() {
		obj := pkg.Scope().Lookup(name)
		if !catalog.HasSymbol(obj) {
			continue
		}
		if _, isType := obj.(*types.TypeName); !isType {
			if _, isVariable := obj.(*types.Var); used[pkg.Path()+"."+name] && (!obj.Exported() || !catalog.Public(pkg.Path())) {
				symbols = append(symbols, linkedSymbol{name, prefix + name, isVariable})
			}
		} else if named, ok := obj.Type().(*types.Named); ok && named.Obj() == obj {
			for method := range named.Methods() {
				receiver := name
				if _, isPointer := types.Unalias(method.Signature().Recv().Type()).(*types.Pointer); isPointer {
					receiver = "(*" + name + ")"
				}
				if method.Name() != "_" && !catalog.IsGeneric(method) {
					symbols = append(symbols, linkedSymbol{Name: name + "." + method.Name(), Target: prefix + receiver + "." + method.Name()})
				}
			}
		}
	}
	return symbols
}
