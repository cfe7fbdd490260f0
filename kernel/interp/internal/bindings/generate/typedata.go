package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
)

// typeData encodes the types of pkg, and returns a digest to note in its table.
//
// The encoding includes the private parts of the standard library, which change
// with Go's releases although no cell can tell. So that every release
// generates the same files, oldData is kept if oldTable shows that it was made
// for the same API.
func typeData(pkg *types.Package, oldData, oldTable []byte) (data []byte, digest string, err error) {
	// An empty file set leaves positions, and so paths, out of the data.
	var fresh bytes.Buffer
	if err := gcexportdata.Write(&fresh, token.NewFileSet(), pkg); err != nil {
		return nil, "", fmt.Errorf("%s: %w", pkg.Path(), err)
	}
	mentioned, err := decode(pkg.Path(), fresh.Bytes())
	if err != nil {
		return nil, "", err
	}
	api := describe(pkg.Path(), mentioned)
	sum := func(data []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(append([]byte(api), data...))) }
	if bytes.Contains(oldTable, []byte(sum(oldData))) {
		return oldData, sum(oldData), nil
	}
	return fresh.Bytes(), sum(fresh.Bytes()), nil
}

// decode returns the packages that the type data of root mentions, with root.
func decode(root string, data []byte) (map[string]*types.Package, error) {
	mentioned := map[string]*types.Package{}
	_, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), mentioned, root)
	return mentioned, err
}

// needs returns the value of catalog.Package.Needs for the type data of root.
func needs(root string, data []byte, bringsSource func(path string) bool) ([]string, error) {
	mentioned, err := decode(root, data)
	maps.DeleteFunc(mentioned, func(path string, pkg *types.Package) bool {
		if path != root && bringsSource != nil && bringsSource(path) {
			return false
		}
		mayDiffer := slices.Contains(platformPackages, path) || catalog.Standard(path) && !catalog.Standard(root)
		return path == root || pkg.Scope().Len() == 0 || !catalog.Public(path) || !mayDiffer
	})
	return slices.Sorted(maps.Keys(mentioned)), err
}

// describe spells out the packages that the data of root mentions. The API of the
// standard library is settled by the release, which has a folder of its own.
func describe(root string, mentioned map[string]*types.Package) string {
	var text strings.Builder
	for _, path := range slices.Sorted(maps.Keys(mentioned)) {
		scope := mentioned[path].Scope()
		for _, name := range scope.Names() {
			if !catalog.Standard(path) {
				describeObject(&text, scope.Lookup(name))
			} else if path == root && token.IsExported(name) {
				fmt.Fprintln(&text, name)
			}
		}
	}
	return text.String()
}

func describeObject(text *strings.Builder, obj types.Object) {
	fmt.Fprintln(text, obj.Pkg().Name(), obj)
	switch obj := obj.(type) {
	case *types.Const:
		fmt.Fprintln(text, obj.Val().ExactString())
	case *types.TypeName:
		if named, ok := obj.Type().(*types.Named); ok {
			for method := range named.Methods() {
				fmt.Fprintln(text, method)
			}
		}
	}
}
