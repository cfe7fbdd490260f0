package randomprogram

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
)

type importer struct{}

func (importer) Import(path string) (*types.Package, error) { return bindings.Import(path) }

func TestProgramsAreValidAndRepeatable(t *testing.T) {
	for seed := range uint64(20) {
		source := Program(seed)
		if source != Program(seed) || source == Program(seed+1) {
			t.Errorf("seed %d does not settle its program", seed)
		}
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, "main.go", source, 0)
		if err == nil {
			_, err = (&types.Config{Importer: importer{}}).Check("main", fset, []*ast.File{file}, nil)
		}
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}
