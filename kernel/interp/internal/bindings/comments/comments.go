// Package comments reads the doc comments of a package from its source.
package comments

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
)

// Read returns the doc comments of the exported names in the named files. A key
// is "Name", "Type.Method" or "Type.Field", or "" for the package itself.
func Read(filenames []string) (map[string]string, error) {
	docs := table{}
	fset := token.NewFileSet()
	for _, filename := range filenames {
		file, err := parser.ParseFile(fset, filename, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		docs.add("", file.Doc)
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				docs.addFunc(decl)
			case *ast.GenDecl:
				docs.addGroup(decl)
			}
		}
	}
	return docs, nil
}

type table map[string]string

// add records the first of the comments that has any text.
func (t table) add(key string, comments ...*ast.CommentGroup) {
	if key != "" && !token.IsExported(key[strings.LastIndex(key, ".")+1:]) {
		return
	}
	if i := slices.IndexFunc(comments, func(c *ast.CommentGroup) bool { return c.Text() != "" }); i >= 0 {
		t[key] = strings.TrimSpace(comments[i].Text())
	}
}

func (t table) addFunc(decl *ast.FuncDecl) {
	key := decl.Name.Name
	if decl.Recv != nil {
		key = TypeName(decl.Recv.List[0].Type) + "." + key
	}
	t.add(key, decl.Doc)
}

func (t table) addGroup(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				t.add(name.Name, spec.Doc, spec.Comment, decl.Doc)
			}
		case *ast.TypeSpec:
			t.add(spec.Name.Name, spec.Doc, decl.Doc, spec.Comment)
			switch typ := spec.Type.(type) {
			case *ast.StructType:
				t.addMembers(spec.Name.Name, typ.Fields)
			case *ast.InterfaceType:
				t.addMembers(spec.Name.Name, typ.Methods)
			}
		}
	}
}

func (t table) addMembers(owner string, members *ast.FieldList) {
	for _, member := range members.List {
		if member.Names == nil {
			t.add(owner+"."+TypeName(member.Type), member.Doc, member.Comment)
		}
		for _, name := range member.Names {
			t.add(owner+"."+name.Name, member.Doc, member.Comment)
		}
	}
}

// TypeName returns the bare name of a receiver's or an embedded field's type.
func TypeName(expr ast.Expr) string {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.SelectorExpr:
		return expr.Sel.Name
	case *ast.StarExpr:
		return TypeName(expr.X)
	case *ast.IndexExpr:
		return TypeName(expr.X)
	case *ast.IndexListExpr:
		return TypeName(expr.X)
	}
	return ""
}
