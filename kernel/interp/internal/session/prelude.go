package session

import (
	"go/ast"
	"go/token"
)

// stubBody suits a function with any results.
const stubBody = "{ for {} }"

// preludeText returns the fragment that stands for d in this cell's prelude.
func (c *Checked) preludeText(d *definition) fragment {
	if c.hasStubBody(d) {
		f := d.written
		f.text, f.mentions = f.text[:d.outline.bodyAt]+stubBody, nil
		return f
	}
	if c.derivedFrom[d] != nil {
		return d.written
	}
	return d.declaration
}

// buildPrelude parses the earlier definitions that the visible names need.
func (c *Checked) buildPrelude(visible map[string]meaning) []*ast.File {
	needed := &dependencies{current: c.current, text: c.preludeText, methods: c.keptMethods, seen: map[*definition]bool{}}
	for _, d := range c.declared {
		needed.seen[d] = true // the cell has them
	}
	for m := range sortedValues(visible) {
		needed.add(m)
	}
	for _, method := range c.newMethods() {
		needed.add(method.receiver)
	}
	for d := range c.redeclared {
		needed.add(d)
	}
	for d := range sortedValues(c.restored) {
		needed.add(d)
	}
	for _, d := range c.derived {
		needed.add(d)
	}
	if c.wrapper != nil {
		needed.add(c.wrapper)
	}

	var files []*ast.File
	for _, d := range needed.definitions {
		f := c.preludeText(d)
		file := c.Files.ParseDeclaration(f.prefix, f.text, f.source, f.offset)
		if c.derivedFrom[d] != nil {
			if d.kind == Constant {
				isolateConstant(file.Decls[0].(*ast.GenDecl), d.name)
			}
			c.named[d] = declaredName(file)
		}
		if d.kind == Method {
			receiverName(file.Decls[0].(*ast.FuncDecl)).Name = d.receiver.unique
		} else {
			declaredName(file).Name = d.unique
		}
		c.prelude[d] = file
		files = append(files, file)
	}
	return files
}

// isolateConstant leaves one constant of a group, last, so that its iota is the same.
func isolateConstant(group *ast.GenDecl, name string) {
	index, alone := constantSpec(group, name)
	for i, spec := range group.Specs[:index] {
		zero := &ast.BasicLit{ValuePos: spec.Pos(), Kind: token.INT, Value: "0"}
		group.Specs[i] = &ast.ValueSpec{Names: []*ast.Ident{{NamePos: spec.Pos(), Name: "_"}}, Values: []ast.Expr{zero}}
	}
	group.Specs = append(group.Specs[:index], alone)
}

// declaredName returns the one name that a prelude file declares.
func declaredName(file *ast.File) *ast.Ident {
	declaration, ok := file.Decls[0].(*ast.GenDecl)
	if !ok {
		return file.Decls[0].(*ast.FuncDecl).Name
	}
	return specNames(declaration.Specs[len(declaration.Specs)-1])[0]
}

func specNames(spec ast.Spec) []*ast.Ident {
	switch spec := spec.(type) {
	case *ast.TypeSpec:
		return []*ast.Ident{spec.Name}
	case *ast.ValueSpec:
		return spec.Names
	}
	return nil
}

// receiverName returns the name of a method's type, or nil if it has none.
func receiverName(method *ast.FuncDecl) *ast.Ident {
	if len(method.Recv.List) == 0 {
		return nil
	}
	for t := method.Recv.List[0].Type; ; {
		switch inner := ast.Unparen(t).(type) {
		case *ast.StarExpr:
			t = inner.X
		case *ast.IndexExpr:
			t = inner.X
		case *ast.IndexListExpr:
			t = inner.X
		case *ast.Ident:
			return inner
		default:
			return nil
		}
	}
}

// keptMethods returns the methods of an earlier type that this cell leaves in
// place: not those that it replaces, nor, if it declares the type again, those
// that came with the last declaration. A restored type has all of its methods anew.
func (c *Checked) keptMethods(d *definition) map[string]*definition {
	kept := map[string]*definition{}
	if c.restored[d.name] == d {
		return kept
	}
	for name, method := range d.methods {
		if !c.redeclared[d] || method.source != d.source {
			kept[name] = method
		}
	}
	for _, replacements := range [][]*definition{c.methods, c.derived} {
		for _, method := range replacements {
			if method.receiver == d {
				delete(kept, method.name)
			}
		}
	}
	return kept
}
