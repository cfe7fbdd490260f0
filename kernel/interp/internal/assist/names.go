package assist

import (
	"errors"
	"fmt"
	"go/types"
	"strings"
	"text/tabwriter"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// Who returns a table of what cells have defined, or "" if that is nothing.
func (a Assistant) Who() string {
	s := site{Checked: a.Session.Examine(&syntax.Source{})}
	visible := s.visible()
	rows := ""
	for _, name := range a.Session.Names() {
		obj := visible[name]
		if _, isImport := obj.(*types.PkgName); isImport || obj == nil {
			continue
		}
		note := value{s.Address(obj), obj.Type()}.tensor()
		if constant, ok := obj.(*types.Const); ok {
			note = "= " + constant.Val().String()
		}
		if why := a.Session.Staleness(name); why != "" {
			note = strings.TrimPrefix(note+"; "+why, "; ")
		}
		rows += fmt.Sprintf("%s\t%s\t%s\t%s\n", name, kindOf(obj), shorten(s.detail(obj)), note)
	}
	if rows == "" {
		return ""
	}
	var padded, table strings.Builder
	columns := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	fmt.Fprint(columns, "Name\tKind\tType\t\n", rows)
	_ = columns.Flush() // a Builder does not fail
	for line := range strings.Lines(padded.String()) {
		table.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return table.String()
}

// TypeOf returns the type of an expression, or what a type stands for.
func (a Assistant) TypeOf(expression string) (string, error) {
	c := a.Session.Check(&syntax.Source{Text: expression})
	if c.Info != nil && len(c.Cell.Items) == 1 && c.FinalExpression() != nil {
		final := c.FinalExpression()
		operand, known := c.Info.Types[final]
		if len(c.Problems) > 0 {
			// A type, a generic function and nil are no values to show, but have an answer.
			info := &types.Info{Types: c.Info.Types}
			known = types.CheckExpr(c.Files.FileSet, c.Package, final.Pos(), final, info) == nil
			operand = info.Types[final]
		}
		switch {
		case !known || operand.IsBuiltin():
		case operand.IsVoid():
			return "no value", nil
		case operand.IsType():
			return "type " + c.TypeText(operand.Type.Underlying()), nil
		default:
			return c.TypeText(operand.Type), nil
		}
	}
	if len(c.Problems) > 0 {
		return "", errors.New(c.Problems[0].Message)
	}
	return "", fmt.Errorf("%s is not an expression", expression)
}
