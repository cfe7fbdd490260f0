package interp

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"weak"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/board"
	"github.com/gonabla/gonabla/internal/display/control"
	"github.com/gonabla/gonabla/kernel/interp/internal/debugger"
	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// An Engine runs cells, and keeps what they define.
type Engine struct {
	// bindings.Mutex guards the session, which holds its types.
	session *session.Session

	debugger *debugger.Debugger
	// lastPanic is the panic that ended the last cell, or else the first in its tests. It is for %debug, which leaves it in place.
	lastPanic *Error

	// handlers are the tapes and other scopes that are open between cells.
	handlers []scope.Handler

	mutex   sync.Mutex
	running *execution
	// dropped is the text of the last dropped error that this cell was warned of.
	dropped string
	// tasks are those of the cells that have run. Each is kept alive by its goroutines.
	tasks []weak.Pointer[scope.Task]
}

// New returns an engine with nothing defined.
func New() *Engine {
	e := &Engine{session: session.New()}
	e.debugger = &debugger.Debugger{WithSession: e.withSession}
	control.SetRunner(panelRunner{e})
	return e
}

// A Result is the outcome of a cell.
type Result struct {
	// Value shows the cell's final expression. It maps MIME types, such as
	// "text/plain", to contents, and is nil if there is nothing to show.
	Value display.Bundle
	// Err is nil on success.
	Err *Error
}

// Execute runs one cell, and returns when it has ended. Cancelling ctx interrupts it.
// Errors call it by its number, as in "cell 3", or just "cell" if that is 0.
// Calls must not overlap.
func (e *Engine) Execute(ctx context.Context, number int, text string) Result {
	name := "cell"
	if number > 0 {
		name = fmt.Sprint("cell ", number)
	}
	return e.RunFile(ctx, name, text)
}

// RunFile is Execute for the text of a file, which errors call by name.
// Text that starts with "package main" is a program, and its main function is called.
func (e *Engine) RunFile(ctx context.Context, name, text string) Result {
	if err := Verify(); err != nil {
		return Result{Err: newError(refusedName, err.Error())}
	}
	processMemory.watch(e)
	defer processMemory.resetBaseline()
	defer board.Changed(board.Tensors)
	defer endCell()
	defer e.debugger.EndCell()
	if !strings.HasPrefix(strings.TrimSpace(text), "%debug") {
		e.lastPanic = nil
	}
	result := e.runSource(ctx, &syntax.Source{Name: name, Text: strings.TrimPrefix(text, "\ufeff")}, 0)
	e.notePanic(result.Err)
	return result
}

// endCell shows the figures that the cell left, whatever goes wrong in them.
func endCell() {
	defer func() {
		if cause := recover(); cause != nil {
			warn("a figure could not be shown: %v", cause)
		}
	}()
	display.EndCell()
}

func warn(format string, arguments ...any) {
	fmt.Fprintf(os.Stderr, "warning: "+format+"\n", arguments...)
}

func warnOfUnread(subject string, err error) {
	if err != nil {
		warn("%s is never checked: %v", subject, err)
	}
}

// warnOfDropped gets the results of a call, which a loop may make again and again.
func (e *Engine) warnOfDropped(results ...any) {
	err, ok := results[len(results)-1].(error)
	if !ok {
		return
	}
	text := err.Error()
	e.mutex.Lock()
	isNew := text != e.dropped
	e.dropped = text
	e.mutex.Unlock()
	if isNew {
		warn("an error is never checked: %s", text)
	}
}

// runGo compiles and runs a source as one unit. Its only magics are the inPlace ones.
func (e *Engine) runGo(ctx context.Context, source *syntax.Source) Result {
	if redirectOf(ctx) == nil { // loading may replace a package that the running cell is in
		if err := e.loadImports(ctx, source); err != nil {
			return Result{Err: err}
		}
	}
	run := e.newExecution()
	body, err := e.compile(source, run)
	if err != nil {
		return Result{Err: err}
	}
	e.noteTask(run.task)
	if err := run.run(ctx, body); err != nil {
		return Result{Err: err}
	}
	return Result{Value: run.value}
}
