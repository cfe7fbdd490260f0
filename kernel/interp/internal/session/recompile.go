package session

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A redefinition only invalidates the routines that were compiled with the old
// meaning. Each is compiled again at its next call, so one that is never called
// again costs nothing, and may stop compiling without harm.

// users lists routines under each name that they follow, by the version that they
// were compiled with. Under a type's unique name are those that depend on its methods.
type users struct {
	byName map[string]map[string]routineSet
	// count is the entries at the last sweep, and added those since.
	count, added int
}

type routineSet = map[*routine]bool

func (u *users) add(name, version string, r *routine) {
	if u.byName[name] == nil {
		u.byName[name] = map[string]routineSet{}
	}
	if u.byName[name][version] == nil {
		u.byName[name][version] = routineSet{}
	}
	u.byName[name][version][r] = true
	const fewestForSweep = 1000
	if u.added++; u.added > max(u.count, fewestForSweep) {
		u.sweep()
	}
}

// sweep drops the routines whose code has been collected.
func (u *users) sweep() {
	u.count, u.added = 0, 0
	maps.DeleteFunc(u.byName, func(_ string, versions map[string]routineSet) bool {
		maps.DeleteFunc(versions, func(_ string, routines routineSet) bool {
			maps.DeleteFunc(routines, func(r *routine, _ bool) bool { return r.code.Value() == nil })
			u.count += len(routines)
			return len(routines) == 0
		})
		return len(versions) == 0
	})
}

// track lists r under all that it depends on, where names mean what current says.
func (s *Session) track(r *routine, current lookup) {
	needed := &dependencies{
		text:    func(d *definition) fragment { return d.declaration },
		methods: func(d *definition) map[string]*definition { return d.methods },
		current: current, seen: map[*definition]bool{},
	}
	follow := func(f fragment) {
		names, followed := f.resolve(current)
		for _, name := range followed {
			s.users.add(name, versionOf(names[name]), r)
		}
		for _, m := range names {
			needed.add(m)
		}
	}
	f := r.written
	f.names = maps.Clone(f.names)
	maps.Copy(f.names, r.typeNames)
	follow(f)
	s.users.add(everyRoutine, "", r)
	for _, member := range r.imported {
		s.users.add(importName(member.Pkg()), "", r)
	}
	for name := range r.signature {
		s.users.add(name, versionOf(current(name)), r)
	}
	for _, d := range needed.definitions {
		if d.kind == Type {
			s.users.add(d.unique, "", r)
		} else if d.isGeneric { // its instances are best made again by their caller
			follow(d.declaration)
		}
	}
}

// invalidateUsers invalidates the routines that were compiled with another meaning
// of the name than it has.
func (s *Session) invalidateUsers(name string) {
	now := versionOf(s.names[name])
	maps.DeleteFunc(s.users.byName[name], func(version string, routines routineSet) bool {
		if version == now {
			return false
		}
		for r := range routines {
			s.invalidate(r)
		}
		return true
	})
}

// invalidateUsersOfMethods invalidates the routines that may call, or box, a type
// whose methods have changed.
func (s *Session) invalidateUsersOfMethods(t *definition, changedBy *syntax.Source) {
	for r := range s.users.byName[t.unique][""] {
		r.lastChange = changedBy.Name + " changed the methods of " + t.name
		s.invalidate(r)
	}
	delete(s.users.byName, t.unique)
}

func (s *Session) invalidate(r *routine) {
	code := r.code.Value()
	if code == nil || r.isStale {
		return
	}
	r.isStale = true
	code.Invalidate(func() error {
		bindings.Mutex.Lock()
		defer bindings.Mutex.Unlock()
		if r.isStale {
			r.isStale, r.err = false, s.recompile(r, code)
			s.track(r, s.meaningOf)
		}
		return r.err
	})
}

// recompile gives a routine's code a body for what its names mean now.
func (s *Session) recompile(r *routine, code *machine.Code) error {
	cure := editAgain(r.written.source)
	if m := r.method; m != nil {
		now := m.receiver.methods[m.name]
		if now != nil && now.broken != "" {
			return errors.New(now.broken)
		}
		if now == nil || now.slot != m.slot {
			return fmt.Errorf("%s is gone, since %s; an interface or a method value still refers to it, so run the cell that made that again",
				r.subject, cmp.Or(m.receiver.removedBy[m.slot], r.lastChange))
		}
		r.subject, r.written, r.outline = now.subject(), now.written, now.outline
		if cure = editAgain(r.written.source); !s.isCurrent(m.receiver) {
			cure = "this value is of an earlier " + m.receiver.name + ", so run the cell that made it again"
		}
	}
	causes := changes(r.written.mentions, s.meaningOf)
	if len(causes) == 0 {
		causes = []string{cmp.Or(r.lastChange, "a cell changed what it uses")}
	}
	if changed := changes(r.signature, s.meaningOf); changed != nil {
		return fmt.Errorf("%s is out of date, since %s, which is in its signature; run the cell that made it again", r.subject, strings.Join(changed, " and "))
	}
	if r.obstacle != "" {
		return fmt.Errorf("%s is out of date, since %s, and cannot be compiled apart from the function that declares %s; run the cell that made it again",
			r.subject, strings.Join(causes, " and "), r.obstacle)
	}

	wrapper := s.newDefinition(Function, "_recompiled", nil)
	wrapper.declaration = r.wrapped()
	if problems := s.compileWrapper(options{wrapper: wrapper, recompiled: code, recompilesMethod: r.method != nil}); problems != nil {
		return errors.New(explain(r.subject, causes, problems[0], cure))
	}
	return nil
}

// compileWrapper gives o.recompiled the body of the first literal in o.wrapper.
func (s *Session) compileWrapper(o options) []syntax.Diagnostic {
	return Guard(func() []syntax.Diagnostic {
		_, problems := s.check(&syntax.Source{}, o).link()
		return problems
	})
}

// explain says why older code no longer compiles, and what to do.
func explain(subject string, causes []string, problem syntax.Diagnostic, cure string) string {
	text := subject + " does not compile"
	if len(causes) > 0 {
		text += ", since " + strings.Join(causes, " and ")
	}
	text += "; " + cure + "\n"
	if problem.Source != nil {
		line, _ := problem.Source.Position(problem.Offset)
		text += fmt.Sprintf("%s, line %d: ", problem.Source.Name, line)
	}
	return text + problem.Message
}

func editAgain(source *syntax.Source) string {
	return "change that back, or mend " + source.Name + " and run it again"
}

// subject names a definition in errors.
func (d *definition) subject() string {
	name := d.name
	if d.kind == Method {
		name = d.receiver.name + "." + name
	}
	return name + " (from " + d.source.Name + ")"
}

func literalSubject(f fragment) string {
	line, _ := f.source.Position(f.offset)
	return fmt.Sprintf("the function literal in %s, line %d,", f.source.Name, line)
}
