package interp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// This file has the code that runs beside the cells: that of subshells, and the functions of viz.Interact.

type redirectKey struct{}

// ExecuteBeside is Execute for a Jupyter subshell, and may overlap other calls. The cell has the
// same variables as any other, and is to them as a goroutine is. What it shows, or prints with
// fmt, goes to area. It is not under the tapes that other cells left open, and leaves none open itself.
func (e *Engine) ExecuteBeside(ctx context.Context, number int, text string, area display.Area) Result {
	if err := Verify(); err != nil {
		return Result{Err: newError(refusedName, err.Error())}
	}
	name := "subshell cell"
	if number > 0 {
		name = fmt.Sprint(name, " ", number)
	}
	processMemory.watch(e)
	defer board.Changed(board.Tensors)
	redirect := display.NewRedirect(area)
	scope.Push(redirect)
	defer redirect.Close()
	defer endCell()
	return e.runSource(context.WithValue(ctx, redirectKey{}, redirect), &syntax.Source{Name: name, Text: text}, 0)
}

// redirectOf returns the redirect of a subshell's cell, and nil for any other.
func redirectOf(ctx context.Context) *display.Redirect {
	redirect, _ := ctx.Value(redirectKey{}).(*display.Redirect)
	return redirect
}

// runBeside is run for a subshell's cell, which leaves alone all that the engine keeps of the running cell.
func (run *execution) runBeside(ctx context.Context, body func(), redirect *display.Redirect) *Error {
	machine.Supervise(run.engine.failInBackground)
	go run.start(body, []scope.Handler{redirect})
	var err *Error
	select {
	case <-run.done:
		if run.failure != nil {
			err = failureError(run.failure)
		}
	case <-ctx.Done():
		if err = newError(interruptedName, "the cell was interrupted"); !run.cancel() {
			return err
		}
	}
	for _, handler := range slices.Backward(run.handlers) {
		if handler != redirect {
			handler.Close()
		}
	}
	return err
}

// A panelRunner is the control.Runner of cells. A failure in it does not end the running cell.
type panelRunner struct{ engine *Engine }

func (r panelRunner) Run(body func(), failed func(report string)) {
	r.engine.noteTask(scope.Current().Task)
	machine.Run(body, func(failure *machine.Failure) {
		failed(strings.Join(failureError(failure).Traceback(false), "\n"))
	})
}

func (panelRunner) Render(value any) display.Bundle { return render([]any{value}) }
