package assist

import (
	"go/ast"
	"go/doc/comment"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/display"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A page is what is known of one name. Any part but the first may be empty.
type page struct {
	declaration, live, doc, methods string
	source, sourceName, members     string
}

// Inspect describes the name at an offset or else the function that is being
// called there. It returns nil if it knows neither.
func (a Assistant) Inspect(text string, offset int) display.Bundle {
	p := locate(text, offset)
	switch p.kind {
	case inProse:
		return nil
	case inMagicName, inMagicArgument:
		return a.magicPage(p.magic).bundle()
	case inImportPath:
		path, _, _ := strings.Cut(text[p.start:], text[p.start-1:p.start])
		return a.packagePage(path).bundle()
	case inCode:
		if found := a.pageAt(p.text, offset); found != nil {
			return found.bundle()
		}
	}
	const mostTries = 4
	for _, level := range slices.Backward(p.open[max(len(p.open)-mostTries, 0):]) {
		if level.token == token.LPAREN && level.callee > 0 {
			if found := a.pageAt(p.text, level.callee); found != nil {
				return found.bundle()
			}
		}
	}
	return nil
}

// Doc describes a magic, an import path, or a name such as x or strings.Builder.Len.
// It returns "" if it knows none of that name.
func (a Assistant) Doc(name string) string {
	found := a.magicPage(name)
	if found == nil && !strings.ContainsAny(name, `/"`) {
		found = a.pageAt(name, len(name))
	}
	if found == nil {
		found = a.packagePage(strings.Trim(name, `"`))
	}
	return found.bundle()[display.Text]
}

func (a Assistant) magicPage(name string) *page {
	for _, magic := range a.Magics {
		if magic.Name == name {
			return &page{declaration: magic.Usage, doc: "This magic " + magic.Summary + "."}
		}
	}
	return nil
}

func (a Assistant) packagePage(path string) *page {
	pkg, err := a.Session.Library.Package(path)
	if err != nil {
		return nil
	}
	var members []string
	for _, member := range exportedBy(pkg) {
		members = append(members, member.Name())
	}
	return &page{
		members:     string(new(comment.Printer).Text(docParser.Parse(strings.Join(members, ", ")))),
		declaration: "package " + pkg.Name() + ` // import "` + path + `"`,
		doc:         bindings.Doc(types.NewPkgName(token.NoPos, nil, pkg.Name(), pkg)),
	}
}

// pageAt describes the identifier that touches an offset.
func (a Assistant) pageAt(text string, offset int) *page {
	start, end := syntax.WordStart(text, offset), syntax.WordEnd(text, offset)
	word := text[start:end]
	if !token.IsIdentifier(word) {
		return nil
	}
	s := a.examine(text, start, end, word)
	if s.name == nil {
		return nil
	}
	obj, selector := s.Info.ObjectOf(s.name), s.selector()
	var expression ast.Expr = s.name
	switch {
	case selector != nil:
		expression = selector
		if t := s.Info.TypeOf(selector.X); obj == nil && t != nil { // as go doc accepts Builder.Len
			obj, _, _ = types.LookupFieldOrMethod(t, true, s.Package, word)
		}
	case obj == nil:
		obj = s.visible()[word]
	}
	switch obj := obj.(type) {
	case nil:
		if path, ok := bindings.ByName(word); ok && selector == nil {
			return a.packagePage(path)
		}
		return nil
	case *types.PkgName:
		return a.packagePage(obj.Imported().Path())
	case *types.Builtin:
		if signature, doc, ok := strings.Cut(builtins[obj.Name()], "\n"); ok {
			return &page{declaration: "func " + obj.Name() + signature, doc: doc}
		}
	}
	found := &page{declaration: s.declaration(obj)}
	found.live = strings.Join(s.tensorsIn(s.valueOf(expression), types.ExprString(expression), 3), "\n")
	s.document(found, obj)
	if _, isType := obj.(*types.TypeName); isType {
		for _, member := range s.members(obj.Type(), true) {
			if kindOf(member) == "method" {
				found.methods += s.declaration(member) + "\n"
			}
		}
	}
	return found
}

// declaration returns an object's declaration without a body or hidden fields.
func (s site) declaration(obj types.Object) string {
	name := syntax.Plain(obj.Name())
	if obj.Pkg() != nil && obj.Pkg() != s.Package && obj.Parent() == obj.Pkg().Scope() {
		name = obj.Pkg().Name() + "." + name
	}
	switch obj := obj.(type) {
	case *types.Func:
		if receiver := obj.Signature().Recv(); receiver != nil {
			name = "(" + s.TypeText(receiver.Type()) + ") " + name
		}
		return "func " + name + strings.TrimPrefix(s.TypeText(obj.Type()), "func")
	case *types.Const:
		return "const " + name + " " + s.TypeText(obj.Type()) + " = " + obj.Val().String()
	case *types.TypeName:
		if _, ok := obj.Type().Underlying().(*types.Struct); !ok || obj.IsAlias() {
			break
		}
		fields := ""
		for _, field := range fieldsOf(obj.Type()) {
			if field.Exported() || field.Pkg() == s.Package {
				fields += "\n\t" + field.Name() + " " + s.TypeText(field.Type())
			}
		}
		if fields != "" {
			return "type " + s.TypeText(obj.Type()) + " struct {" + fields + "\n}"
		}
		return "type " + s.TypeText(obj.Type()) + " struct"
	}
	return s.Plain(types.ObjectString(obj, s.Qualifier))
}

// document adds an object's doc comment and, for the user's own, its source.
func (s site) document(p *page, obj types.Object) {
	source, offset := s.Origin(obj)
	if source == nil {
		if obj.Pkg() != s.Package {
			p.doc = bindings.Doc(obj)
		}
		return
	}
	text := source.Text
	lineStart := strings.LastIndexByte(text[:offset], '\n') + 1
	start, end := lineStart, syntax.LineEnd(text, offset)
	isHead := false // of a declaration that can take several lines
	for _, item := range syntax.Split(text).Items {
		if item.Kind == syntax.Declaration && lineStart <= item.Start && item.Start <= offset && offset < item.End {
			if isHead = true; kindOf(obj) != "field" && kindOf(obj) != "variable" {
				start, end = item.Start, item.End
			}
		}
	}
	// The comment above a function is not about its parameters.
	if _, isVariable := obj.(*types.Var); !isHead || !isVariable {
		p.doc = commentText(text[syntax.CommentStart(text, offset):lineStart])
		p.source, p.sourceName = strings.TrimSpace(text[start:end]), source.Name
	}
}

func commentText(lines string) string {
	var group ast.CommentGroup
	if lines = strings.TrimSpace(lines); strings.HasPrefix(lines, "/*") && strings.HasSuffix(lines[2:], "*/") {
		return strings.TrimSpace(lines[2 : len(lines)-2])
	}
	for line := range strings.Lines(lines) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "//") {
			group.List = append(group.List, &ast.Comment{Text: line})
		}
	}
	return group.Text()
}

func (p *page) bundle() display.Bundle {
	if p == nil {
		return nil
	}
	var plain, markdown []string
	addCode := func(title, language, code string) {
		if code = strings.TrimSpace(code); code == "" {
			return
		}
		fence := "```"
		for strings.Contains(code, fence) {
			fence += "`"
		}
		if title != "" {
			markdown = append(markdown, prose(title))
			title += "\n"
		}
		plain, markdown = append(plain, title+code), append(markdown, fence+language+"\n"+code+"\n"+fence)
	}
	addCode("", "go", p.declaration)
	addCode("", "text", p.live)
	if doc := strings.TrimSpace(p.doc); doc != "" {
		plain, markdown = append(plain, withoutLinks(doc)), append(markdown, prose(doc))
	}
	addCode("Members:", "text", p.members)
	addCode("Methods:", "go", p.methods)
	addCode("Declared in "+p.sourceName+":", "go", p.source)
	return display.Bundle{display.Text: strings.Join(plain, "\n\n"), display.Markdown: strings.Join(markdown, "\n\n")}
}

// prose turns a doc comment into Markdown, in which its text stays text.
func prose(doc string) string {
	printer := comment.Printer{HeadingID: func(*comment.Heading) string { return "" }, DocLinkURL: linkURL}
	return strings.TrimSpace(string(printer.Markdown(docParser.Parse(doc))))
}

// docParser takes for a doc link all that looks like one, such as [Tensor.Add] or [nn.Params].
var docParser = comment.Parser{
	LookupSym:     func(_, name string) bool { return len(name) > 1 }, // [N] is a shape
	LookupPackage: bindings.ByName,
}

// linkURL leads to another package's page. A link within the package has no address, and is set as plain text.
func linkURL(link *comment.DocLink) string {
	if link.ImportPath == "" {
		return ""
	}
	return link.DefaultURL("https://pkg.go.dev")
}

// withoutLinks returns a doc comment as text, without the brackets of its links. One that has none keeps its lines.
func withoutLinks(doc string) string {
	printer := comment.Printer{TextWidth: 100}
	if text := string(printer.Text(docParser.Parse(doc))); strings.Count(text, "[") < strings.Count(doc, "[") {
		return strings.TrimSpace(text)
	}
	return doc
}

// builtins has the signature of each built-in function, and a line about it.
var builtins = map[string]string{
	"append":  "(slice []T, elements ...T) []T\nReturns the slice with the elements after it, in new memory if they do not fit.",
	"cap":     "(v T) int\nReturns how many elements a slice, an array or a channel has room for.",
	"clear":   "(v T)\nEmpties a map, or zeroes a slice's elements.",
	"close":   "(c chan<- T)\nTells receivers that nothing more will be sent.",
	"complex": "(re, im Float) Complex\nMakes a complex number from its parts.",
	"copy":    "(to, from []T) int\nCopies as many elements as both slices have, and returns that count.",
	"delete":  "(m map[K]V, key K)\nRemoves a key, if the map has it.",
	"imag":    "(c Complex) Float\nReturns the imaginary part.",
	"len":     "(v T) int\nCounts the elements of a slice, an array, a map or a channel, or a string's bytes.",
	"make":    "(T, sizes ...int) T\nMakes a slice with a length and a capacity, a map, or a channel with a buffer.",
	"max":     "(x T, more ...T) T\nReturns the largest argument.",
	"min":     "(x T, more ...T) T\nReturns the smallest argument.",
	"new":     "(T) *T\nReturns a pointer to a new variable: a type's zero, or a copy of a value.",
	"panic":   "(v any)\nUnwinds the goroutine, running deferred calls until one recovers.",
	"print":   "(values ...T)\nWrites basic values to standard error.",
	"println": "(values ...T)\nWrites basic values to standard error, as a line with spaces.",
	"real":    "(c Complex) Float\nReturns the real part.",
	"recover": "() any\nIn a deferred function, stops a panic and returns its value; otherwise returns nil.",
}
