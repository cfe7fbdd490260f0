package endurance

import (
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/syntax"
)

// A mangler damages cells, and lets through only what can do no harm outside the kernel.
type mangler struct {
	random *rand.Rand
	// exported are the capitalised names in the valid cells, which reach no file,
	// program or socket. No others are let through.
	exported map[string]bool
}

// harmlessPackages are the only ones that a mangled cell may name.
var harmlessPackages = strings.Fields("fmt strings strconv math sort slices maps errors json cmp tensor nn optim gradients graph viz")

var debris = append(strings.Fields(`( ) [ ] { } , ; . : := = == + - * & ^ <- ... ~ " ' /* // \ 0 -1 1e999 0x nil _ é 世
	func type struct interface map chan for range if else return defer switch case select break goto var const`), "`", "\n", "\x00", "\u202e", "\ufeff")

type word struct {
	token      token.Token
	start, end int
}

func words(text string) (found []word) {
	file := token.NewFileSet().AddFile("", -1, len(text))
	var s scanner.Scanner
	s.Init(file, []byte(text), nil, 0)
	for {
		position, next, literal := s.Scan()
		if next == token.EOF {
			return found
		}
		if literal == "" {
			literal = next.String()
		}
		start := file.Offset(position)
		found = append(found, word{next, start, min(start+len(literal), len(text))})
	}
}

func newMangler(random *rand.Rand, valid []script) *mangler {
	m := &mangler{random, map[string]bool{}}
	for _, s := range valid {
		text := s.cells[0].text(mangledSuffix)
		for _, w := range words(text) {
			if name := text[w.start:w.end]; w.token == token.IDENT {
				m.exported[name] = true
			}
		}
	}
	return m
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// mangle returns text with a few slips in it.
func (m *mangler) mangle(text string) string {
	for {
		damaged := text
		for range 1 + m.random.IntN(2)*m.random.IntN(4) {
			damaged = m.slip(damaged)
		}
		if damaged = strings.ToValidUTF8(damaged, "\ufffd"); m.isHarmless(damaged) {
			return damaged
		}
	}
}

func (m *mangler) slip(text string) string {
	all := words(text)
	if len(all) == 0 {
		return text
	}
	w, other := pick(m.random, all), pick(m.random, all)
	replace := func(with string) string { return text[:w.start] + with + text[w.end:] }
	lines := strings.SplitAfter(text, "\n")
	i, j := m.random.IntN(len(lines)), m.random.IntN(len(lines))
	switch m.random.IntN(10) {
	case 0:
		return replace("")
	case 1:
		return replace(pick(m.random, debris))
	case 2:
		at := m.random.IntN(len(text))
		return text[:at] + pick(m.random, debris) + text[at:]
	case 3:
		return text[:w.start]
	case 4:
		return strings.Join(slices.Delete(lines, i, i+1), "")
	case 5:
		lines[i], lines[j] = lines[j], lines[i]
		return strings.Join(lines, "")
	case 6:
		return replace(text[other.start:other.end])
	}
	// A word of the same sort gets past the parser, and often past the checker.
	other = pick(m.random, slices.DeleteFunc(all, func(other word) bool {
		return other.token != w.token && (w.token.Precedence() == 0 || other.token.Precedence() == 0)
	}))
	return replace(text[other.start:other.end])
}

// isHarmless reports whether a cell has no magic and no import, names only harmless
// packages and members, and leaves alone the names that other cells count on. Nor
// may it start a goroutine, which nothing would end.
func (m *mangler) isHarmless(text string) bool {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "!") || strings.HasPrefix(line, "%") {
			return false
		}
	}
	for _, w := range words(text) {
		name := text[w.start:w.end]
		_, isPackage := bindings.ByName(name)
		switch {
		case w.token == token.IMPORT, w.token == token.GO:
			return false
		case w.token != token.IDENT:
		case isPackage && !slices.Contains(harmlessPackages, name), token.IsExported(name) && !m.exported[name], strings.HasPrefix(name, "kept"):
			return false
		}
	}
	return !hidesSharedName(text)
}

// hidesSharedName reports whether a cell declares a package's name or a built-in one.
func hidesSharedName(text string) (hides bool) {
	cell, problems := syntax.NewFiles().Parse(&syntax.Source{Text: text})
	if len(problems) > 0 {
		return false
	}
	declares := func(node ast.Node) {
		if name, ok := node.(*ast.Ident); ok && (types.Universe.Lookup(name.Name) != nil || slices.Contains(harmlessPackages, name.Name)) {
			hides = true
		}
	}
	for _, file := range []*ast.File{cell.Declarations, cell.Statements} {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.TypeSpec:
				declares(node.Name)
			case *ast.FuncDecl:
				declares(node.Name)
			case *ast.ValueSpec:
				for _, name := range node.Names {
					declares(name)
				}
			case *ast.AssignStmt:
				for _, left := range node.Lhs {
					declares(left)
				}
			}
		}
	}
	return hides
}

func TestManglingIsHarmless(t *testing.T) {
	valid := readScripts(t, "valid.txt")
	m := newMangler(nil, valid)
	for _, text := range []string{
		"!true", "x := 1\n  !x", "\ufeff!x", "%%writefile a", "%cd ..", `import o "os"`, `os.Remove("a")`, "http.Get(a)", "exec.Command(a)",
		"vfs.ReadFile(a)", `viz.Dashboard("")`, `viz.Line(x, y).Save("a")`, "go f()", "keptModel = nil", "fmt := 1", "type int struct{}",
	} {
		if m.isHarmless(text) {
			t.Errorf("%q is let through", text)
		}
	}
	for _, s := range valid {
		if !m.isHarmless(s.cells[0].text(mangledSuffix)) {
			t.Errorf("%s is not let through", s.name)
		}
	}
}
