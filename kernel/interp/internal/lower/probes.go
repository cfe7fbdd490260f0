package lower

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// SetDebugging has later functions written with probes, or without. Imported ones are written again.
func (l *Linker) SetDebugging(on bool) {
	i := l.imports()
	i.isDebugging = on
	for _, fn := range i.lazy {
		i.writeAtFirstCall(fn)
	}
}

// IsDebugging reports whether functions get probes.
func (l *Linker) IsDebugging() bool { return l.imported != nil && l.imported.isDebugging }

// statementMarker is a function that is only mentioned. go/ssa keeps no trace of
// statements, so "_ = statementMarker" goes before each, for which it leaves a DebugRef and no code.
var statementMarker = func() *types.Func {
	marker := types.NewFunc(token.NoPos, literalBuilder.Pkg(), "Statement", new(types.Signature))
	marker.Pkg().Scope().Insert(marker)
	return marker
}()

// MarkStatements shows where a file's statements start. It comes before Prepare.
func MarkStatements(file *ast.File, info *types.Info) {
	marker := func(at token.Pos) ast.Stmt {
		name := &ast.Ident{Name: statementMarker.Name(), NamePos: at}
		info.Uses[name], info.Types[name] = statementMarker, types.TypeAndValue{Type: statementMarker.Type()}
		return &ast.AssignStmt{Lhs: []ast.Expr{&ast.Ident{Name: "_", NamePos: at}}, Tok: token.ASSIGN, TokPos: at, Rhs: []ast.Expr{name}}
	}
	mark := func(statements []ast.Stmt) (marked []ast.Stmt) {
		for i, statement := range statements {
			if isStop(statement) && (i == 0 || statements[i-1].Pos() != statement.Pos()) {
				marked = append(marked, marker(statement.Pos()))
			}
			marked = append(marked, statement)
		}
		return marked
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.BlockStmt:
			node.List = mark(node.List)
		case *ast.CaseClause:
			node.Body = mark(node.Body)
		case *ast.CommClause:
			node.Body = mark(node.Body)
		case *ast.IfStmt:
			if next, ok := node.Else.(*ast.IfStmt); ok {
				node.Else = &ast.BlockStmt{Lbrace: next.Pos(), List: []ast.Stmt{next}, Rbrace: next.End() - 1}
			}
		case *ast.ForStmt:
			if len(node.Body.List) == 0 { // so that it can be paused
				node.Body.List = []ast.Stmt{&ast.EmptyStmt{Semicolon: node.Body.Lbrace}}
			}
		}
	}
}

// isStop is false for what only holds statements, and for the engine's own calls after one.
func isStop(statement ast.Stmt) bool {
	switch s := statement.(type) {
	case *ast.BlockStmt, *ast.CaseClause, *ast.CommClause:
		return false
	case *ast.ExprStmt:
		if call, ok := s.X.(*ast.CallExpr); ok {
			name, _ := call.Fun.(*ast.Ident)
			return name == nil || !strings.HasPrefix(name.Name, syntax.Marker) || !slices.Contains([]string{"defined", "unread"}, name.Name[len(syntax.Marker):])
		}
	}
	return true
}

// A probe is an instruction of our own, which the debugger needs. It has a step, or else watches a value.
type probe struct {
	ssa.Instruction // the one that it is placed by
	step            machine.Step
	line            token.Pos
	watch           machine.Watch
	value           ssa.Value
}

func (p *probe) Pos() token.Pos { return p.line }

func (p *probe) Operands(operands []*ssa.Value) []*ssa.Value {
	if p.value == nil {
		return operands
	}
	return append(operands, &p.value)
}

// probesOf returns the probes of a function, by the instruction that each follows. Those that start it are under nil.
func (p *Program) probesOf(fn *ssa.Function) map[ssa.Instruction][]ssa.Instruction {
	if !p.linker.IsDebugging() || p.codes[fn].Source == nil {
		return nil
	}
	variables, typeOf := localsOf(fn)
	locals, indices := new(machine.Locals), map[token.Pos]int{}
	for i, v := range variables {
		local := machine.LocalVariable{Name: v.Name(), From: v.Pos() + 1, To: v.Parent().End(), Type: p.ref(typeOf[v]), Declared: typeOf[v]}
		if p.cell.Describe != nil {
			local.Declared = p.cell.Describe(typeOf[v])
		}
		indices[v.Pos()], locals.Variables = i, append(locals.Variables, local)
	}

	first, probes := fn.Blocks[0].Instrs[0], map[ssa.Instruction][]ssa.Instruction{}
	probes[nil] = []ssa.Instruction{&probe{Instruction: first, step: locals.Enter}}
	inMemory := map[token.Pos]bool{}
	watch := func(after ssa.Instruction, declared token.Pos, v ssa.Value, isAddress bool) {
		if i, ok := indices[declared]; ok && (isAddress || !inMemory[declared] && types.Identical(v.Type(), typeOf[variables[i]])) {
			inMemory[declared] = isAddress
			probes[after] = append(probes[after], &probe{Instruction: cmp.Or(after, first), watch: machine.Watch{Index: i, Layout: p.layout(v), IsAddress: isAddress}, value: v})
		}
	}
	for _, v := range fn.FreeVars {
		watch(nil, v.Pos(), v, true)
	}
	for _, block := range fn.Blocks {
		for _, instruction := range block.Instrs {
			if v, ok := instruction.(*ssa.Alloc); ok {
				if i, ok := indices[v.Pos()]; ok && v.Comment == variables[i].Name() && types.Identical(pointee(v), typeOf[variables[i]]) {
					watch(v, v.Pos(), v, true)
				}
			}
		}
	}
	for _, v := range fn.Params {
		watch(nil, v.Pos(), v, false)
	}
	for _, block := range fn.Blocks {
		for _, instruction := range block.Instrs {
			if v, ok := instruction.(*ssa.DebugRef); ok {
				if file, line := p.locate(v.Pos()); v.Object() == statementMarker && file != nil {
					site := &machine.Site{Source: file, Line: line, Position: v.Pos()}
					probes[v] = append(probes[v], &probe{Instruction: v, step: site.Reach, line: v.Pos()})
				} else if v.Object() != nil && !v.IsAddr {
					watch(v, v.Object().Pos(), v.X, false)
				}
			}
		}
	}
	return probes
}

// localsOf returns the variables that a function's source names, in order, and their types in this instance of it.
func localsOf(fn *ssa.Function) ([]*types.Var, map[*types.Var]types.Type) {
	typeOf, declared := map[*types.Var]types.Type{}, map[token.Pos]bool{}
	add := func(obj types.Object, t types.Type) {
		v, ok := obj.(*types.Var)
		if ok && v.Parent() != nil && v.Name() != "_" && v.Parent().End().IsValid() && !declared[v.Pos()] {
			typeOf[v], declared[v.Pos()] = t, true
		}
	}
	globals := map[types.Object]bool{}
	for _, block := range fn.Blocks {
		for _, instruction := range block.Instrs {
			for _, operand := range instruction.Operands(nil) {
				if global, ok := (*operand).(*ssa.Global); ok {
					globals[global.Object()] = true
				}
			}
		}
	}
	for _, v := range fn.Params {
		add(v.Object(), v.Type())
	}
	for _, block := range fn.Blocks {
		for _, instruction := range block.Instrs {
			if reference, ok := instruction.(*ssa.DebugRef); ok && !globals[reference.Object()] && reference.IsAddr {
				add(reference.Object(), pointee(reference.X))
			} else if ok && !globals[reference.Object()] {
				add(reference.Object(), reference.X.Type())
			}
		}
	}
	return slices.SortedFunc(maps.Keys(typeOf), func(a, b *types.Var) int { return cmp.Compare(a.Pos(), b.Pos()) }), typeOf
}

func (w *writer) probe(p *probe) {
	if p.value != nil {
		w.emit("%s(frame, %s)", w.host(p.watch.Helper()), w.operand(p.value))
	} else {
		w.emit("%s(frame)", w.host(p.step.Helper()))
	}
}

func (a *assembler) probe(p *probe) {
	if p.value != nil {
		a.step(p.watch.Step(a.operand(p.value)))
	} else {
		a.step(p.step)
	}
}
