package export

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A declaration is a function, a method, a type or a group of constants.
type declaration struct {
	cell    *cell
	node    ast.Node
	defines []*ast.Ident
	// uses are the markers of the names in it, which tell whether the same text
	// means the same.
	uses string
	// isRepeat is set if an earlier declaration serves for it, and isReplaced once
	// a later one has taken its place.
	isRepeat, isReplaced bool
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

// noteRedefinitions finds what a cell's declarations replace. Functions are
// first, since those that are replaced no longer need what they used.
func (p *program) noteRedefinitions(c *cell) {
	for _, d := range c.declarations {
		if _, ok := d.node.(*ast.FuncDecl); ok {
			p.noteFunction(d)
		}
	}
	for _, d := range c.declarations {
		for _, name := range d.defines {
			switch obj := c.Info.Defs[name].(type) {
			case *types.Const:
				p.noteCompiledIn(d, obj)
			case *types.Func:
				if isGeneric(obj) {
					p.noteCompiledIn(d, obj)
				}
			}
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
	if receiver := function.Signature().Recv(); receiver != nil {
		p.noteMethod(d, receiver.Type(), slot)
	} else if isGeneric(function) {
		for _, version := range versions {
			version.isReplaced = version.isReplaced || !d.repeats(version)
		}
		return
	}
	if len(versions) > 0 {
		last := versions[len(versions)-1]
		e := p.entityOf(c, function) // which a variable may have set since
		if d.isRepeat = d.repeats(last) && (e == nil || e.first == nil); d.isRepeat {
			return
		}
		if last.isReplaced = true; isGeneric(function) {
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
func (p *program) noteMethod(d *declaration, receiver types.Type, slot string) {
	if pointer, ok := types.Unalias(receiver).(*types.Pointer); ok {
		receiver = pointer.Elem()
	}
	c, method := d.cell, d.function()
	t := p.entityOf(c, types.Unalias(receiver).(*types.Named).Obj())
	key := t.marker + method.Name()
	switch old := p.methodSlots[key]; {
	case old != "" && old != slot:
		c.refuse(method.Pos(), "the method %s.%s is declared again with another signature, and a program can have only one; remove one of them", t.wanted, method.Name())
	case old == "" && t.exposedBy != nil && (p.asked[method.Name()] || slices.Contains(sought, method.Name())):
		c.refuse(method.Pos(), "%s gets its method %s after cell %d has used it without, which a program cannot do; move the method before that cell", t.wanted, method.Name(), t.exposedBy.number)
	}
	p.methodSlots[key] = slot
}

// noteCompiledIn notes a constant or a generic function. No variable can stand
// for those, so each version has its own name, and a function that would have to
// change from one to the next is refused.
func (p *program) noteCompiledIn(d *declaration, obj types.Object) {
	c := d.cell
	unique, slot := c.Identity(obj)
	versions := p.versions[slot]
	p.versions[slot] = append(versions, d)
	if len(versions) == 0 {
		return
	}
	last, now := versions[len(versions)-1], p.byKey[unique]
	name := last.defines[slices.IndexFunc(last.defines, func(name *ast.Ident) bool { return syntax.Plain(name.Name) == now.wanted })]
	oldObj := last.cell.Info.Defs[name]
	old := p.entityOf(last.cell, oldObj)

	isSame := false
	if value, ok := obj.(*types.Const); ok {
		isSame = constant.Compare(value.Val(), token.EQL, oldObj.(*types.Const).Val())
	} else if d.uses = strings.ReplaceAll(d.uses, now.marker, old.marker); d.repeats(last) {
		for i := range c.names {
			c.names[i].text = strings.ReplaceAll(c.names[i].text, now.marker, old.marker)
		}
		d.isRepeat, p.versions[slot], p.byKey[unique], old.users = true, versions, old, append(old.users, now.users...)
		return
	}
	for _, user := range old.users {
		if function, ok := user.node.(*ast.FuncDecl); ok && !isSame && !user.isReplaced && !user.isRepeat && !isInit(function) {
			c.refuse(obj.Pos(), "%s is declared again, and %s, from cell %d, would have to change with it, which a program cannot do; give one of them another name, or use a variable",
				now.wanted, syntax.Plain(function.Name.Name), user.cell.number)
		}
	}
	now.users = append(now.users, old.users...)
}

func isInit(function *ast.FuncDecl) bool {
	return function.Recv == nil && syntax.Plain(function.Name.Name) == "init"
}

// noteReflection finds where code shows a type's name, or may look for its methods.
func (p *program) noteReflection(c *cell, root ast.Node) {
	_, runsNow := root.(ast.Stmt)
	expose := func(x ast.Expr) {
		for _, t := range p.typesIn(c, c.Info.TypeOf(x)) {
			if t.exposedBy == nil && runsNow {
				t.exposedBy = c
			}
		}
	}
	if shows, _ := c.Shows(); shows {
		expose(c.FinalExpression())
	}
	for node := range ast.Preorder(root) {
		switch node := node.(type) {
		case *ast.TypeAssertExpr:
			p.noteAsked(c, node.Type)
		case *ast.CaseClause:
			p.noteAsked(c, node.List...)
		case *ast.CallExpr:
			signature, _ := c.Info.TypeOf(node.Fun).Underlying().(*types.Signature)
			format := ""
			for i, argument := range node.Args {
				if signature != nil && signature.Params().Len() > 0 && takesInterface(signature, i) {
					expose(argument)
				}
				if value := c.Info.Types[argument].Value; value != nil && value.Kind() == constant.String && format == "" {
					format = constant.StringVal(value)
				} else if strings.Contains(format, "%") {
					p.notePrinted(c, format, argument)
				}
			}
		}
	}
}

// notePrinted finds the types whose names a format may print for an argument.
func (p *program) notePrinted(c *cell, format string, argument ast.Expr) {
	printsType, _ := regexp.MatchString(`%[-+\d\[\]]*(T|#v)`, format)
	for _, t := range p.typesIn(c, c.Info.TypeOf(argument)) {
		if printsType || t.isEmbedded && strings.Contains(format, "%+v") {
			t.onRename = func() {
				c.refuse(argument.Pos(), "this prints the name of the type %s, which the program must rename because the name has another meaning too; rename it in the notebook", t.wanted)
			}
		}
	}
}

func (p *program) noteAsked(c *cell, expressions ...ast.Expr) {
	for _, x := range expressions {
		if operand := c.Info.Types[x]; operand.IsType() && types.IsInterface(operand.Type) {
			for method := range types.NewMethodSet(operand.Type).Methods() {
				p.asked[method.Obj().Name()] = true
			}
		}
	}
}

func takesInterface(signature *types.Signature, argument int) bool {
	last := signature.Params().Len() - 1
	t := signature.Params().At(min(argument, last)).Type()
	if slice, ok := t.(*types.Slice); ok && signature.Variadic() && argument >= last {
		t = slice.Elem()
	}
	return types.IsInterface(t)
}

// typesIn returns the cells' types that a value of type t is made of.
func (p *program) typesIn(c *cell, t types.Type) (found []*entity) {
	var add func(types.Type)
	add = func(t types.Type) {
		switch t := types.Unalias(t).(type) {
		case *types.Named:
			if e := p.entityOf(c, t.Obj()); e != nil && !slices.Contains(found, e) {
				found = append(found, e)
				add(t.Underlying())
			}
		case *types.Tuple:
			for v := range t.Variables() {
				add(v.Type())
			}
		case *types.Signature, *types.Interface:
			return
		}
		for part := range typemap.Parts(t) {
			add(part)
		}
	}
	add(t)
	return found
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
