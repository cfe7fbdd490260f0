package interp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/internal/display/control"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// A magic is a line of a cell that is not Go, such as %who.
//
// To add one, write its function and give it a row in magics. %help, completion and the
// check of its argument follow from the row. Export refuses a notebook that uses it,
// until translateMagics in package export has a case for it.
type magic struct {
	// arguments is for the usage line: "" if it takes none, and in brackets if they are optional.
	name, arguments, summary string

	// Exactly one of these functions is set.

	// inPlace is the usual one. It runs among the cell's statements, prints to
	// display.Stdout(), and ends the cell by returning an error.
	inPlace func(run *execution, argument string) error
	// between changes what names mean, so the text before it is compiled and run
	// first, and the text after it is compiled afterwards.
	between func(e *Engine, ctx context.Context, argument string, depth int) Result
	// after runs once the rest of its cell has, wherever it stands.
	after func(e *Engine, ctx context.Context, cell *syntax.Source, argument string) Result
	// whole is for a %% magic. It gets the cell that it opens; see splitCellMagic.
	whole func(e *Engine, ctx context.Context, cell *syntax.Source, depth int) Result
}

func magics() []magic {
	return []magic{
		{name: "%help", summary: "lists the magics", inPlace: help},
		{name: "%who", summary: "lists what cells have defined", inPlace: who},
		{name: "%type", arguments: "EXPRESSION", summary: "prints a type, and runs nothing", inPlace: printType},
		{name: "%doc", arguments: "NAME", summary: "prints a declaration and its documentation", inPlace: printDoc},
		{name: "%time", arguments: "STATEMENT", summary: "times one run", inPlace: startTime},
		{name: "%%time", summary: "times the rest of the cell", whole: timeCell},
		{name: "%%profile", arguments: "[FILE]", summary: "shows time and memory by op and by line, and writes a trace to FILE", whole: profileCell},
		{name: "%timeit", arguments: "STATEMENT", summary: "times many runs", between: timeMany},
		{name: "%reset", arguments: "[NAME...]", summary: "forgets the names, or everything", between: reset},
		{name: "%get", arguments: "PATH@VERSION", summary: "fetches a module, and keeps imports to that version", between: get},
		{name: "%reload", summary: "takes the edits to your imported packages", between: reload},
		{name: "%test", arguments: "[FLAGS] [PACKAGE]", summary: "runs the Test functions of cells, or of a package", after: runTests},
		{name: "%bench", arguments: "[FLAGS] [PACKAGE]", summary: "runs the Benchmark functions", after: runBenchmarks},
		{name: "%debug", arguments: "[FRAME [EXPRESSION]]", summary: "shows the calls of the last panic; after %debug on, with all their variables", between: postMortem},
		{name: "%dashboard", arguments: "[ADDRESS]", summary: "opens the live dashboard; %dashboard off closes it", inPlace: dashboard},
		{name: "%env", arguments: "[NAME[=VALUE]]", summary: "lists, prints or sets environment variables", inPlace: environment},
		{name: "%cd", arguments: "[FOLDER]", summary: "changes the working folder, by default to your home", inPlace: changeFolder},
		{name: "%load", arguments: "FILE", summary: "runs a file as a cell, without calling its main", between: load},
		{name: "%%writefile", arguments: "[-a] FILE", summary: "writes or appends the rest of the cell to a file", whole: writeFile},
		{name: "%%", arguments: "[FLAGS]", summary: "starts the statements of a cell that was written for GoNB", inPlace: setFlags},
		{name: "!", arguments: "COMMAND", summary: "runs a shell command", inPlace: shell},
	}
}

func (m magic) usage() string {
	return strings.TrimSpace(strings.Replace(m.name+" "+m.arguments, "! ", "!", 1))
}

func findMagic(name string) (magic, bool) {
	all := magics()
	if i := slices.IndexFunc(all, func(m magic) bool { return m.name == name }); i >= 0 {
		return all[i], true
	}
	return magic{}, false
}

// misuse returns what is wrong with the use of a magic, or "".
func misuse(name, argument string, isFirst bool) string {
	m, ok := findMagic(name)
	switch {
	case !ok:
		return fmt.Sprintf("there is no magic %s; %%help lists them", name)
	case m.whole != nil && !isFirst:
		return name + " must be the first line of its cell"
	case argument != "" && m.arguments == "":
		return m.name + " takes no argument"
	case argument == "" && m.arguments != "" && !strings.HasSuffix(m.arguments, "]") && name != "%time",
		argument == "-a" && name == "%%writefile":
		return "usage: " + m.usage()
	}
	return ""
}

// runSource runs a source with its magics. depth counts the %load magics that led here.
func (e *Engine) runSource(ctx context.Context, source *syntax.Source, depth int) Result {
	text := source.Text
	if name, ok := askedAbout(text); ok {
		e.answer(name)
		return Result{}
	}
	if len(text) > syntax.MaxBytes || !strings.ContainsAny(text, "%!") {
		return e.runGo(ctx, source)
	}
	only := func(keep func(syntax.Item) bool, items ...syntax.Item) *syntax.Source {
		return source.Part(syntax.Blank(text, items, keep))
	}
	misused := func(item syntax.Item, message string) Result {
		return Result{Err: compileError([]syntax.Diagnostic{{Source: source, Offset: item.Start, Message: message}})}
	}

	items := syntax.Split(text).Items
	var breaks []syntax.Item
	for i, item := range items {
		if item.Kind != syntax.Magic {
			continue
		}
		name, argument := syntax.ParseMagic(text[item.Start:item.End])
		if message := misuse(name, argument, i == 0); message != "" {
			return misused(item, message)
		}
		m, _ := findMagic(name)
		if redirectOf(ctx) != nil && (m.between != nil || m.after != nil) {
			return misused(item, name+" cannot run beside another cell; run it in the notebook")
		}
		if m.whole != nil {
			return m.whole(e, ctx, source, depth)
		}
		if m.after != nil {
			if result := e.runSource(ctx, only(func(syntax.Item) bool { return false }, item), depth); result.Err != nil {
				return result
			}
			return m.after(e, ctx, source, argument)
		}
		if m.between != nil {
			breaks = append(breaks, item)
		}
	}
	if len(breaks) == 0 {
		return e.runGo(ctx, source)
	}

	var result Result
	start := 0
	for _, next := range append(breaks, syntax.Item{Start: len(text)}) {
		inPart := func(item syntax.Item) bool { return start <= item.Start && item.Start < next.Start }
		if slices.ContainsFunc(items, inPart) {
			if result = e.runGo(ctx, only(inPart, items...)); result.Err != nil {
				break
			}
		}
		if next.Kind == syntax.Magic {
			name, argument := syntax.ParseMagic(text[next.Start:next.End])
			m, _ := findMagic(name)
			if result = m.between(e, ctx, argument, depth); result.Err != nil {
				break
			}
		}
		start = next.End
	}
	return result
}

// splitCellMagic returns the argument of the magic that opens a cell, and the cell
// with that line blank.
func splitCellMagic(cell *syntax.Source) (argument string, rest *syntax.Source) {
	first := syntax.Split(cell.Text).Items[:1]
	_, argument = syntax.ParseMagic(cell.Text[first[0].Start:first[0].End])
	return argument, cell.Part(syntax.Blank(cell.Text, first, func(syntax.Item) bool { return false }))
}

// magic runs a magic that stands among the cell's statements.
func (run *execution) magic(m session.Magic) {
	if m.Name == session.EndOfTime {
		printElapsed(run.started)
		return
	}
	found, _ := findMagic(m.Name)
	if err := found.inPlace(run, m.Argument); err != nil {
		machine.FailMagic(err)
	}
}

func magicResult(err error) Result {
	if err != nil {
		return Result{Err: newError(magicErrorName, err.Error())}
	}
	return Result{}
}

func help(*execution, string) error {
	fmt.Fprintln(display.Stdout(), "Cells are Go. Imports, declarations and statements mix freely, packages import")
	fmt.Fprintln(display.Stdout(), "themselves, and a final expression is shown. Between statements you can write:")
	fmt.Fprintln(display.Stdout())
	for _, m := range magics() {
		fmt.Fprintf(display.Stdout(), "  %-23s %s\n", m.usage(), m.summary)
	}
	return nil
}

func reset(e *Engine, _ context.Context, argument string, _ int) Result {
	defer alloc.Reclaim() // else the allocator would keep forgotten tensors until it needs room
	bindings.Mutex.Lock()
	defer bindings.Mutex.Unlock()
	names, defined := strings.Fields(argument), e.session.Names()
	for _, name := range names { // so that a typo forgets nothing
		if !slices.Contains(defined, name) {
			return magicResult(errors.New(name + " is not defined"))
		}
	}
	if argument == "" {
		names = defined
	}
	e.session.Forget(names...)
	if argument == "" {
		for _, handler := range slices.Backward(e.handlers) {
			handler.Close()
		}
		for _, panel := range control.Panels() {
			panel.Close()
		}
		e.session, e.handlers = e.session.Successor(), nil
	}
	return Result{}
}

// maxLoadDepth stops a file that loads itself.
const maxLoadDepth = 20

func load(e *Engine, ctx context.Context, argument string, depth int) Result {
	if depth == maxLoadDepth {
		return magicResult(fmt.Errorf("files load each other more than %d deep", maxLoadDepth))
	}
	path := expandHome(syntax.PathArgument(argument))
	var contents []byte
	if result := e.transfer(ctx, func() (err error) {
		contents, err = vfs.ReadFile(path)
		return err
	}); result.Err != nil {
		return result
	}
	text := strings.TrimPrefix(string(contents), "\ufeff")
	text = syntax.Blank(text, syntax.Split(text).Items, func(item syntax.Item) bool { return item.Kind != syntax.PackageClause })
	return e.runSource(ctx, &syntax.Source{Name: path, Text: text, IsLoaded: true}, depth+1)
}
