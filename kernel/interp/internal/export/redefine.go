package export

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A declaration is a function, a method, a type or a group of constants.
type declaration struct {
	cell    *cell
	node    ast.Node
	defines []*ast.Ident
	// uses are the markers of the names in it, which tell whether the same text
	// means the same.
	uses string
	// isRepeat is set if an earlier declaration serves for it.
	isRepeat bool
}

// repeats reports whether d means just what an earlier function meant.
func (d *declaration) repeats(earlier *declaration) bool {
	fingerprint := func(d *declaration) string {
		return syntax.Fingerprint(d.cell.text[d.cell.offset(d.node.Pos()):d.cell.offset(d.node.End())])
	}
	return d.uses == earlier.uses && fingerprint(d) == fingerprint(earlier)
}

func (d *declaration) function() *types.Func {
	return d.cell.Info.Defs[d.node.(*ast.FuncDecl).Name].(*types.Func)
}

func isGeneric(function *types.Func) bool {
	return function.Signature().TypeParams().Len()+function.Signature().RecvTypeParams().Len() > 0
}

// noteRedefinitions finds what a cell's functions and methods replace.
func (p *program) noteRedefinitions(c *cell) {
	for _, d := range c.declarations {
		if _, ok := d.node.(*ast.FuncDecl); ok {
			p.noteFunction(d)
		}
	}
}

func (p *program) noteFunction(d *declaration) {
	c, function := d.cell, d.function()
	_, slot := c.Identity(function)
	if slot == "" { // init, or _
		return
	}
	versions := p.versions[slot]
	if function.Signature().Recv() != nil {
		p.noteMethod(d, slot)
	} else if isGeneric(function) {
		p.noteGeneric(d)
		return
	}
	if len(versions) > 0 {
		last := versions[len(versions)-1]
		e := p.entityOf(c, function) // which a variable may have set since
		if d.isRepeat = d.repeats(last) && (e == nil || e.first == nil); d.isRepeat {
			return
		}
		if isGeneric(function) {
			c.refuse(function.Pos(), "the generic method %s is declared again with another body, and a program can have only one; remove one of them", function.Name())
		}
	}
	p.versions[slot] = append(versions, d)
}

// sought are the methods that the standard library looks for in any value.
var sought = []string{
	"As", "Error", "Format", "GoString", "Is", "LogValue", "MarshalJSON", "MarshalText",
	"String", "UnmarshalJSON", "UnmarshalText", "Unwrap",
}

// noteMethod refuses a method that would change what earlier cells did, for in a
// program a type has all of its methods from the start.
func (p *program) noteMethod(d *declaration, slot string) {
	c, method := d.cell, d.function()
	t := p.receiverOf(c, method)
	key := t.marker + method.Name()
	switch old := p.methodSlots[key]; {
	case old != "" && old != slot:
		c.refuse(method.Pos(), "the method %s.%s is declared again with another signature, and a program can have only one; remove one of them", t.wanted, method.Name())
	case old == "" && t.exposedBy != nil && (p.asked[method.Name()] || slices.Contains(sought, method.Name())):
		c.refuse(method.Pos(), "%s gets its method %s after cell %d has used it without, which a program cannot do; move the method before that cell", t.wanted, method.Name(), t.exposedBy.number)
	}
	p.methodSlots[key] = slot
}

// noteGeneric notes a generic function. No variable can stand for one, so each
// version has a name of its own, unless it only repeats the last.
func (p *program) noteGeneric(d *declaration) {
	c := d.cell
	unique, slot := c.Identity(d.function())
	if versions := p.versions[slot]; len(versions) > 0 {
		last := versions[len(versions)-1]
		old, now := p.entityOf(last.cell, last.function()), p.byKey[unique]
		asOld := *d
		if asOld.uses = strings.ReplaceAll(d.uses, now.marker, old.marker); asOld.repeats(last) {
			for i := range c.names {
				c.names[i].text = strings.ReplaceAll(c.names[i].text, now.marker, old.marker)
			}
			d.isRepeat, p.byKey[unique] = true, old
			return
		}
	}
	p.versions[slot] = append(p.versions[slot], d)
}

func isInit(function *ast.FuncDecl) bool {
	return function.Recv == nil && syntax.Plain(function.Name.Name) == "init"
}

// receiverOf returns the entity of a method's type, or nil if no cell declared that.
func (p *program) receiverOf(c *cell, method *types.Func) *entity {
	receiver := types.Unalias(method.Signature().Recv().Type())
	if pointer, ok := receiver.(*types.Pointer); ok {
		receiver = types.Unalias(pointer.Elem())
	}
	if named, ok := receiver.(*types.Named); ok {
		return p.entityOf(c, named.Obj())
	}
	return nil
}

// switchBetween gives each version of a function or a method its own name, and has
// each one's cell store it in a variable, so that older functions follow it as
// in the notebook. It returns a declaration that the program needs, or "".
func (p *program) switchBetween(versions []*declaration) (forwarder string) {
	c, function := versions[0].cell, versions[0].function()
	name, variable, receiver := syntax.Plain(function.Name()), "", ""
	if e := p.entityOf(c, function); isGeneric(function) || len(versions) == 1 && (e == nil || e.first == nil) {
		return ""
	} else if e != nil {
		variable, e.isGlobal, e.cell, e.first = e.marker, true, c, versions[0].node.(*ast.FuncDecl).Name
	} else {
		variable, receiver = p.madeUp(name+"Body"), "("+p.spell(c, function, function.Signature().Recv().Type())+")."
		forwarder = p.forwarder(c, function, variable)
	}
	for _, d := range versions {
		if forwarder != "" {
			d.refuseRecover()
		}
		version := p.madeUp(fmt.Sprintf("cell%d_%s", d.cell.number, name))
		d.cell.rename(d.node.(*ast.FuncDecl).Name, version)
		d.cell.before = append(d.cell.before, variable+" = "+receiver+version)
	}
	return forwarder
}

// forwarder declares a variable, and a method that calls it.
func (p *program) forwarder(c *cell, method *types.Func, variable string) string {
	signature := method.Signature()
	parameters, arguments := []string{"receiver " + p.spell(c, method, signature.Recv().Type())}, []string{"receiver"}
	for i := range signature.Params().Len() {
		argument, t, dots := fmt.Sprint("arg", i+1), signature.Params().At(i).Type(), ""
		if signature.Variadic() && i == signature.Params().Len()-1 {
			t, dots = t.(*types.Slice).Elem(), "..."
		}
		parameters, arguments = append(parameters, argument+" "+dots+p.spell(c, method, t)), append(arguments, argument+dots)
	}
	results, call := "", variable+"("+strings.Join(arguments, ", ")+")"
	for result := range signature.Results().Variables() {
		results += p.spell(c, method, result.Type()) + ","
	}
	if results != "" {
		call = "return " + call
	}
	return fmt.Sprintf("// %s is declared in several cells, and each sets its body.\n", method.Name()) +
		fmt.Sprintf("func (%s) %s(%s) (%s) { %s }\n\n", parameters[0], method.Name(), strings.Join(parameters[1:], ", "), results, call) +
		fmt.Sprintf("var %s func(%s) (%s)", variable, strings.Join(parameters, ", "), results)
}

// refuseRecover refuses a method that works only if it is deferred itself.
func (d *declaration) refuseRecover() {
	ast.Inspect(d.node, func(node ast.Node) bool {
		if name, ok := node.(*ast.Ident); ok && d.cell.Info.Uses[name] == types.Universe.Lookup("recover") {
			d.cell.refuse(name.Pos(), "%s calls recover and is declared in several cells, which a program cannot do; keep one of them", syntax.Plain(d.function().Name()))
		}
		_, isLiteral := node.(*ast.FuncLit)
		return !isLiteral
	})
}
