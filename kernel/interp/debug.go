package interp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/debugger"
	"github.com/gonabla/gonabla/kernel/interp/internal/session"
)

// Debug answers a request of the Debug Adapter Protocol, as Jupyter extends it. Events go to
// emit, then or later, from any goroutine. It may be called while a cell runs, but calls must not overlap.
func (e *Engine) Debug(request []byte, emit func(event map[string]any)) (response map[string]any) {
	return e.debugger.Handle(request, emit)
}

func (e *Engine) withSession(f func(*session.Session)) { withTypes(func() { f(e.session) }) }

// notePanic keeps the calls of a panic for %debug. The error itself may be kept for ever, so it gives up their variables.
func (e *Engine) notePanic(err *Error) {
	if err != nil && err.Name == panicName && len(err.trace) > 0 {
		e.lastPanic = new(*err)
		err.trace = slices.Clone(err.trace)
		for i := range err.trace {
			err.trace[i].Locals = nil
		}
	}
}

// postMortem is %debug.
func postMortem(e *Engine, _ context.Context, argument string, _ int) (result Result) {
	if argument == "on" || argument == "off" {
		e.withSession(func(s *session.Session) { s.SetDebugging(argument == "on") })
		return Result{}
	}
	if e.lastPanic == nil {
		return magicResult(errors.New("the last cell did not panic"))
	}
	trace := e.lastPanic.trace
	first, last := 0, min(len(trace), maxFrames)
	if argument != "" {
		frame, expression, _ := strings.Cut(argument, " ")
		n, err := strconv.Atoi(frame)
		if err != nil || n < 0 || n >= len(trace) {
			return magicResult(fmt.Errorf("the frames are numbered from 0 to %d, as in: %%debug 0 x.Shape()", len(trace)-1))
		}
		if first, last = n, n+1; expression != "" {
			err = debugger.Evaluate(e.withSession, expression, trace[n].Locals, func(values []any) { result.Value = render(values) })
			if err != nil {
				return magicResult(err)
			}
			return result
		}
	}
	fmt.Println(e.lastPanic)
	for i, at := range trace[first:last] {
		lines, err := debugger.Describe(e.withSession, at.Locals)
		if err != nil {
			return magicResult(err)
		}
		fmt.Printf("\n%d  %s, line %d, in %s\n   | %s\n", first+i, at.Source.Name, at.Line, cmp.Or(at.Function, "its top level"), strings.TrimSpace(at.Source.Line(at.Line)))
		for _, line := range lines {
			fmt.Println("  ", line)
		}
	}
	fmt.Printf("\n%%debug FRAME EXPRESSION evaluates in a frame.\n")
	e.withSession(func(s *session.Session) {
		if !s.IsDebugging() {
			fmt.Printf("Only arguments are kept. For every variable, run %%debug on and then the cell again.\n")
		}
	})
	return Result{}
}
