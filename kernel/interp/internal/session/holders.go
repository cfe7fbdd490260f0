package session

// A checkpoint.State holds the model that it was made with. If the model's cell is then run
// again, each Save succeeds, but writes the old model, and the new one is lost. So it is with
// a viz.Run and its optimiser. A cell that would record through such a holder is refused.

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/gonabla/gonabla/internal/version"
)

const (
	checkpointPackage = version.Module + "/gradients/checkpoint"
	vizPackage        = version.Module + "/viz"
)

// These go before a holder's name among what code reads, if it records through the holder, or assigns to it or to a part.
const recordsPrefix, editsPrefix = "records ", "edits "

// A holding is a top-level variable whose value, or whose address, a holder was made with.
type holding struct {
	name      string
	byAddress bool
}

// variableNamed returns the name of the top-level variable that an expression is, or "".
func (c *Checked) variableNamed(x ast.Expr) string {
	if name, ok := ast.Unparen(x).(*ast.Ident); ok {
		if d := c.definitions[c.Info.Uses[name]]; d != nil && d.kind == Variable {
			return d.name
		}
	}
	return ""
}

func (c *Checked) calleeName(call *ast.CallExpr) string {
	if callee, ok := typeutil.Callee(c.Info, call).(*types.Func); ok {
		return callee.FullName()
	}
	return ""
}

// holdings returns what a statement's one value holds, if that is a State literal or a call of Watch.
func (c *Checked) holdings(statement ast.Node) (held []holding) {
	var values, parts []ast.Expr
	switch statement := statement.(type) {
	case *ast.DeclStmt:
		if specs := statement.Decl.(*ast.GenDecl).Specs; len(specs) == 1 {
			return c.holdings(specs[0])
		}
	case *ast.AssignStmt:
		values = statement.Rhs
	case *ast.ValueSpec:
		values = statement.Values
	}
	if len(values) != 1 {
		return nil
	}
	switch value := values[0].(type) {
	case *ast.CompositeLit:
		if types.Unalias(c.Info.TypeOf(value)).String() == checkpointPackage+".State" {
			for _, element := range value.Elts {
				parts = append(parts, element.(*ast.KeyValueExpr).Value)
			}
		}
	case *ast.CallExpr:
		if c.calleeName(value) == vizPackage+".Watch" {
			parts = value.Args[:1]
		}
	}
	for _, part := range parts {
		address, byAddress := part.(*ast.UnaryExpr)
		if byAddress = byAddress && address.Op == token.AND; byAddress {
			part = address.X
		}
		if name := c.variableNamed(part); name != "" {
			held = append(held, holding{name, byAddress})
		}
	}
	return held
}

// holderUse returns the prefixed name of the variable that a node records through or edits, or "".
func (c *Checked) holderUse(node ast.Node) string {
	var prefix string
	var holder ast.Expr
	switch node := node.(type) {
	case *ast.CallExpr:
		switch c.calleeName(node) {
		case checkpointPackage + ".Save", checkpointPackage + ".Load", checkpointPackage + ".Resume":
			prefix, holder = recordsPrefix, node.Args[min(1, len(node.Args)-1)]
		case "(*" + vizPackage + ".Run).Log":
			if method, ok := ast.Unparen(node.Fun).(*ast.SelectorExpr); ok {
				prefix, holder = recordsPrefix, method.X
			}
		}
	case *ast.AssignStmt:
		prefix, holder = editsPrefix, node.Lhs[0]
		if element, ok := holder.(*ast.IndexExpr); ok {
			holder = element.X
		}
	}
	if name := c.variableNamed(holder); name != "" {
		return prefix + name
	}
	return ""
}

// identityOf returns what stays the same for as long as a holding is current.
func (s *Session) identityOf(h holding) any {
	if h.byAddress {
		return s.names[h.name]
	} else if p := s.provenance[h.name]; p != nil {
		return p.revision
	}
	return nil
}

// reached returns all that a statement may read, in the functions that it may call too.
func (c *Checked) reached(statement ast.Node) map[string]bool {
	found := map[string]bool{}
	for queue := c.reads(statement, true); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if found[name] {
			continue
		}
		found[name] = true
		if written := c.written[c.declared[name]]; written != nil {
			queue = append(queue, c.reads(written, true)...)
		} else if p := c.session.provenance[name]; p != nil {
			queue = append(queue, p.calls...)
		}
	}
	return found
}

// refuseOutdatedHolders refuses a cell that records through a holder of what a name no longer is.
// It fills in c.remade.
func (c *Checked) refuseOutdatedHolders() {
	holders := slices.Sorted(maps.Keys(c.session.holders))
	if len(holders) == 0 {
		return
	}
	replaced := map[holding]bool{} // by the statements so far
	for _, statement := range c.own {
		reached, assigned := c.reached(statement), c.assigned(statement)
		for _, holder := range holders {
			if reached[editsPrefix+holder] || slices.Contains(assigned, holder) {
				c.remade = append(c.remade, holder)
			} else if reached[recordsPrefix+holder] && !slices.Contains(c.remade, holder) {
				c.needCurrent(statement, holder, replaced)
			}
		}
		for _, name := range assigned {
			if declares(statement) {
				replaced[holding{name, false}], replaced[holding{name, true}] = true, true
			} else if c.replaces(statement, name) {
				replaced[holding{name, false}] = true
			}
		}
	}
}

func declares(statement ast.Stmt) bool {
	assignment, isAssignment := statement.(*ast.AssignStmt)
	_, isDeclaration := statement.(*ast.DeclStmt)
	return isDeclaration || isAssignment && assignment.Tok == token.DEFINE
}

func (c *Checked) needCurrent(statement ast.Node, holder string, replaced map[holding]bool) {
	var outdated []string
	for h, identity := range c.session.holders[holder] {
		if replaced[h] || c.session.identityOf(h) != identity {
			outdated = append(outdated, h.name)
		}
	}
	if slices.Sort(outdated); outdated != nil {
		c.problem(statement.Pos(), fmt.Sprintf("%s still holds the earlier %s; make it again, as %s did, or if you mean those values, use another name, as in old := %[1]s",
			holder, strings.Join(outdated, " and "), c.session.provenance[holder].cell))
	}
}

// noteHoldings records what a variable that has just been defined holds.
func (s *Session) noteHoldings(name string, held []holding) {
	if delete(s.holders, name); held != nil {
		s.holders[name] = map[holding]any{}
	}
	for _, h := range held {
		s.holders[name][h] = s.identityOf(h)
	}
}
