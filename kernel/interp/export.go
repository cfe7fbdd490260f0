package interp

import (
	"context"
	"slices"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/export"
)

// A Cell is a code cell of a notebook, for [Export]: its Text, and MayFail if it is
// tagged raises-exception.
type Cell = export.Cell

// Export returns cells as one Go program that prints what they print, or says
// which cell prevents that and why. It runs none of them, but fetches what they import.
func Export(ctx context.Context, cells []Cell) (string, error) {
	cells = slices.Clone(cells)
	for i, cell := range cells {
		if name, ok := askedAbout(cell.Text); ok {
			cells[i].Text = "// " + name + "?"
		}
	}
	bindings.Mutex.Lock()
	defer bindings.Mutex.Unlock()
	return export.Program(ctx, cells, misuse)
}
