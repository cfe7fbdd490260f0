// Package jinja renders chat templates, which are written in Jinja, as transformers does: in a
// sandbox, with trim_blocks, lstrip_blocks and Python's meaning for each value.
//
// It has the part of the language that such templates use. Anything else is an error, since a prompt
// that differs by a space is not the one that the model was trained on. A template comes from a
// stranger, so it can reach nothing but its variables, and its time and memory are bounded.
package jinja

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
)

const (
	maxSource    = 1 << 20
	maxTagTokens = 5000
	// maxDepth limits the nesting of blocks, of calls and of values.
	maxDepth = 100
	// maxWork is the bytes that a rendering may make or scan in all. A step counts as stepCost.
	maxWork  = 1 << 30
	stepCost = 16
	maxRange = 100_000
)

// A Template is ready to render, for many goroutines at once.
type Template struct{ body statement }

// Parse reads a template.
func Parse(source string) (t *Template, err error) {
	p := &parser{}
	defer catch(&err, &p.line)
	if len(source) > maxSource {
		fail(status.ResourceExhausted, "the template has over %d bytes", maxSource)
	}
	p.scan(source)
	body, _ := p.block()
	return &Template{body}, nil
}

// Render returns the text for some variables. It sees each of them as encoding/json writes it.
func (t *Template) Render(variables map[string]any) (text string, err error) {
	m := &machine{out: &strings.Builder{}}
	defer catch(&err, &m.line)
	top := &frame{machine: m}
	for name, variable := range variables {
		data, err := json.Marshal(variable)
		if err != nil {
			return "", status.Errorf(status.InvalidArgument, "", "the variable %s: %w", name, err)
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		top.set(name, fromJSON(decoder))
	}
	t.body(top)
	return m.out.String(), nil
}

func fail(code status.Code, format string, args ...any) {
	panic(status.Errorf(code, "", format, args...))
}

// invalid reports what Jinja refuses too, and unsupported what it may accept.
func invalid(format string, args ...any) { fail(status.InvalidArgument, format, args...) }

func unsupported(format string, args ...any) {
	fail(status.Unimplemented, "%s is not implemented", fmt.Sprintf(format, args...))
}

func catch(err *error, line *int) {
	switch e := recover().(type) {
	case nil:
	case *status.Error:
		*err = status.Errorf(e.Code, "", "line %d of the template: %s", max(*line, 1), e.Message)
	default:
		panic(e)
	}
}

// A machine is the state of one rendering.
type machine struct {
	out               *strings.Builder
	line, work, depth int
}

// spend counts work before it is done.
func (m *machine) spend(bytes int) {
	if m.work += min(bytes, maxWork); m.work >= maxWork {
		fail(status.ResourceExhausted, "the template takes too much time or memory")
	}
}

// spendEach counts n times some work.
func (m *machine) spendEach(n, bytes int) { m.spend(min(max(n, 0), maxWork) * min(bytes, maxWork)) }

// nest goes a level deeper, until unnest.
func (m *machine) nest() {
	scope.ExitIfCancelled()
	m.spend(stepCost)
	if m.depth++; m.depth > maxDepth {
		fail(status.ResourceExhausted, "calls or values are nested over %d deep", maxDepth)
	}
}

func (m *machine) unnest() { m.depth-- }

func (m *machine) write(text string) {
	m.spendEach(len(text), 4) // a growing buffer is copied
	m.out.WriteString(text)
}

// capture returns what f writes.
func (m *machine) capture(f func()) string {
	outer := m.out
	m.out = &strings.Builder{}
	defer func() { m.out = outer }()
	f()
	return m.out.String()
}

// A frame holds the variables of the template, of a call, or of one turn of a loop.
type frame struct {
	*machine
	parent    *frame
	variables map[string]any
}

func (f *frame) child() *frame {
	f.spend(16 * stepCost)
	return &frame{machine: f.machine, parent: f}
}

func (f *frame) set(name string, v any) {
	if f.variables == nil {
		f.variables = map[string]any{}
	}
	f.variables[name] = v
}

func (f *frame) get(name string) any {
	f.spend(stepCost)
	for ; f != nil; f = f.parent {
		if v, ok := f.variables[name]; ok {
			return v
		}
	}
	if global := globals[name]; global != nil {
		return global
	}
	return undefined{name}
}
