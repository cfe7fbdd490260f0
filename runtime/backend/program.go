package backend

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/internal/base/lists"
)

// A Program is a chain of elementwise ops that runs in one pass over memory. Its
// values are numbered: first the inputs, then the result of each step. The last
// one is the program's result.
type Program struct {
	Inputs int
	Steps  []Step
}

// A Step is an elementwise op on earlier values, or, if Op is empty, a constant.
type Step struct {
	Op    string
	DType DType
	Args  []int
	Value float64
}

// Result returns the dtype of the step's value.
func (s Step) Result() DType {
	if s.Op == "" {
		return s.DType
	}
	return mustLookup(s.Op).resultDType(s.DType)
}

// Program returns what an elementwise op or a Fused op computes, and reports
// whether the op is either.
func (o Op) Program() (Program, bool) {
	if o.def.elementwise != nil {
		args := []int{0, 1, 2}[:o.def.Inputs]
		return Program{len(args), []Step{{Op: o.def.Name, DType: o.DType(), Args: args}}}, true
	}
	program, ok := o.Attr("program").(Program)
	return program, ok
}

func fusedRule(s *Signature) {
	program, _ := s.Op.Program()
	if program.Inputs != len(s.In) || len(program.Steps) == 0 {
		s.Failf("a program of %d inputs and %d steps cannot take %d inputs", program.Inputs, len(program.Steps), len(s.In))
	}
	values := slices.Clone(s.In)
	for i, step := range program.Steps {
		if step.Op == "" {
			if !step.DType.Is(nonString) || len(step.Args) > 0 {
				s.Failf("step %d is not a constant number", i)
			}
			values = append(values, Spec{DType: step.DType})
			continue
		}
		def := Lookup(step.Op)
		if def == nil || def.elementwise == nil {
			s.Failf("step %d: %q is not an elementwise op", i, step.Op)
		}
		inner := Signature{Op: def.In(step.DType), AllowOpen: s.AllowOpen}
		for _, arg := range step.Args {
			if arg < 0 || arg >= len(values) {
				s.Failf("step %d reads value %d, which is not yet computed", i, arg)
			}
			inner.In = append(inner.In, values[arg])
		}
		inner.Infer()
		values = append(values, inner.Out[0])
	}
	s.Output(values[len(values)-1].DType, s.broadcastInputs())
}

// Expand replaces the ops that have a formula by that formula, except those for
// which native reports true. What is left are the ops that every backend implements.
func (p Program) Expand(native func(op string, dtype DType) bool) Program {
	e := expansion{Program: Program{Inputs: p.Inputs}, native: native, seen: map[stepKey]int{}}
	renamed := lists.Span(0, p.Inputs)
	for _, step := range p.Steps {
		step.Args = permuted(renamed, step.Args)
		renamed = append(renamed, e.add(step))
	}
	if result := renamed[len(renamed)-1]; result != e.Inputs+len(e.Steps)-1 {
		e.Steps = append(e.Steps, Step{Op: "Cast", DType: p.Steps[len(p.Steps)-1].Result(), Args: []int{result}})
	}
	return e.Program
}

type expansion struct {
	Program
	native func(string, DType) bool
	seen   map[stepKey]int // so that a repeated subexpression is computed once
}

type stepKey struct {
	op    string
	dtype DType
	args  [3]int
}

// add appends a step, or its formula, and returns the number of its value.
func (e *expansion) add(step Step) int {
	key := stepKey{op: step.Op, dtype: step.DType}
	copy(key.args[:], step.Args)
	if step.Op == "" {
		key.op = strconv.FormatFloat(step.Value, 'x', -1, 64)
	} else if formula := mustLookup(step.Op).elementwise.formula; formula != "" && !e.native(step.Op, step.DType) {
		expr, err := parser.ParseExpr(formula)
		if err != nil {
			panic("backend: formula of " + step.Op + ": " + err.Error())
		}
		value := e.addExpr(expr, step.DType.Widened(), step.Args)
		if result := step.Result(); result != result.Widened() {
			return e.add(Step{Op: "Cast", DType: result, Args: []int{value}})
		}
		return value
	}
	if _, ok := e.seen[key]; !ok {
		e.seen[key] = e.Inputs + len(e.Steps)
		e.Steps = append(e.Steps, step)
	}
	return e.seen[key]
}

var operators = map[token.Token]string{
	token.ADD: "Add", token.SUB: "Sub", token.MUL: "Mul", token.QUO: "Div",
	token.EQL: "Equal", token.NEQ: "NotEqual", token.LSS: "Less", token.LEQ: "LessEqual",
	token.GTR: "Greater", token.GEQ: "GreaterEqual", token.LAND: "And", token.LOR: "Or",
}

func (e *expansion) addExpr(expr ast.Expr, dtype DType, operands []int) int {
	apply := func(op string, args ...ast.Expr) int {
		step := Step{Op: op, DType: dtype}
		if mustLookup(op).Elementwise() == Bools {
			step.DType = Bool
		}
		for _, arg := range args {
			step.Args = append(step.Args, e.addExpr(arg, dtype, operands))
		}
		return e.add(step)
	}
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return operands[strings.Index("xyz", expr.Name)]
	case *ast.BasicLit:
		value, _ := strconv.ParseFloat(expr.Value, 64) // the parser has checked it
		return e.add(Step{DType: dtype, Value: value})
	case *ast.UnaryExpr:
		if expr.Op == token.NOT {
			return apply("Not", expr.X)
		}
		return apply("Neg", expr.X)
	case *ast.BinaryExpr:
		return apply(operators[expr.Op], expr.X, expr.Y)
	case *ast.CallExpr:
		return apply(expr.Fun.(*ast.Ident).Name, expr.Args...)
	}
	panic("backend: a formula holds an unsupported expression")
}
