package assist

import (
	"cmp"
	"go/ast"
	"go/build"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/base/texts"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A Match is one way to finish a word.
type Match struct {
	Text string
	// Kind is "function", "variable", "type", "constant", "package", "field",
	// "method", "keyword", "magic" or "path".
	Kind string
	// Detail is a few words, such as a type.
	Detail string
}

// placeholder stands for the word that is being typed.
const placeholder = "_cursor_"

// Complete returns the ways to finish the word at an offset, in order, and where
// the text that they replace starts.
func (a Assistant) Complete(text string, offset int) (start int, matches []Match) {
	p := locate(text, offset)
	switch start = p.start; p.kind {
	case inProse:
		return offset, nil
	case inString:
		return completeInString(text, start, offset)
	case inMagicArgument:
		return completeArgument(p, offset)
	case inImportPath:
		for _, path := range slices.Compact(slices.Sorted(slices.Values(append(bindings.Paths(), a.Session.Library.Paths()...)))) {
			matches = append(matches, Match{path, "package", ""})
		}
	case inMagicName:
		for _, magic := range a.Magics {
			matches = append(matches, Match{magic.Name, "magic", magic.Summary})
		}
	case inCode:
		start = syntax.WordStart(text, offset)
		matches = a.completeCode(p.text, start, offset)
	}
	return start, withPrefix(matches, text[start:offset])
}

// withPrefix sorts and returns the matches that start with prefix or, if there
// are none, those that do in another case.
func withPrefix(all []Match, prefix string) []Match {
	matches := slices.DeleteFunc(slices.Clone(all), func(m Match) bool { return !strings.HasPrefix(m.Text, prefix) })
	if len(matches) == 0 {
		matches = slices.DeleteFunc(all, func(m Match) bool { return !hasPrefixInAnyCase(m.Text, prefix) })
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(a.Text, b.Text) })
	return slices.CompactFunc(matches, func(a, b Match) bool { return a.Text == b.Text })
}

func hasPrefixInAnyCase(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func (a Assistant) completeCode(text string, start, offset int) (matches []Match) {
	s := a.examine(text, start, syntax.WordEnd(text, offset), placeholder)
	if s.Checked == nil {
		return nil
	}
	add := func(name string, obj types.Object) {
		if hasPrefixInAnyCase(name, text[start:offset]) {
			matches = append(matches, Match{name, kindOf(obj), shorten(s.detail(obj))})
		}
	}
	if selector := s.selector(); selector != nil {
		for _, member := range s.selectable(selector.X) {
			add(member.Name(), member)
		}
		return matches
	}
	if before := text[:start]; strings.HasSuffix(before, ".") && !strings.HasSuffix(before, "...") {
		return nil // after a number, or what could not be parsed
	}
	fields, onlyFields := s.literalFields()
	for _, field := range fields {
		add(field.Name(), field)
	}
	if onlyFields || len(matches) > 0 && start == offset {
		return matches
	}
	for name, obj := range s.visible() {
		add(name, obj)
	}
	for _, name := range bindings.Names() {
		path, _ := bindings.ByName(name)
		matches = append(matches, Match{name, "package", path})
	}
	for keyword := token.BREAK; keyword.IsKeyword(); keyword++ {
		matches = append(matches, Match{keyword.String(), "keyword", ""})
	}
	return matches
}

// selectable returns what can follow x and a dot.
func (s site) selectable(x ast.Expr) (members []types.Object) {
	if name, ok := x.(*ast.Ident); ok {
		if pkg, ok := s.Info.Uses[name].(*types.PkgName); ok {
			return exportedBy(pkg.Imported())
		}
	}
	operand, ok := s.Info.Types[x]
	if !ok {
		return nil
	}
	members = s.members(operand.Type, operand.Addressable())
	if operand.IsType() {
		members = slices.DeleteFunc(members, func(member types.Object) bool { return kindOf(member) == "field" })
	}
	return members
}

func exportedBy(pkg *types.Package) (members []types.Object) {
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			members = append(members, pkg.Scope().Lookup(name))
		}
	}
	return members
}

// members returns the fields and methods that a cell can select from a value, by name.
func (s site) members(t types.Type, addressable bool) (members []types.Object) {
	var names []string
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			names = append(names, method.Obj().Name())
		}
	}
	seen := map[*types.Var]bool{}
	var addFields func(types.Type)
	addFields = func(t types.Type) {
		for _, field := range fieldsOf(t) {
			if names = append(names, field.Name()); field.Embedded() && !seen[field.Origin()] {
				seen[field.Origin()] = true
				addFields(field.Type())
			}
		}
	}
	addFields(t)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		// Go's own rules settle what is hidden, ambiguous or another package's.
		if member, _, _ := types.LookupFieldOrMethod(t, addressable, s.Package, name); member != nil {
			members = append(members, member)
		}
	}
	return members
}

// fieldsOf returns the fields of a struct, or of the one that t points to.
func fieldsOf(t types.Type) []*types.Var {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if structure, ok := t.Underlying().(*types.Struct); ok {
		return slices.Collect(structure.Fields())
	}
	return nil
}

// literalFields returns the fields that the name could set in a struct literal,
// and whether nothing else can stand there.
func (s site) literalFields() (fields []*types.Var, only bool) {
	if s.name == nil {
		return nil, false
	}
	parent := s.around[0]
	if pair, ok := parent.(*ast.KeyValueExpr); ok && pair.Key == s.name {
		parent = s.around[1]
	}
	literal, ok := parent.(*ast.CompositeLit)
	if !ok || literal.Type == s.name {
		return nil, false
	}
	t := cmp.Or(s.Info.TypeOf(literal), s.Info.TypeOf(literal.Type))
	if t == nil || fieldsOf(t) == nil {
		return nil, false
	}
	var set [][]int // the path to each field that has its value
	for _, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			only = true
			if path := s.keyPath(t, types.ExprString(pair.Key)); path != nil {
				set = append(set, path)
			}
		} else if element != s.name {
			return nil, false // the fields go by position
		}
	}
	for _, member := range s.members(t, false) {
		path := s.keyPath(t, member.Name())
		overlaps := func(other []int) bool {
			common := min(len(path), len(other))
			return slices.Equal(path[:common], other[:common])
		}
		if path != nil && !slices.ContainsFunc(set, overlaps) {
			fields = append(fields, member.(*types.Var))
		}
	}
	return fields, only
}

// keyPath returns the indices that lead to the field which a key sets in a literal
// of t, or nil if there is none. From Go 1.27 on it may be a promoted field.
func (s site) keyPath(t types.Type, key string) []int {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	member, path, throughPointer := types.LookupFieldOrMethod(t, false, s.Package, key)
	if _, isField := member.(*types.Var); !isField || throughPointer {
		return nil
	}
	if len(path) > 1 && !slices.Contains(build.Default.ReleaseTags, "go1.27") {
		return nil
	}
	return path
}

func kindOf(obj types.Object) string {
	switch obj := obj.(type) {
	case *types.PkgName:
		return "package"
	case *types.TypeName:
		return "type"
	case *types.Const, *types.Nil:
		return "constant"
	case *types.Var:
		if obj.IsField() {
			return "field"
		}
		return "variable"
	case *types.Func:
		if obj.Signature().Recv() != nil {
			return "method"
		}
	}
	return "function"
}

// detail returns an object's type or, if it has none, the like.
func (s site) detail(obj types.Object) string {
	switch obj := obj.(type) {
	case *types.PkgName:
		return obj.Imported().Path()
	case *types.Builtin, *types.Nil:
		return "built-in"
	case *types.TypeName:
		switch obj.Type().Underlying().(type) {
		case *types.Struct:
			return "struct"
		case *types.Interface:
			return "interface"
		}
		return s.TypeText(obj.Type().Underlying())
	}
	if obj.Type() == nil || obj.Type() == types.Typ[types.Invalid] {
		return ""
	}
	return s.TypeText(obj.Type())
}

func shorten(detail string) string { return texts.Shorten(detail, 72) }
