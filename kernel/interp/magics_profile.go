package interp

import (
	"context"
	"fmt"

	"github.com/gonabla/gonabla/internal/core/profile"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// profileCell reports also on a cell that fails or is interrupted, since one that
// takes too long is the usual subject.
func profileCell(e *Engine, ctx context.Context, cell *syntax.Source, depth int) Result {
	argument, rest := splitCellMagic(cell)
	trace := expandHome(syntax.PathArgument(argument))
	taken, err := profile.Start(trace != "")
	if err != nil {
		return magicResult(err)
	}
	result := e.runSource(ctx, rest, depth)
	taken.Stop()
	if result.Err != nil && len(result.Err.problems) > 0 {
		return result // it did not compile
	}
	display.Show("", taken.Report())
	if trace == "" {
		return result
	}
	if err := vfs.Replace(trace, taken.WriteTrace); err != nil {
		warn("the trace was not written: %v", err)
	} else {
		fmt.Fprintf(display.Stdout(), "wrote %s, which ui.perfetto.dev opens\n", trace)
	}
	return result
}
