package library

import (
	"cmp"
	"embed"
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/kernel/interp/internal/source"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// embedFiles gives each variable under a go:embed directive its share of the package's embedded files.
func embedFiles(pkg *source.Package, files map[string]string) error {
	pkg.Embedded = map[*types.Var]any{}
	for _, file := range pkg.Files {
		for _, declaration := range file.Decls {
			group, ok := declaration.(*ast.GenDecl)
			if !ok || group.Tok != token.VAR {
				continue
			}
			after := group.Lparen
			if !after.IsValid() {
				after = endBefore(file, group)
			}
			for _, spec := range group.Specs {
				patterns := patternsBetween(file, after, spec.Pos())
				if after = spec.End(); patterns == nil {
					continue
				}
				v := pkg.Info.Defs[spec.(*ast.ValueSpec).Names[0]].(*types.Var)
				if pkg.Embedded[v] = embeddedValue(v.Type(), matching(files, patterns)); pkg.Embedded[v] == nil {
					problem := source.Diagnostic(v.Pos(), "go:embed needs an embed.FS, or else a string or a []byte and just one file")
					return &Error{Path: pkg.Types.Path(), Problems: []syntax.Diagnostic{problem}, Err: errors.New("it does not compile")}
				}
			}
		}
	}
	return nil
}

// endBefore returns where the declaration before one ends.
func endBefore(file *ast.File, declaration ast.Decl) token.Pos {
	if len(file.Comments) == 0 {
		return token.NoPos
	}
	if i := slices.Index(file.Decls, declaration); i > 0 {
		return file.Decls[i-1].End()
	}
	return file.Name.End()
}

// patternsBetween returns those of the directives in a stretch of a file.
func patternsBetween(file *ast.File, start, end token.Pos) (patterns []string) {
	for _, group := range file.Comments {
		if group.Pos() < start || group.Pos() > end {
			continue
		}
		for _, comment := range group.List {
			rest, ok := strings.CutPrefix(strings.ReplaceAll(comment.Text, "\t", " "), "//go:embed ")
			for rest = strings.TrimSpace(rest); ok && rest != ""; rest = strings.TrimSpace(rest) {
				pattern, after, _ := strings.Cut(rest, " ")
				if quoted, err := strconv.QuotedPrefix(rest); err == nil {
					pattern, _ = strconv.Unquote(quoted)
					after = rest[len(quoted):]
				}
				patterns, rest = append(patterns, pattern), after
			}
		}
	}
	return patterns
}

// matching returns the files that a pattern names, or that are in a folder that it names.
// Below such a folder, hidden ones count only after "all:".
func matching(files map[string]string, patterns []string) map[string]string {
	matched := maps.Clone(files)
	maps.DeleteFunc(matched, func(name, _ string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			pattern, takesHidden := strings.CutPrefix(pattern, "all:")
			for within := name; within != "."; within = path.Dir(within) {
				if matches, _ := path.Match(pattern, within); matches { // the go command has checked the pattern
					return true
				}
				if first := path.Base(within)[0]; !takesHidden && (first == '.' || first == '_') {
					break
				}
			}
			return false
		})
	})
	return matched
}

// embeddedValue returns a value with the layout of t, or nil if t cannot hold the files.
func embeddedValue(t types.Type, files map[string]string) any {
	if types.TypeString(types.Unalias(t), nil) == "embed.FS" {
		return newFS(files)
	}
	if len(files) != 1 {
		return nil
	}
	text := slices.Collect(maps.Values(files))[0]
	if types.Identical(t.Underlying(), types.Typ[types.String]) {
		return text
	}
	if slice, ok := t.Underlying().(*types.Slice); ok && types.Identical(slice.Elem().Underlying(), types.Typ[types.Byte]) {
		return []byte(text)
	}
	return nil
}

// newFS does what the compiler does for an embed.FS. That points to a list of the files
// and of their folders, whose names end in a slash, sorted by folder and then by name.
func newFS(files map[string]string) (fs embed.FS) {
	contents := maps.Clone(files)
	for name := range files {
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			contents[folder+"/"] = ""
		}
	}
	names := slices.SortedFunc(maps.Keys(contents), func(a, b string) int {
		a, b = strings.TrimSuffix(a, "/"), strings.TrimSuffix(b, "/")
		return cmp.Or(strings.Compare(path.Dir(a), path.Dir(b)), strings.Compare(path.Base(a), path.Base(b)))
	})
	field := func(v reflect.Value, name string) reflect.Value {
		return rtype.As(v.FieldByName(name).Type(), v.FieldByName(name))
	}
	pointer := field(reflect.ValueOf(&fs).Elem(), "files")
	pointer.Set(reflect.New(pointer.Type().Elem()))
	pointer.Elem().Set(reflect.MakeSlice(pointer.Type().Elem(), len(names), len(names)))
	for i, name := range names {
		field(pointer.Elem().Index(i), "name").SetString(name)
		field(pointer.Elem().Index(i), "data").SetString(contents[name])
	}
	return fs
}
