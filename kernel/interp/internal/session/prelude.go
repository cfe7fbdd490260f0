package session

import (
	"go/ast"
)

// preludeText returns the fragment that stands for d in this cell's prelude.
func (c *Checked) preludeText(d *definition) fragment {
	if d == c.rebuild {
		return d.written
	}
	return d.declaration
}

// buildPrelude parses the earlier definitions that the visible names need.
func (c *Checked) buildPrelude(visible map[string]meaning) []*ast.File {
	needed := c.session.newClosure(c.preludeText)
	needed.methods = c.keptMethods
	for _, d := range c.declared {
		needed.seen[d] = true // the cell has them
	}
	for m := range sortedValues(visible) {
		needed.add(m)
	}
	for _, method := range c.methods {
		needed.add(method.receiver)
	}
	for d := range c.redeclared {
		needed.add(d)
	}
	if c.rebuild != nil {
		needed.add(c.rebuild)
	}

	var files []*ast.File
	for _, d := range needed.definitions {
		f := c.preludeText(d)
		file := c.Files.ParseDeclaration(f.text, f.source, f.offset)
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

// declaredName returns the one name that a prelude file declares.
func declaredName(file *ast.File) *ast.Ident {
	declaration, ok := file.Decls[0].(*ast.GenDecl)
	if !ok {
		return file.Decls[0].(*ast.FuncDecl).Name
	}
	return specNames(declaration.Specs[0])[0]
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
// that came with the last declaration.
func (c *Checked) keptMethods(d *definition) map[string]*definition {
	kept := map[string]*definition{}
	for name, method := range d.methods {
		if !c.redeclared[d] || method.source != d.source {
			kept[name] = method
		}
	}
	for _, method := range c.methods {
		if method.receiver == d {
			delete(kept, method.name)
		}
	}
	return kept
}
