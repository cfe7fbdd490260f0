package interp

import (
	"fmt"
	"html"
	"reflect"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/literal"
	"github.com/gonabla/gonabla/kernel/interp/internal/lower"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// compile returns the function that runs a cell's statements. If it succeeds,
// the cell's declarations are in force; if not, nothing has changed.
func (e *Engine) compile(source *syntax.Source, run *execution) (body func(), err *Error) {
	bindings.Mutex.Lock()
	defer bindings.Mutex.Unlock()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case typemap.Unsupported:
			err = newError(compileErrorName, cause.Reason)
		default:
			err = newError(compileErrorName, fmt.Sprint("gonabla cannot compile this cell, which is a fault of its own: ", cause))
		}
	}()

	checked := e.session.Check(source)
	program, problems := e.lower(checked, map[string]any{
		session.ShowName:  func(values ...any) { run.show(checked, values) },
		session.MagicName: func(i int) { run.magic(checked.Magics[i]) },
		session.DefinedName: func(statement int) {
			bindings.Mutex.Lock()
			defer bindings.Mutex.Unlock()
			checked.Defined(statement, e.linker)
		},
	})
	if len(problems) > 0 {
		return nil, compileError(problems)
	}
	body = program.Commit()
	for _, stale := range checked.Commit(e.linker) {
		e.refresh(stale)
	}
	return body, nil
}

func (e *Engine) lower(checked *session.Checked, intrinsics map[string]any) (*lower.Program, []syntax.Diagnostic) {
	if len(checked.Problems) > 0 {
		return nil, checked.Problems
	}
	intrinsics[session.UnreadName], intrinsics[session.DroppedName] = warnOfUnread, e.warnOfDropped
	intrinsics[session.LiteralName] = literal.Build
	program, refusal := e.linker.Lower(checked.Build(intrinsics))
	if refusal != nil {
		return nil, []syntax.Diagnostic{checked.Files.Diagnostic(refusal.Position, checked.Plain(refusal.Reason))}
	}
	return program, nil
}

// refresh compiles an older function again, so that it sees a redefinition.
func (e *Engine) refresh(stale session.Stale) {
	program, problems := e.lower(e.session.Recheck(stale), map[string]any{})
	if len(problems) == 0 {
		program.Commit()
	} else if stale.Matters {
		warn("%s keeps the old definitions, because it does not compile with the new: %s", stale.Name, problems[0].Message)
	}
}

// show renders the values of a cell's final expression.
func (run *execution) show(checked *session.Checked, values []any) {
	if run.capture != nil {
		run.capture(values[0])
		return
	}
	failed := checked.EndsWithError && values[len(values)-1] != nil
	if checked.EndsWithError && !failed {
		values = values[:len(values)-1]
	}
	if checked.Cell.Quiet || len(values) == 0 {
		return
	}
	run.value = render(values)
	if text := run.value[display.Text]; failed && len(run.value) == 1 && len(text) <= longestRedText {
		// As plain text, a save that failed would look like one that worked.
		run.value[display.HTML] = `<pre style="color:#e5484d;white-space:pre-wrap">` + html.EscapeString(text) + "</pre>"
	}
}

// longestRedText keeps a huge error to the text form, which front ends cut.
const longestRedText = 1 << 16

// render returns the forms of one value or several, or nil if there is nothing to show.
func render(values []any) display.Bundle {
	for i, value := range values {
		values[i] = machine.Displayable(value)
		if reflect.ValueOf(value).Kind() == reflect.Func && reflect.TypeOf(value).NumMethod() == 0 {
			values[i] = fmt.Sprintf("%T", value) // its address says nothing
		}
	}
	if len(values) == 1 {
		if bundle := display.Render(values[0]); len(bundle) > 0 {
			return bundle
		}
		return nil
	}
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = display.Render(value)[display.Text]
	}
	separator := " "
	if strings.Contains(strings.Join(texts, ""), "\n") {
		separator = "\n"
	}
	return display.Bundle{display.Text: strings.Join(texts, separator)}
}
