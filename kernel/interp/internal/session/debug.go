package session

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/lower"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
)

// everyRoutine is a name under which users lists them all.
const everyRoutine = "*"

// SetDebugging gives all functions the debugger's probes, or takes them away. One that
// cannot be compiled again stays as it is.
func (s *Session) SetDebugging(on bool) {
	if s.linker.IsDebugging() == on {
		return
	}
	s.linker.SetDebugging(on)
	for r := range maps.Clone(s.users.byName[everyRoutine][""]) {
		if code := r.code.Value(); code != nil && !r.isStale && r.err == nil {
			_ = s.recompile(r, code)
		}
	}
}

// IsDebugging reports whether functions have probes.
func (s *Session) IsDebugging() bool { return s.linker.IsDebugging() }

// describeType implements lower.Cell.Describe. Its result is a fragment, or nil for a type that only a function can name.
func (c *Checked) describeType(t types.Type) any {
	if c.localTypeIn(t) != "" {
		return nil
	}
	r := renderer{c.definitions, map[string]meaning{}}
	return fragment{text: r.typ(t), names: r.names}
}

// describeParameters returns the value of machine.Code.Parameters.
func (r *routine) describeParameters() func() []machine.Local {
	return func() (locals []machine.Local) {
		for i, text := range r.parameters {
			if rest, isVariadic := strings.CutPrefix(text, "..."); isVariadic {
				text = "[]" + rest
			}
			if locals = append(locals, machine.Local{Name: r.outline.parameters[i]}); r.obstacle == "" {
				locals[i].Declared = fragment{text: text, names: r.typeNames}
			}
		}
		return locals
	}
}

// Evaluator compiles an expression in which some locals hide the session's names. The function
// that it returns gives the expression's values. Nothing is added to the session.
func (s *Session) Evaluator(expression string, locals []machine.Local) (func() []any, error) {
	parsed, err := parser.ParseExpr(expression)
	if err != nil {
		return nil, errors.New("that is not an expression: " + err.Error())
	}
	names := map[string]meaning{}
	for node := range ast.Preorder(parsed) {
		if name, ok := node.(*ast.Ident); ok {
			if m := s.names[name.Name]; m != nil {
				names[name.Name] = m
			} else if path, ok := bindings.ByName(name.Name); ok && types.Universe.Lookup(name.Name) == nil {
				if pkg, err := bindings.Import(path); err == nil {
					names[name.Name] = pkg
				}
			}
		}
	}
	for _, local := range locals {
		if t, ok := local.Declared.(types.Type); ok {
			r := renderer{names: map[string]meaning{}}
			local.Declared = fragment{text: r.typ(t), names: r.names}
		}
		delete(names, local.Name)
		if t, ok := local.Declared.(fragment); ok {
			d := s.newDefinition(Variable, local.Name, nil)
			d.declaration, d.storage, names[local.Name] = fragment{text: "var x " + t.text, names: t.names}, lower.VariableAt(local.Address), d
		}
	}
	code, problem := s.compileLiteral("_evaluated", "func(_give func(...any)) { _give("+expression[:parsed.End()-1]+") }", names)
	if problem != nil {
		return nil, problem
	}
	return func() (values []any) {
		code.CallWith(func(given ...any) { values = given })
		return values
	}, nil
}

// Variables returns the names of the session's variables, and a function that gives a pointer to each.
func (s *Session) Variables() (names []string, pointers func() []any) {
	names = slices.DeleteFunc(s.Names(), func(name string) bool {
		d, ok := s.names[name].(*definition)
		return !ok || d.kind != Variable || d.storage.Address() == nil
	})
	return s.pointersTo(names, nil)
}

// Locals is Variables for those of a call. It leaves out any whose type cannot be had.
func (s *Session) Locals(locals []machine.Local) (names []string, pointers func() []any) {
	var known []any
	for _, local := range locals {
		if local.Type != nil {
			names, known = append(names, local.Name), append(known, reflect.NewAt(local.Type, local.Address).Interface())
		} else if local.Declared != nil {
			names = append(names, local.Name)
		}
	}
	if len(known) == len(names) {
		return names, func() []any { return known }
	}
	return s.pointersTo(names, locals)
}

func (s *Session) pointersTo(names []string, locals []machine.Local) ([]string, func() []any) {
	evaluate, err := s.Evaluator("[]interface{}{"+join(len(names), ", ", func(i int) string { return "&" + names[i] })+"}", locals)
	if err != nil { // they are past a limit
		return nil, func() []any { return nil }
	}
	return names, func() []any { return evaluate()[0].([]any) }
}
