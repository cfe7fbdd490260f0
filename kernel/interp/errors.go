package interp

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/gonabla/gonabla/internal/base/texts"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// The names of errors.
const (
	compileErrorName = "CompileError"
	panicName        = "Panic"
	interruptedName  = "Interrupted"
	exitName         = "Exit"
	refusedName      = "Unsupported"
	testFailedName   = "TestFailed"
	magicErrorName   = "MagicError"
)

// An Error is why a cell failed.
type Error struct {
	// Name is the sort of error, such as "CompileError" or "Panic".
	Name    string
	Message string
	// ExitCode is the status with which a program would have ended. It may be 0
	// after os.Exit.
	ExitCode    int
	Interrupted bool

	problems []syntax.Diagnostic
	trace    []machine.Location
}

func newError(name, message string) *Error {
	return &Error{Name: name, Message: message, ExitCode: 1, Interrupted: name == interruptedName}
}

func compileError(problems []syntax.Diagnostic) *Error {
	message, _, _ := strings.Cut(problems[0].Message, "\n")
	if len(problems) > 1 {
		message += fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	err := newError(compileErrorName, message)
	err.problems = problems
	return err
}

func failureError(failure *machine.Failure) *Error {
	err := &Error{Name: panicName, Message: failure.Message, ExitCode: 2, trace: failure.Trace}
	switch failure.Kind {
	case machine.Exited:
		err.Name, err.ExitCode = exitName, failure.ExitCode
	case machine.Refused:
		err.Name = refusedName
	case machine.MagicFailed:
		err.Name, err.ExitCode = magicErrorName, 1
	case machine.Goexit:
		err.Message = "runtime.Goexit ended the cell"
	}
	return err
}

// Error returns the name and the message, without the traceback.
func (e *Error) Error() string { return e.Name + ": " + e.Message }

// A report is an error's lines of text.
type report struct {
	lines  []string
	colour bool
}

const (
	red   = "1;31"
	bold  = "1"
	faint = "2"
)

func (r *report) paint(code, text string) string {
	if !r.colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (r *report) add(text string) { r.lines = append(r.lines, strings.Split(text, "\n")...) }

// The most that a report shows.
const (
	maxProblems  = 50
	maxFrames    = 20
	maxLineRunes = 160
)

// Traceback returns the whole report, a line each.
func (e *Error) Traceback(colour bool) []string {
	r := &report{colour: colour}
	if e.problems == nil {
		r.add(r.paint(red, e.Name+":") + " " + e.Message)
		r.addTrace(e.trace)
	}
	for _, problem := range e.problems[:min(len(e.problems), maxProblems)] {
		r.addProblem(problem)
	}
	if more := len(e.problems) - maxProblems; more > 0 {
		r.add(fmt.Sprintf("and %d more errors", more))
	}
	return r.lines
}

func (r *report) addProblem(problem syntax.Diagnostic) {
	if problem.Source == nil {
		r.add(r.paint(red, "error:") + " " + problem.Message)
		return
	}
	number, column := problem.Source.Position(problem.Offset)
	r.add(r.paint(red, fmt.Sprintf("%s, line %d:", problem.Source.Name, number)) + " " + problem.Message)

	line := problem.Source.Line(number)
	column = min(column, len(line))
	before, after := []rune(expandTabs(line[:column])), line[column:]
	if cut := len(before) - maxLineRunes/2; cut > 0 {
		before = append([]rune("…"), before[cut:]...)
	}
	r.addSourceLine(number, string(before)+after)
	word := syntax.WordEnd(after, 0)
	caret := strings.Repeat("^", min(max(utf8.RuneCountInString(after[:word]), 1), maxLineRunes/2))
	r.add(r.paint(faint, "      |") + " " + strings.Repeat(" ", uniseg.StringWidth(string(before))) + r.paint(red, caret))
}

func expandTabs(text string) string { return strings.ReplaceAll(text, "\t", "    ") }

func (r *report) addSourceLine(number int, text string) {
	r.add(r.paint(faint, fmt.Sprintf("%5d |", number)) + " " + texts.Shorten(expandTabs(text), maxLineRunes+1))
}

// addTrace lists calls, innermost first. Recursion is counted, not repeated.
func (r *report) addTrace(trace []machine.Location) {
	for shown := 0; len(trace) > 0; shown++ {
		if shown == maxFrames && len(trace) > 2 {
			omitted := 0
			for ; len(trace) > 1; trace = trace[1:] {
				omitted += trace[0].Calls
			}
			r.add(fmt.Sprintf("  … %d more calls", omitted))
		}
		frame := trace[0]
		trace = trace[1:]

		where := fmt.Sprintf("  at %s, line %d", frame.Source.Name, frame.Line)
		if frame.Function != "" {
			where += ", in " + r.paint(bold, frame.Function)
		}
		if frame.Calls > 1 {
			where += fmt.Sprintf(" (%d calls)", frame.Calls)
		}
		r.add(where)
		r.addSourceLine(frame.Line, strings.TrimSpace(frame.Source.Line(frame.Line)))
	}
}
