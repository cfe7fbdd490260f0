package export

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/session"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// translateMagics turns the magics that have an effect into calls of helpers,
// before the cell is checked. Each line keeps its number.
func (p *program) translateMagics(c *cell, misuse func(name, argument string, isFirst bool) string) {
	if len(c.text) > syntax.MaxBytes {
		return // the check refuses it
	}
	var edits []edit
	onlyResets := true
	for i, item := range syntax.Split(c.text).Items {
		name, argument := "", ""
		if item.Kind == syntax.Magic {
			name, argument = syntax.ParseMagic(c.text[item.Start:item.End])
			if message := misuse(name, argument, i == 0); message != "" {
				c.refuseAt(item.Start, "%s", message)
			}
		}
		onlyResets = onlyResets && name == "%reset"
		replace := func(format string, arguments ...any) {
			edits = append(edits, edit{item.Start, item.End, fmt.Sprintf(format, arguments...)})
		}
		switch name {
		case "!":
			replace("%sshell(%q)", helperPrefix, argument)
		case "%cd":
			replace("%schangeFolder(%q)", helperPrefix, cmp.Or(syntax.PathArgument(argument), "~"))
		case "%env":
			if variable, value, sets := syntax.EnvArgument(argument); sets {
				replace("%ssetEnv(%q, %q)", helperPrefix, variable, value)
			} else if variable != "" {
				replace("%sprintEnv(%q)", helperPrefix, variable)
			}
		case "%timeit":
			replace("%stimeMany(func() { %s })", helperPrefix, p.asStatement(argument))
		case "%%time":
			c.isTimed = true
			replace("")
		case "%%profile":
			replace("")
		case "%%writefile":
			path, appends, contents := syntax.WriteFileArguments(c.text)
			helper := "writeFile"
			if strings.Contains(path, "://") {
				helper = "writeURI" // other programs need only the standard library
			}
			c.text = c.text[:item.Start] + fmt.Sprintf("%s%s(%q, %t, %q)", helperPrefix, helper, path, appends, contents)
			return
		case "%get":
			plan, err := p.session.Library.Get(p.ctx, argument)
			p.apply(c, item.Start, plan, err)
		case "%%":
			replace("%ssetFlags(%q)", helperPrefix, argument)
		case "%load":
			c.refuseAt(item.Start, "a program cannot %%load a file; put its text in the cell")
		case "%reset":
			if !onlyResets {
				c.refuseAt(item.Start, "%%reset can be exported only from the start of a cell")
			}
			p.reset(c, item.Start, strings.Fields(argument))
			replace("")
		case "", "%time", "%help", "%who", "%type", "%doc", "%dashboard", "%reload", "%debug", "%test", "%bench": // replaceMagics deals with these
		default:
			c.refuseAt(item.Start, "a program has no %s; remove it", name)
		}
	}
	c.text = apply(c.text, 0, len(c.text), edits)
}

// asStatement returns one line of Go as a statement that can be followed by more.
func (p *program) asStatement(line string) string {
	x, err := parser.ParseExpr(line)
	if err != nil {
		if strings.Contains(line, "//") {
			return line + "\n"
		}
		return line
	}
	line = line[:x.End()-1]
	if call, ok := ast.Unparen(x).(*ast.CallExpr); ok {
		// The names that the cell itself defines are not known yet, so only the
		// callee is checked. Conversions and most built-ins cannot stand alone.
		callee := types.ExprString(call.Fun)
		isType := len(p.session.Check(&syntax.Source{Text: "var _ " + callee}).Problems) == 0
		if !isType && !slices.Contains(strings.Fields("append cap complex imag len make max min new real"), callee) {
			return line
		}
		if !isType && slices.Contains(p.session.Names(), callee) {
			return line
		}
	}
	return "_ = " + line
}

func (p *program) reset(c *cell, offset int, names []string) {
	defined := p.session.Names()
	for _, name := range names {
		if !slices.Contains(defined, name) {
			c.refuseAt(offset, "%s is not defined", name)
		}
	}
	if len(names) == 0 {
		p.escaped, p.exposed = nil, nil // no later cell can change what they mean
		names = slices.DeleteFunc(defined, func(name string) bool { return strings.HasPrefix(name, helperPrefix) })
	}
	p.session.Forget(names...)
}

// replaceMagics deals with those that are left. %time keeps its statement where
// it is, and the magics that only describe the session become comments.
func (b *body) replaceMagics() {
	for _, m := range b.Magics {
		switch m.Name {
		case "%time":
			b.edits = append(b.edits, edit{m.Offset, m.Offset + len(m.Name), b.helper("startTimer") + "()\n"})
		case session.EndOfTime:
			b.edits = append(b.edits, edit{m.Offset, m.Offset, "\n" + b.helper("stopTimer") + "()"})
		default:
			b.edits = append(b.edits, edit{m.Offset, m.Offset, "// "})
		}
	}
}
