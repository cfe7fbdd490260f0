package scope

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryPackageButTheProgramsIsLibrary(t *testing.T) {
	root := filepath.Join("..", "..", "..")
	err := filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || dir == root {
			return err
		}
		if name := entry.Name(); name == "testdata" || name == "node_modules" || name == "internal" || strings.HasPrefix(name, ".") {
			return filepath.SkipDir
		}
		if p, err := build.ImportDir(dir, 0); err == nil && len(p.GoFiles) > 0 {
			path := filepath.ToSlash(dir[len(root)+1:])
			if got := inLibrary(modulePrefix + path + ".(*T).F"); got == p.IsCommand() {
				t.Errorf("inLibrary is %v for %s; update publicPackages", got, path)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if !inLibrary(modulePrefix+"internal/core/eager.Apply") || inLibrary("example.com/app/internal/model.Train") {
		t.Error("only this module's internal packages are library")
	}
}
