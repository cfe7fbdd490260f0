package session

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/lower"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// Guard returns the problems that compile finds, or its panic as one.
func Guard(compile func() []syntax.Diagnostic) (problems []syntax.Diagnostic) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case typemap.Unsupported:
			problems = []syntax.Diagnostic{{Message: cause.Reason}}
		default:
			problems = []syntax.Diagnostic{{Message: fmt.Sprint("gonabla cannot compile this cell, which is a fault of its own: ", cause)}}
		}
	}()
	return compile()
}

// Link compiles the cell, puts its imports and declarations in force, and returns
// the function that runs its statements. Its variables follow one by one, through
// Defined. If there are problems, nothing has changed.
//
// intrinsics implement ShowName and its kin. That for DroppedName is kept, for
// older functions that are compiled again.
func (c *Checked) Link(intrinsics map[string]any) (body func(), problems []syntax.Diagnostic) {
	c.intrinsics, c.session.dropped = intrinsics, intrinsics[DroppedName]
	return c.link()
}

func (c *Checked) link() (body func(), problems []syntax.Diagnostic) {
	if len(c.Problems) > 0 {
		return nil, c.Problems
	}
	s := c.session
	cell, functions := c.build()
	program, refusal := s.linker.Lower(cell)
	if refusal != nil {
		problem := c.Files.Diagnostic(refusal.Position, c.Plain(refusal.Reason))
		if problem.Source == nil { // it may be in an imported generic
			problem = source.Diagnostic(refusal.Position, problem.Message)
		}
		return nil, []syntax.Diagnostic{problem}
	}
	if c.wrapper != nil {
		nameAfter(program, c.recompiled.Name)
	}
	compiled := map[*routine]*function{}
	for fn, code := range program.Codes() {
		c.noteBoxed(fn)
		f := functions[fn.Syntax()]
		if f == nil {
			continue
		}
		r := c.newRoutine(f, fn, code)
		if code.Parameters = r.describeParameters(); f.definition != nil && c.hasStubBody(f.definition) {
			s.invalidate(r) // before a goroutine can call it
		} else {
			compiled[r] = f
		}
	}

	body = program.Commit()
	if c.wrapper != nil {
		c.recompiled.Replace(program.Literal())
	}
	c.commit()
	c.noteDeclarations()
	variables := map[string]meaning{}
	for statement := range c.definers {
		for _, d := range c.definedBy(statement) {
			variables[d.name] = d
		}
	}
	for r, f := range compiled {
		s.track(r, func(name string) meaning {
			for _, meanings := range []map[string]meaning{f.uses, variables} {
				if m := meanings[name]; m != nil {
					return m
				}
			}
			return s.names[name]
		})
	}
	if program.ReplacesTypes {
		changed := slices.Collect(maps.Keys(c.methodSets()))
		s.refreshInterfaces(func(t fragment) bool {
			parts := t.pinned()
			return slices.ContainsFunc(changed, func(d *definition) bool { return parts[d.name] == d })
		})
	}
	s.pending = slices.AppendSeq(s.pending, maps.Keys(variables))
	return body, nil
}

// nameAfter gives the literals inside a recompiled function the names that they
// had in tracebacks.
func nameAfter(program *lower.Program, name string) {
	madeUp := program.Literal().Name
	for _, code := range program.Codes() {
		if rest, ok := strings.CutPrefix(code.Name, madeUp); ok {
			code.Name = name + rest
		}
	}
}

// commit adds the cell's imports and declarations to the session.
func (c *Checked) commit() {
	s := c.session
	if c.wrapper == nil && c.redefined == nil {
		// The last cell is over. Its functions were compiled with its variables,
		// and must go back to the older ones where it did not reach a declaration.
		for _, name := range s.pending {
			s.invalidateUsers(name)
		}
		s.pending = nil
	}
	for _, t := range c.changedTypes() {
		s.invalidateUsersOfMethods(t, c.Cell.Source)
	}
	for t, methods := range c.methodSets() {
		for name, old := range t.methods {
			if now := methods[name]; now == nil || now.slot != old.slot {
				if t.removedBy == nil {
					t.removedBy = map[string]string{}
				}
				t.removedBy[old.slot] = c.Cell.Source.Name + " changed the methods of " + t.name
			}
		}
		t.methods = methods
	}
	for d := range c.redeclared {
		d.source = c.Cell.Source
	}
	c.commitRestored()
	for _, d := range c.methods {
		if s.methodCells[d.receiver.name] == nil {
			s.methodCells[d.receiver.name] = map[string]string{}
		}
		s.methodCells[d.receiver.name][d.name] = d.source.Name
	}
	for name, m := range c.imports {
		s.bind(name, m)
	}
	for _, d := range slices.AppendSeq(slices.Concat(c.derived, c.methods), maps.Values(c.declared)) {
		switch d.kind {
		case Variable:
		case Method:
			s.addDependent(d)
		default:
			if old, ok := s.names[d.name].(*definition); ok && old.kind == Variable && !d.isGeneric && d.slot == functionSlot(d.name, old.slot) {
				s.linker.RedefineAsFunction(d.name, old.slot, old.storage)
			}
			s.bind(d.name, d)
		}
	}
}

// bind gives a name a meaning, for later cells and for older code.
func (s *Session) bind(name string, m meaning) {
	s.retire(name, m)
	s.names[name] = m
	if d, ok := m.(*definition); ok {
		s.addDependent(d)
	}
	s.invalidateUsers(name)
}

// definedBy returns what one call of DefinedName announces.
func (c *Checked) definedBy(statement int) (definitions []*definition) {
	for _, name := range c.definers[statement] {
		definitions = append(definitions, c.definitions[c.Info.ObjectOf(name)])
	}
	return definitions
}

// Defined makes the variables of one statement visible to later cells and to older
// code, once it has run. Its argument is the one that the cell gave DefinedName.
func (c *Checked) Defined(statement int) {
	s := c.session
	for i, d := range c.definedBy(statement) {
		c.noteComputed(d, c.Info.ObjectOf(c.definers[statement][i]).Type())
		isChange := versionOf(s.names[d.name]) != d.version
		if s.bind(d.name, d); d.kind == Variable {
			d.source = c.Cell.Source
			s.linker.RedefineAsVariable(d.name, d.slot, d.storage)
		}
		if isChange && len(s.dependents[d.name]) > 0 {
			s.deriveAfter(c.Cell.Source, d.name)
		}
	}
}

// Forget removes names. Compiled code keeps what they meant until they are declared
// again, except for the methods of types that are gone: the runtime never frees
// those, so they would keep the variables that they use for ever.
func (s *Session) Forget(names ...string) {
	functions := map[string]bool{}
	for _, name := range names {
		delete(s.names, name)
		delete(s.retired, name)
		delete(s.provenance, name)
		delete(s.methodCells, name)
		functions[name] = true
		// A function that takes the name later has a new slot, whatever its type.
		forgotten := routineSet{}
		for _, routines := range s.users.byName[name] {
			maps.Copy(forgotten, routines)
		}
		s.users.byName[name] = map[string]routineSet{"": forgotten}
	}
	s.linker.DropSlots(functions)

	for name, versions := range s.users.byName {
		for r := range versions[""] {
			used, ok := r.written.mentions[name]
			if ok && (used.kind == Variable || used.kind == Function) && r.method != nil && !s.isCurrent(r.method.receiver) {
				s.invalidate(r)
			}
		}
	}
}
