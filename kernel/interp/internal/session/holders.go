package session

// A checkpoint.State holds the model that it was made with. If the model's cell is then run
// again, each Save succeeds, but writes the old model, and the new one is lost. So it is with a
// viz.Run and its optimiser. A holder is a variable that has either in it, and a cell that
// would record through an outdated one is refused.

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A part is what one key of a holder was given. A run has one, whose key is "".
type part struct {
	// variable starts with & if the part is its address. It is "" if the part is no top-level variable.
	variable string
	// identity is what identityOf gave then. It is nil until the cell that set the part has ended.
	identity any
}

// identityOf returns what stays the same for as long as a part is current.
func (s *Session) identityOf(variable string) any {
	if name, isAddress := strings.CutPrefix(variable, "&"); isAddress {
		return s.names[name]
	} else if p := s.provenance[name]; p != nil {
		return p.revision
	}
	return 0
}

// partsIn returns the parts that some code gives to holders.
func partsIn[V any](reads map[string]V) map[string]part {
	parts := map[string]part{}
	for _, read := range slices.Sorted(maps.Keys(reads)) {
		if rest, ok := strings.CutPrefix(read, holds); ok {
			variable, key, _ := strings.Cut(rest, " ")
			parts[key] = part{variable: variable}
		}
	}
	return parts
}

// noteHolder records the parts of a variable that has just been defined, from all that its statement reads.
func (c *Checked) noteHolder(name string, t types.Type, reads map[string]int) {
	s := c.session
	if delete(s.holders, name); !isHolderType(t) {
		return
	}
	s.holders[name] = map[string]part{}
	for key, p := range partsIn(reads) {
		if key == "" && contains(t, runType, 0) || key != "" && contains(t, stateType, 0) {
			s.holders[name][key] = part{p.variable, s.identityOf(p.variable)}
		}
	}
	c.changeHolder(name)
}

// A holderChange is what a statement does to a holder that it does not declare.
type holderChange struct {
	isWhole bool
	parts   map[string]part
}

// noteHolderChanges settles the parts that the last cell has set, and records those that this one will.
func (c *Checked) noteHolderChanges() {
	s := c.session
	for holder, parts := range s.holders {
		for key, p := range parts {
			if p.identity == nil {
				parts[key] = part{p.variable, s.identityOf(p.variable)}
			}
		}
		if !c.statementNames[holder] { // or else its declaration comes first
			c.changeHolder(holder)
		}
	}
}

func (c *Checked) changeHolder(holder string) {
	for _, change := range c.holderChanges[holder] {
		if change.isWhole {
			clear(c.session.holders[holder])
		}
		maps.Copy(c.session.holders[holder], change.parts)
	}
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
// It fills in c.holderChanges.
func (c *Checked) refuseOutdatedHolders() {
	c.holderChanges = map[string][]holderChange{}
	// These follow the statements: the parts that the cell has not set, and the variables that it has replaced.
	left, replaced := map[string]map[string]part{}, map[string]bool{}
	for holder, parts := range c.session.holders {
		left[holder] = maps.Clone(parts)
	}
	for _, names := range c.definers {
		for _, name := range names {
			if plain := syntax.Plain(name.Name); left[plain] == nil && isHolderType(c.Info.ObjectOf(name).Type()) {
				left[plain] = map[string]part{}
			}
		}
	}
	holders := slices.Sorted(maps.Keys(left))
	if len(holders) == 0 {
		return
	}
	for _, statement := range c.own {
		reached, assigned := c.reached(statement), c.assigned(statement)
		given := partsIn(reached)
		for _, holder := range holders {
			switch change := (holderChange{reached[remakes+holder], given}); {
			case declares(statement) && slices.Contains(assigned, holder):
				left[holder], c.holderChanges[holder] = nil, nil
			case change.isWhole || reached[edits+holder]:
				c.holderChanges[holder] = append(c.holderChanges[holder], change)
				maps.DeleteFunc(left[holder], func(key string, _ part) bool { _, isSet := change.parts[key]; return isSet || change.isWhole })
			}
			if reached[records+holder] {
				c.needCurrent(statement, holder, left[holder], replaced)
			}
		}
		for _, name := range assigned {
			replaced[name] = replaced[name] || declares(statement) || c.replaces(statement, name)
			replaced["&"+name] = replaced["&"+name] || declares(statement)
		}
	}
}

func declares(statement ast.Stmt) bool {
	assignment, isAssignment := statement.(*ast.AssignStmt)
	_, isDeclaration := statement.(*ast.DeclStmt)
	return isDeclaration || isAssignment && assignment.Tok == token.DEFINE
}

func (c *Checked) needCurrent(statement ast.Node, holder string, parts map[string]part, replaced map[string]bool) {
	s := c.session
	var outdated []string
	for key, p := range parts {
		now := part{p.variable, s.identityOf(p.variable)}
		// If another holder has the new value, then there are two on purpose.
		hasSuccessor := slices.ContainsFunc(slices.Collect(maps.Values(s.holders)), func(other map[string]part) bool { return other[key] == now })
		if p.variable != "" && (replaced[p.variable] || p.identity != nil && !hasSuccessor) {
			outdated = append(outdated, strings.TrimPrefix(p.variable, "&"))
		}
	}
	if slices.Sort(outdated); outdated != nil {
		c.problem(statement.Pos(), fmt.Sprintf("%s still holds the earlier %s; make it again, or if you mean those values, use another name, as in old := %[1]s",
			holder, strings.Join(outdated, " and ")))
	}
}
