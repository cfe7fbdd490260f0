package session

import (
	"cmp"
	"go/ast"
	"go/printer"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"
	"weak"

	"golang.org/x/tools/go/ssa"

	"github.com/gonabla/gonabla/kernel/interp/internal/machine"
	"github.com/gonabla/gonabla/kernel/interp/internal/typemap"
)

// A routine is what it takes to compile one machine.Code again: that of a function,
// a method, an instance of a generic one, or a function literal. Function values
// refer to the code, so its parameters and captured variables keep their types.
//
// Each is compiled again as a literal. For func(x T) T { return x * T(k) } in an
// instance for float32, where k is captured, that is
//
//	func _() { type T = float32; { var k int; { _ = func(x float32) float32 { _ = &k; return x * T(k) }}}}
type routine struct {
	code    weak.Pointer[machine.Code]
	subject string // its name in errors
	written fragment
	outline *outline
	// method is set for a method, which follows its type's method of that name.
	method *definition
	// signature has the types and constants in a literal's signature. It cannot follow those.
	signature map[string]mention

	// These are types, written with the made-up names in typeNames.
	typeArguments, parameters, results, captureTypes []string
	typeNames                                        map[string]meaning
	captures                                         []string
	// outer declares the aliases and constants from the function around a literal.
	outer []string
	// imported is what it uses of packages that could be loaded again.
	imported []types.Object
	// obstacle is a local name that it needs and that no other check can see, or "".
	obstacle string

	// isStale is set while it waits to be compiled again. err is why that last failed.
	isStale bool
	err     error
	// lastChange says how a type or a package that it uses last changed.
	lastChange string
}

// An outline is what a function's body needs from the text around it.
type outline struct {
	// bodyAt is the offset of the opening brace in the function's text.
	bodyAt int
	// The names. Those of a receiver are first.
	typeParameters, parameters, results []string
}

// A function is a declaration or a literal in the files of one check.
type function struct {
	definition *definition // nil for a literal
	written    fragment
	outline    *outline
	uses       map[string]meaning
	signature  map[string]mention
	imported   []types.Object
	// outer are the local names from outside a literal, and constants the
	// declarations of those that are constants.
	outer     []types.Object
	constants []*ast.GenDecl
}

func outlineOf(node ast.Node, body *ast.BlockStmt, signature *types.Signature) *outline {
	o := &outline{bodyAt: int(body.Lbrace - node.Pos())}
	if receiver := signature.Recv(); receiver != nil {
		o.parameters = append(o.parameters, receiver.Name())
	}
	for v := range signature.Params().Variables() {
		o.parameters = append(o.parameters, v.Name())
	}
	for v := range signature.Results().Variables() {
		o.results = append(o.results, v.Name())
	}
	for _, list := range []*types.TypeParamList{signature.RecvTypeParams(), signature.TypeParams()} {
		for parameter := range list.TypeParams() {
			o.typeParameters = append(o.typeParameters, parameter.Obj().Name())
		}
	}
	return o
}

// findFunctions returns the functions in the files, by their syntax. It must see
// the files as the user wrote them.
func (c *Checked) findFunctions(files []*ast.File) map[ast.Node]*function {
	functions := map[ast.Node]*function{}
	add := func(d *definition, node ast.Node) {
		if declaration, ok := node.(*ast.FuncDecl); ok && d.outline != nil && declaration.Body != nil {
			functions[node] = &function{definition: d, written: d.written, outline: d.outline, uses: c.namesIn(node), imported: c.importedIn(node)}
		}
	}
	for d, node := range c.written {
		add(d, node)
	}
	for d, file := range c.prelude {
		add(d, file.Decls[0])
	}
	constants := map[types.Object]*ast.GenDecl{}
	for _, file := range files {
		for _, declaration := range file.Decls {
			var pinned map[string]*definition
			isWrapper := file == c.prelude[c.wrapper]
			if isWrapper {
				pinned = c.pinnedInLiterals(c.wrapper.declaration, c.recompilesMethod)
			} else if f := functions[declaration]; f != nil {
				pinned = c.pinnedInLiterals(f.written, f.definition.kind == Method)
			}
			isTracked := isWrapper // its first literal has a routine already
			for node := range ast.Preorder(declaration) {
				switch node := node.(type) {
				case *ast.GenDecl:
					if node.Tok == token.CONST {
						for _, name := range definedBy(&ast.DeclStmt{Decl: node}) {
							constants[c.Info.Defs[name]] = node
						}
					}
				case *ast.FuncLit:
					if c.Info.TypeOf(node) != nil && !isTracked {
						functions[node] = c.literal(node, constants, pinned)
					}
					isTracked = false
				}
			}
		}
	}
	return functions
}

// pinnedInLiterals returns the types and constants that the literals in a function do not
// follow. A method must go on working for old values, so its literals keep all that it
// is pinned to. Those of a function keep only what is old already.
func (c *Checked) pinnedInLiterals(function fragment, isMethod bool) map[string]*definition {
	pinned := function.pinned()
	maps.DeleteFunc(pinned, func(name string, d *definition) bool { return !isMethod && versionOf(c.current(name)) == d.version })
	return pinned
}

func (c *Checked) literal(node *ast.FuncLit, constants map[types.Object]*ast.GenDecl, pinned map[string]*definition) *function {
	f := &function{written: c.textOf(node), outline: outlineOf(node, node.Body, c.Info.TypeOf(node).(*types.Signature))}
	roots := []ast.Node{node}
	for i := 0; i < len(roots); i++ {
		root := roots[i]
		c.eachUse(root, func(_ string, obj types.Object) {
			_, isImport := obj.(*types.PkgName)
			isLocal := !isImport && obj.Pkg() == c.Package && obj.Parent() != nil && c.definitions[obj] == nil
			if !isLocal || root.Pos() <= obj.Pos() && obj.Pos() < root.End() || slices.Contains(f.outer, obj) {
				return
			}
			if group := constants[obj]; group == nil {
				f.outer = append(f.outer, obj)
			} else if !slices.Contains(f.constants, group) {
				f.constants, roots = append(f.constants, group), append(roots, group)
			}
		})
	}
	slices.SortFunc(f.constants, func(a, b *ast.GenDecl) int { return cmp.Compare(a.Pos(), b.Pos()) })

	f.uses, f.imported = c.namesIn(roots...), c.importedIn(node)
	inSignature := c.namesIn(node.Type)
	f.signature = map[string]mention{}
	f.written.setNames(f.uses, func(name string, d *definition) bool {
		if (d.kind == Type || d.kind == Constant) && inSignature[name] != nil && pinned[name] != d {
			f.signature[name] = mention{d.kind, d.version}
			return true
		}
		return pinned[name] == d
	})
	return f
}

// newRoutine returns the routine for one instance of f.
func (c *Checked) newRoutine(f *function, fn *ssa.Function, code *machine.Code) *routine {
	r := &routine{code: weak.Make(code), written: f.written, outline: f.outline, signature: f.signature, imported: f.imported}
	rendered := renderer{c.definitions, map[string]meaning{}}
	write := func(t types.Type) string {
		if r.obstacle = cmp.Or(r.obstacle, c.localTypeIn(t)); r.obstacle != "" {
			return ""
		}
		return rendered.typ(t)
	}
	for _, argument := range fn.TypeArgs() {
		r.typeArguments = append(r.typeArguments, write(argument))
	}
	for _, v := range fn.FreeVars {
		r.captures, r.captureTypes = append(r.captures, v.Name()), append(r.captureTypes, write(v.Type().(*types.Pointer).Elem()))
	}
	for i, parameter := range fn.Params {
		if slice, ok := parameter.Type().(*types.Slice); ok && fn.Signature.Variadic() && i == len(fn.Params)-1 {
			r.parameters = append(r.parameters, "..."+write(slice.Elem()))
		} else {
			r.parameters = append(r.parameters, write(parameter.Type()))
		}
	}
	for result := range fn.Signature.Results().Variables() {
		r.results = append(r.results, write(result.Type()))
	}

	if d := f.definition; d != nil {
		if r.subject = d.subject(); d.kind == Method {
			r.method = d
		}
	} else {
		r.subject = literalSubject(f.written)
		r.outline = &outline{bodyAt: f.outline.bodyAt, parameters: f.outline.parameters, results: f.outline.results}
		for parameter := range fn.TypeParams().TypeParams() {
			r.outline.typeParameters = append(r.outline.typeParameters, parameter.Obj().Name())
		}
		c.declareOuter(f, r, write)
	}
	r.typeNames = rendered.names
	return r
}

// declareOuter fills in r.outer.
func (c *Checked) declareOuter(f *function, r *routine, write func(types.Type) string) {
	for _, obj := range f.outer {
		_, isParameter := obj.Type().(*types.TypeParam)
		if name, ok := obj.(*types.TypeName); ok && !isParameter {
			r.outer = append(r.outer, "type "+name.Name()+" = "+write(name.Type()))
		} else if !ok && !slices.Contains(r.captures, obj.Name()) { // only a constant expression measures it
			r.obstacle = obj.Name()
		}
	}
	for _, group := range f.constants {
		var text strings.Builder
		_ = printer.Fprint(&text, c.Files.FileSet, group) // a Builder does not fail
		r.outer = append(r.outer, text.String())
	}
}

// localTypeIn returns the name of a part of t that is declared inside a function, or "".
func (c *Checked) localTypeIn(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return t.Obj().Name()
	case *types.Named:
		if obj := t.Obj(); typemap.InCell(obj) && c.definitions[obj] == nil {
			return obj.Name()
		}
	}
	for part := range typemap.Parts(t) {
		if name := c.localTypeIn(part); name != "" {
			return name
		}
	}
	return ""
}

// wrapped returns a function that holds the routine as a literal. Each declaration
// before the literal opens a block, since they may hide each other.
func (r *routine) wrapped() fragment {
	f, o := r.written, r.outline
	var declarations []string
	for i, name := range o.typeParameters {
		declarations = append(declarations, "type "+name+" = "+r.typeArguments[i])
	}
	captured := ""
	for i, name := range r.captures {
		declarations = append(declarations, "var "+name+" "+r.captureTypes[i])
		captured += "_ = &" + name + "; " // so that they are captured in this order
	}
	parameters := join(len(r.parameters), ", ", func(i int) string { return cmp.Or(o.parameters[i], "_") + " " + r.parameters[i] })
	results := join(len(r.results), ", ", func(i int) string { return o.results[i] + " " + r.results[i] })
	declarations = append(append(declarations, r.outer...), "_ = func("+parameters+") ("+results+") { "+captured)

	f.prefix = "func _() { " + strings.Join(declarations, "; { ")
	f.text, f.offset = f.text[o.bodyAt+1:]+strings.Repeat("}", len(declarations)), f.offset+o.bodyAt+1
	f.names = latestNames(f.names)
	maps.Copy(f.names, r.typeNames)
	return f
}
