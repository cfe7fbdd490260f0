package notebook

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The tags of the cell that has a notebook's defaults, and of the one that overrides them, as in papermill.
const (
	parametersTag = "parameters"
	injectedTag   = "injected-parameters"
)

// A Parameter is a name and a value from the command line.
type Parameter struct{ Name, Value string }

// InjectParameters adds an empty cell after the one tagged parameters, in place of any that an earlier run added.
func (n *Notebook) InjectParameters() (*Cell, error) {
	n.Cells = slices.DeleteFunc(n.Cells, func(c *Cell) bool { return c.HasTag(injectedTag) })
	i := slices.IndexFunc(n.Cells, func(c *Cell) bool { return c.Runs() && c.HasTag(parametersTag) })
	if i < 0 {
		return nil, errors.New(`no cell is tagged "parameters"; tag the one that declares them, or put -p after -- if it is the notebook's own flag`)
	}
	injected := &Cell{Kind: Code, Metadata: map[string]any{"tags": []any{injectedTag}}}
	if n.Minor >= 5 {
		injected.ID = injectedTag
	}
	n.Cells = slices.Insert(n.Cells, i+1, injected)
	return injected, nil
}

// Statement returns the Go that gives a parameter its value. The declaration is that of
// its name as the notebook has it, such as "var rate float64", or "" if it has none.
func (p Parameter) Statement(declaration string) (string, error) {
	words := strings.Fields(declaration)
	if len(words) < 3 || words[0] != "var" && words[0] != "const" || words[1] != p.Name {
		return "", fmt.Errorf("the parameters cell declares no variable or constant %q", p.Name)
	}
	kind, _, _ := strings.Cut(strings.Join(words[2:], " "), " = ")
	target := p.Name
	if words[0] == "const" {
		if target = "const " + p.Name; !strings.HasPrefix(kind, "untyped ") {
			target += " " + kind
		}
	}
	value := p.Value
	switch strings.TrimPrefix(kind, "untyped ") {
	case "string":
		value = strconv.Quote(value)
	case "bool":
		truth, err := strconv.ParseBool(value)
		if err != nil {
			return "", fmt.Errorf("%s must be true or false, not %q", p.Name, value)
		}
		value = strconv.FormatBool(truth)
	case "time.Duration":
		duration, err := time.ParseDuration(value)
		if err != nil {
			return "", fmt.Errorf("%s must be a duration such as 90s, not %q", p.Name, value)
		}
		value = fmt.Sprintf("%d // %v", duration, duration)
	default:
		if strings.HasPrefix(value, "{") {
			value = kind + value
		}
		if parsed, err := parser.ParseExpr(value); err != nil || !isLiteral(parsed) {
			return "", fmt.Errorf("%s must be a Go literal of the type %s, not %q", p.Name, strings.TrimPrefix(kind, "untyped "), p.Value)
		}
		if kind == "untyped float" && strings.Trim(value, "-0123456789") == "" {
			value += ".0" // or 1/n would divide integers
		}
	}
	return target + " = " + value, nil
}

// isLiteral reports whether an expression is only data, and so runs no code.
func isLiteral(expression ast.Expr) bool {
	switch e := expression.(type) {
	case *ast.BasicLit:
		return true
	case *ast.Ident:
		return e.Name == "true" || e.Name == "false"
	case *ast.UnaryExpr:
		return (e.Op == token.SUB || e.Op == token.ADD) && isLiteral(e.X)
	case *ast.KeyValueExpr:
		_, isField := e.Key.(*ast.Ident)
		return (isField || isLiteral(e.Key)) && isLiteral(e.Value)
	case *ast.CompositeLit:
		return !slices.ContainsFunc(e.Elts, func(element ast.Expr) bool { return !isLiteral(element) })
	}
	return false
}
