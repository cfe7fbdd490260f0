package interp

import (
	"fmt"
	"html"
	"reflect"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// compile returns the function that runs a cell's statements. If it succeeds,
// the cell's declarations are in force; if not, nothing has changed.
func (e *Engine) compile(source *syntax.Source, run *execution) (body func(), err *Error) {
	bindings.Mutex.Lock()
	defer bindings.Mutex.Unlock()
	problems := session.Guard(func() (problems []syntax.Diagnostic) {
		checked := e.session.Check(source)
		body, problems = checked.Link(map[string]any{
			session.ShowName:  func(values ...any) { run.show(checked, values) },
			session.MagicName: func(i int) { run.magic(checked.Magics[i]) },
			session.DefinedName: func(statement int) {
				bindings.Mutex.Lock()
				defer bindings.Mutex.Unlock()
				checked.Defined(statement)
			},
			session.UnreadName:  warnOfUnread,
			session.DroppedName: e.warnOfDropped,
		})
		return problems
	})
	if len(problems) > 0 {
		return nil, compileError(problems)
	}
	return body, nil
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
