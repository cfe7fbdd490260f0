package registry_test

import (
	"testing"

	"github.com/gonabla/gonabla/internal/core/registry"
	"github.com/gonabla/gonabla/internal/core/scope"
)

type cell struct{}

func (cell) Position() scope.Position { return scope.Position{} }

func TestOnlyACellReplacesWhatACellAdded(t *testing.T) {
	var table registry.Table[int]
	if !table.Add("package", 1) || table.Add("package", 2) {
		t.Error("a name is not taken once")
	}
	defer scope.Restore(scope.Current())
	scope.Set(scope.State{Locator: cell{}})
	if table.Add("package", 3) || !table.Add("cell", 4) || !table.Add("cell", 5) {
		t.Error("a cell replaces the wrong names")
	}
	if table.Get("package") != 1 || table.Get("cell") != 5 || table.Get("absent") != 0 || len(table.Values()) != 2 {
		t.Error("the table holds", table.Values())
	}
}
