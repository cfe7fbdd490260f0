package session

// After var v any = unit(1), a later cell may give unit a String method. The type then gets a
// new descriptor (see typemap.Ref), and so must []unit or box[unit] if an interface may hold one.

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
)

const refreshName = "_refresh"

// noteBoxed remembers the types that a function puts in interfaces, if a later cell could change them.
func (c *Checked) noteBoxed(fn *ssa.Function) {
	if c.wrapper != nil && c.wrapper.name == refreshName {
		return
	}
	for _, block := range fn.Blocks {
		for _, instruction := range block.Instrs {
			if boxing, ok := instruction.(*ssa.MakeInterface); ok && mentionsCellType(boxing.X.Type()) && c.localTypeIn(boxing.X.Type()) == "" {
				r := renderer{c.definitions, map[string]meaning{}}
				c.session.boxed[c.keys.Of(boxing.X.Type())] = fragment{text: r.typ(boxing.X.Type()), names: r.names}
			}
		}
	}
}

// refreshInterfaces shows new methods to the values that are already in interfaces.
func (s *Session) refreshInterfaces(isChanged func(boxed fragment) bool) {
	for t := range sortedValues(s.boxed) {
		if isChanged(t) {
			_, _ = s.compileLiteral(refreshName, "func() any { return (*"+t.text+")(nil) }", t.names) // which makes the new descriptor
		}
	}
	var pointers []string
	variables := map[string]meaning{}
	for _, m := range s.names {
		if d, ok := m.(*definition); ok && d.kind == Variable && d.storage.Address() != nil {
			name := fmt.Sprint("x", len(variables))
			variables[name], pointers = d, append(pointers, "&"+name)
		}
	}
	if code, err := s.compileLiteral(refreshName, "func(f func(...any)) { f("+strings.Join(pointers, ", ")+") }", variables); err == nil {
		code.RefreshInterfaces()
	}
}

// compileLiteral returns the code of a made-up function literal, whose free names have the given meanings.
func (s *Session) compileLiteral(name, literal string, names map[string]meaning) (*machine.Code, error) {
	wrapper, code := s.newDefinition(Function, name, nil), new(machine.Code)
	wrapper.declaration = fragment{text: "func _() { _ = " + literal + " }", names: names}
	if problems := s.compileWrapper(options{wrapper: wrapper, recompiled: code}); problems != nil {
		return nil, errors.New(problems[0].Message)
	}
	return code, nil
}
