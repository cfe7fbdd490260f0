package session

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

var uniqueName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\pL\pN_]+` + syntax.Marker + `\d+`) })

// Plain returns text with the names that the user knows in place of unique ones.
// A type that has been declared anew since is told apart by its cell.
func (c *Checked) Plain(text string) string {
	text = strings.ReplaceAll(text, " in argument to "+ShowName, "")
	return uniqueName().ReplaceAllStringFunc(text, func(unique string) string {
		name := syntax.Plain(unique)
		if d := c.definitions[c.Package.Scope().Lookup(unique)]; d != nil && d.kind == Type && c.lookUp(name) != d {
			return fmt.Sprintf("%s (as declared in %s)", name, d.source.Name)
		}
		return name
	})
}

// maxHints is how many errors are examined for a hint, each in a pass over the cell.
const maxHints = 50

// report adds a checker's error to the problems, in the user's terms.
func (c *Checked) report(err types.Error) {
	name, isUndefined := strings.CutPrefix(err.Msg, "undefined: ")
	if isContinuation(err) || isUndefined && slices.Contains(c.missingImports, name) {
		return // it only adds to an error that is reported
	}
	problem := c.Files.Diagnostic(err.Pos, c.Plain(err.Msg))
	if len(c.Problems) < maxHints {
		problem.Message += cmp.Or(c.shadowingHint(err.Pos), c.outdatedHint(err), c.reloadedHint(err), c.droppedMethodHint(err), c.habitHint(err))
	}
	c.Problems = append(c.Problems, problem)
}

// isContinuation reports whether an error only adds a place to the one before it.
func isContinuation(err types.Error) bool { return strings.HasPrefix(err.Msg, "\t") }

// outdatedHint explains an error about a type that has been declared anew, by the
// variables that still have the old one.
func (c *Checked) outdatedHint(err types.Error) (hint string) {
	for _, unique := range uniqueName().FindAllString(err.Msg, -1) {
		old := c.definitions[c.Package.Scope().Lookup(unique)]
		if old == nil || old.kind != Type || c.lookUp(old.name) == old {
			continue
		}
		outdated, edited := map[string][]string{}, []string{old.name} // variables by cell
		if now, ok := c.lookUp(old.name).(*definition); ok {
			edited = now.lastChange().names
		}
		for m := range sortedValues(c.session.names) {
			if v, ok := m.(*definition); ok && v.kind == Variable && c.prelude[v] != nil && v.declaration.pinned()[old.name] == old {
				outdated[v.source.Name] = append(outdated[v.source.Name], v.name)
			}
		}
		for _, cell := range slices.Sorted(maps.Keys(outdated)) {
			verb := "was"
			if len(outdated[cell]) > 1 {
				verb = "were"
			}
			hint += fmt.Sprintf("; %s %s made before %s changed, so run %s again", list(outdated[cell]), verb, list(edited), cell)
		}
		break
	}
	return hint
}

var missingMethod = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:has no field or|missing) method ([\pL\pN_]+)`)
})

// droppedMethodHint explains an error about a method that a type had until an edit.
func (c *Checked) droppedMethodHint(err types.Error) string {
	match := missingMethod().FindStringSubmatch(err.Msg)
	if match == nil {
		return ""
	}
	for _, unique := range uniqueName().FindAllString(err.Msg, -1) {
		t := c.definitions[c.Package.Scope().Lookup(unique)]
		if t == nil || t.kind != Type || c.lookUp(t.name) != t {
			continue
		}
		methods, isTouched := c.methodSets()[t]
		if !isTouched {
			methods = t.methods
		}
		if method, cell := methods[match[1]], c.session.methodCells[t.name][match[1]]; method != nil && method.broken != "" {
			return "; " + method.broken
		} else if method == nil && cell != "" {
			return fmt.Sprintf("; %s was declared again without the methods from its own cell, so copy %s from %s, or edit the type there and run that again", t.name, match[1], cell)
		}
	}
	return ""
}

// shadowingHint explains an error at a position where one of the user's names
// hides a package or a built-in name.
func (c *Checked) shadowingHint(position token.Pos) string {
	isUsers := func(name *ast.Ident) bool {
		obj := c.Info.Uses[name]
		_, isPackage := obj.(*types.PkgName)
		return obj != nil && obj.Pkg() == c.Package && !isPackage
	}
	for _, file := range []*ast.File{c.Cell.Statements, c.Cell.Declarations} {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.SelectorExpr:
				name, ok := node.X.(*ast.Ident)
				if !ok || position != node.Sel.Pos() && position != name.Pos() || !isUsers(name) {
					continue
				}
				if path, ok := bindings.ByName(name.Name); ok {
					if pkg, err := bindings.Import(path); err == nil && pkg.Scope().Lookup(node.Sel.Name) != nil {
						return fmt.Sprintf("; your own %s hides the package %q: rename it, or import the package under another name", name.Name, path)
					}
				}
			case *ast.Ident:
				if node.Pos() == position && types.Universe.Lookup(node.Name) != nil && isUsers(node) {
					return fmt.Sprintf("; your own %s hides the built-in one: rename it, and forget the old name with %%reset %[1]s", node.Name)
				}
			}
		}
	}
	return ""
}
