package session

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// In const a = "x"; const b = a + a; const c = b + b, each line doubles the last, and
// forty lines describe more than any machine holds. Types can grow alike. The checker
// would expand them and cannot be stopped, so their sizes are first estimated from the
// text. Scopes are not known yet: if two constants are called a, the larger counts.
const (
	maxConstantBytes = 16 << 20
	maxTypeParts     = 1_000_000
	maxTypeDepth     = 200
)

// A sizer measures the constants and types in the files of one check.
type sizer struct {
	visible   map[string]meaning
	constants map[string][]ast.Expr
	types     map[string][]*ast.TypeSpec

	lengths map[string]int
	joined  int             // the bytes of all sums of string constants
	open    map[string]bool // the types that are being expanded
	parts   int
	steps   int // of expand, which tries every type of a name, though only one adds parts
	tooDeep bool
}

// checkSizes reports whether the files are within the limits, and notes a problem if not.
func (c *Checked) checkSizes(files []*ast.File, visible map[string]meaning) bool {
	s := sizer{
		visible: visible, constants: map[string][]ast.Expr{}, types: map[string][]*ast.TypeSpec{},
		lengths: map[string]int{}, open: map[string]bool{},
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if group, ok := node.(*ast.GenDecl); ok {
				s.declare(group)
			}
		}
	}
	excess := ""
	measure := func(node ast.Node, ancestors []ast.Node) bool {
		if excess != "" {
			return false
		}
		switch node := node.(type) {
		case *ast.BinaryExpr:
			if _, isPart := ancestors[len(ancestors)-1].(*ast.BinaryExpr); !isPart {
				s.join(node, s.length(node))
			}
		case *ast.TypeSpec:
			s.expand(node.Type, expansion{byValue: true})
		case *ast.StructType, *ast.FuncType, *ast.InterfaceType, *ast.ArrayType, *ast.MapType, *ast.ChanType, *ast.StarExpr, *ast.IndexExpr, *ast.IndexListExpr:
			if !isTypeSyntax(ancestors[len(ancestors)-1]) {
				s.expand(node.(ast.Expr), expansion{})
			}
		}
		if excess = s.excess(); excess != "" {
			c.problem(node.Pos(), excess)
		}
		return true
	}
	for _, file := range files {
		ast.PreorderStack(file, nil, measure)
	}
	return excess == ""
}

func (s *sizer) excess() string {
	switch {
	case s.joined > maxConstantBytes:
		return fmt.Sprintf("the string constants that this cell joins are larger than the limit of %d MiB", maxConstantBytes>>20)
	case s.tooDeep:
		return fmt.Sprintf("this type nests deeper than the limit of %d", maxTypeDepth)
	case s.parts > maxTypeParts:
		return fmt.Sprintf("written out in full, the types of this cell have more parts than the limit of %d", maxTypeParts)
	}
	return ""
}

// isTypeSyntax reports whether expand has covered the children of a node.
func isTypeSyntax(node ast.Node) bool {
	switch node.(type) {
	case *ast.TypeSpec, *ast.Field, *ast.ArrayType, *ast.MapType, *ast.ChanType, *ast.StarExpr, *ast.IndexExpr, *ast.IndexListExpr:
		return true
	}
	return false
}

func (s *sizer) declare(group *ast.GenDecl) {
	var values []ast.Expr // a constant without any repeats the last
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			name := syntax.Plain(spec.Name.Name)
			s.types[name] = append(s.types[name], spec)
		case *ast.ValueSpec:
			if len(spec.Values) > 0 {
				values = spec.Values
			}
			for i, name := range spec.Names {
				if name := syntax.Plain(name.Name); group.Tok == token.CONST && i < len(values) {
					s.constants[name] = append(s.constants[name], values[i])
				}
			}
		}
	}
}

// join counts an expression of that length, if it is a sum.
func (s *sizer) join(expression ast.Expr, bytes int) {
	if _, isSum := ast.Unparen(expression).(*ast.BinaryExpr); isSum {
		s.joined += bytes
	}
}

// length bounds the bytes of an expression, if that is a string constant. Even an
// empty one counts, since joining it takes time.
func (s *sizer) length(expression ast.Expr) (bytes int) {
	switch e := ast.Unparen(expression).(type) {
	case *ast.BasicLit:
		if e.Kind == token.STRING {
			return len(e.Value)
		}
	case *ast.Ident:
		if _, known := s.lengths[e.Name]; !known {
			s.lengths[e.Name] = 0 // ends a cycle
			for _, value := range s.constants[e.Name] {
				bytes = max(bytes, s.length(value))
			}
			s.lengths[e.Name] = bytes
		}
		return s.lengths[e.Name]
	case *ast.SelectorExpr:
		if pkg, ok := s.visible[calledName(e.X)].(*types.Package); ok {
			if member, ok := pkg.Scope().Lookup(e.Sel.Name).(*types.Const); ok && member.Val().Kind() == constant.String {
				return len(member.Val().ExactString())
			}
		}
	case *ast.BinaryExpr:
		x, y := s.length(e.X), s.length(e.Y)
		if e.Op == token.ADD && x > 0 && y > 0 {
			return min(x+y, maxConstantBytes+1)
		}
		s.join(e.X, x)
		s.join(e.Y, y)
	case *ast.CallExpr: // a conversion, min or max
		name := calledName(e.Fun)
		if name == "string" {
			bytes = len(`"\U0010ffff"`)
		}
		if name == "string" || name == "min" || name == "max" || s.types[name] != nil {
			for _, argument := range e.Args {
				bytes = max(bytes, s.length(argument))
			}
		}
	}
	return bytes
}

// calledName returns the last name of x or p.x, or "".
func calledName(expression ast.Expr) string {
	switch e := ast.Unparen(expression).(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}

// An expansion is a place inside a type.
type expansion struct {
	depth int
	// byValue is set where no pointer leads here. Elsewhere a defined type is only its name.
	byValue bool
	// arguments has the parts of what each type parameter stands for.
	arguments map[string]int
}

// expand counts the parts of a type as if it were written out in full, up to the limit.
func (s *sizer) expand(t ast.Expr, at expansion) {
	if s.tooDeep || s.parts > maxTypeParts {
		return
	}
	s.parts++
	if s.steps++; s.steps > 10*maxTypeParts {
		s.parts = s.steps
	}
	inner, indirect := at, at
	inner.depth++
	indirect.depth, indirect.byValue = inner.depth, false
	s.tooDeep = at.depth > maxTypeDepth
	switch t := ast.Unparen(t).(type) {
	case *ast.Ident:
		s.expandName(t, nil, at)
	case *ast.IndexExpr:
		s.expandName(t.X, []ast.Expr{t.Index}, at)
	case *ast.IndexListExpr:
		s.expandName(t.X, t.Indices, at)
	case *ast.StructType:
		s.expandFields(t.Fields, inner)
	case *ast.InterfaceType:
		s.expandFields(t.Methods, inner)
	case *ast.FuncType:
		s.expandFields(t.Params, indirect)
		s.expandFields(t.Results, indirect)
	case *ast.ArrayType:
		if t.Len == nil {
			inner = indirect
		}
		s.expand(t.Elt, inner)
	case *ast.MapType:
		s.expand(t.Key, indirect)
		s.expand(t.Value, indirect)
	case *ast.ChanType:
		s.expand(t.Value, indirect)
	case *ast.StarExpr:
		s.expand(t.X, indirect)
	case *ast.Ellipsis:
		s.expand(t.Elt, indirect)
	case *ast.BinaryExpr: // a union
		s.expand(t.X, at)
		s.expand(t.Y, at)
	}
}

func (s *sizer) expandFields(fields *ast.FieldList, at expansion) {
	if fields == nil {
		return
	}
	for _, field := range fields.List {
		for range max(len(field.Names), 1) {
			s.expand(field.Type, at)
		}
	}
}

func (s *sizer) expandName(generic ast.Expr, arguments []ast.Expr, at expansion) {
	sizes := make([]int, len(arguments))
	for i, argument := range arguments {
		before := s.parts
		s.expand(argument, expansion{at.depth + 1, at.byValue, at.arguments})
		sizes[i] = s.parts - before
	}
	name, ok := generic.(*ast.Ident)
	if !ok {
		return
	}
	if parts, isParameter := at.arguments[name.Name]; isParameter {
		s.parts += parts
		return
	}
	plain := syntax.Plain(name.Name)
	if s.open[plain] {
		return
	}
	s.open[plain] = true
	defer delete(s.open, plain)
	before, most := s.parts, s.parts
	for _, spec := range s.types[plain] {
		if !at.byValue && !spec.Assign.IsValid() {
			continue
		}
		inside := expansion{depth: at.depth, byValue: at.byValue}
		if spec.TypeParams != nil {
			inside.arguments = map[string]int{}
			for _, field := range spec.TypeParams.List {
				for _, parameter := range field.Names {
					if i := len(inside.arguments); i < len(sizes) {
						inside.arguments[parameter.Name] = sizes[i]
					}
				}
			}
		}
		s.parts = before
		s.expand(spec.Type, inside)
		most = max(most, s.parts)
	}
	s.parts = most
}
