package interp

import (
	"cmp"
	"fmt"
	"go/token"
	"os"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp/internal/assist"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
)

// A Completion is the ways to finish a word.
type Completion struct {
	// Start and End are the bytes of the text that a match replaces.
	Start, End int
	Matches    []Match
}

// A Match is one way to finish a word: its Text, and what a menu shows beside it.
type Match = assist.Match

// Complete returns the ways to finish the word at a byte offset. It may be called
// while a cell runs.
func (e *Engine) Complete(text string, offset int) Completion {
	offset = min(max(offset, 0), len(text))
	completion := Completion{Start: offset, End: offset}
	_ = e.assist(text, func(a assist.Assistant) { completion.Start, completion.Matches = a.Complete(text, offset) })
	return completion
}

// Inspect describes the name or the call at a byte offset, by MIME type as
// in a Result, or returns nil. It may be called while a cell runs.
func (e *Engine) Inspect(text string, offset int) (bundle display.Bundle) {
	_ = e.assist(text, func(a assist.Assistant) { bundle = a.Inspect(text, min(max(offset, 0), len(text))) })
	return bundle
}

// askedAbout returns the name in a cell that is just "name?" or "?name".
func askedAbout(text string) (name string, ok bool) {
	text = strings.TrimSpace(text)
	if name = strings.Trim(text, "?"); name == text {
		return "", false
	}
	return name, !slices.ContainsFunc(strings.Split(name, "."), func(part string) bool { return !token.IsIdentifier(part) })
}

// answer shows what is known of a name.
func (e *Engine) answer(name string) {
	if bundle := e.Inspect(name, len(name)); bundle != nil {
		display.Show("", bundle)
	} else {
		fmt.Fprintln(os.Stderr, "nothing is known about", name)
	}
}

// assist asks a question about text. The checker was not made for broken code,
// and if it panics, that must cost the user only the answer.
func (e *Engine) assist(text string, ask func(assist.Assistant)) (err error) {
	if len(text) > assist.MaxBytes {
		return fmt.Errorf("the text is larger than the limit of %d KiB", assist.MaxBytes>>10)
	}
	bindings.Mutex.Lock()
	defer bindings.Mutex.Unlock()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("gonabla cannot examine this, which is a fault of its own: %v", cause)
		}
	}()
	a := assist.Assistant{Session: e.session}
	for _, m := range magics() {
		a.Magics = append(a.Magics, assist.Magic{Name: m.name, Usage: m.usage(), Summary: m.summary})
	}
	ask(a)
	return nil
}

func who(run *execution, _ string) error {
	table := ""
	if err := run.engine.assist("", func(a assist.Assistant) { table = a.Who() }); err != nil {
		return err
	}
	fmt.Fprint(display.Stdout(), cmp.Or(table, "nothing is defined\n"))
	return nil
}

func printType(run *execution, expression string) error {
	var text string
	var problem error
	err := run.engine.assist(expression, func(a assist.Assistant) { text, problem = a.TypeOf(expression) })
	if err = cmp.Or(err, problem); err == nil {
		fmt.Fprintln(display.Stdout(), text)
	}
	return err
}

func printDoc(run *execution, name string) error {
	text := ""
	if err := run.engine.assist(name, func(a assist.Assistant) { text = a.Doc(name) }); err != nil {
		return err
	}
	if text == "" {
		return fmt.Errorf("nothing is called %s", name)
	}
	fmt.Fprintln(display.Stdout(), text)
	return nil
}
