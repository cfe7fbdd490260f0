package manual

import (
	"cmp"
	"errors"
	"go/scanner"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/gonabla/gonabla/internal/testkit/peer"
)

var (
	address    = regexp.MustCompile(`"[^" ]*:\d{4,5}"`)
	assignsErr = regexp.MustCompile(`^(\w+, )*err :?= `)
	printedBy  = regexp.MustCompile(`(?m)^\s*fmt\.Print.*\) +// (.*)$`)
)

const expect = `func expect(got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}`

func TestSamplesRun(t *testing.T) {
	for _, p := range pages(t) {
		name := strings.TrimSuffix(filepath.Base(p.path), ".md")
		if len(p.samples) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, sample := range p.samples {
				peer.HubModelsIn(t, sample.text)
			}
			folder := t.TempDir()
			cells := cellsOf(t, p, filepath.Join("testdata", name+".txtar"), folder)
			for i, got := range runCells(t, folder, cells) {
				if got.faults != "" {
					t.Errorf("%s: %s", cells[i].place, got.faults)
					continue
				}
				for _, comment := range printedBy.FindAllStringSubmatch(cells[i].text, -1) {
					if !slices.Contains(strings.Split(got.printed, "\n"), comment[1]) {
						t.Errorf("%s: no line of the output is %q:\n%s", cells[i].place, comment[1], got.printed)
					}
				}
			}
		})
	}
}

// cellsOf returns a page's samples among its fixture's cells, and writes the fixture's files.
func cellsOf(t *testing.T, p *page, fixturePath, folder string) []passage {
	t.Helper()
	fixture, err := txtar.ParseFile(fixturePath)
	if errors.Is(err, fs.ErrNotExist) {
		fixture = new(txtar.Archive)
	} else if err != nil {
		t.Fatal(err)
	}
	parts := map[string]string{}
	for _, part := range fixture.Files {
		if strings.HasPrefix(part.Name, "before ") || strings.HasPrefix(part.Name, "after ") {
			parts[part.Name] = string(part.Data)
		} else {
			writeFile(t, filepath.Join(folder, part.Name), part.Data)
		}
	}

	cells := []passage{{text: expect}, {text: stopAtErrors(string(fixture.Comment)), place: fixturePath}}
	addPart := func(name string) {
		if text, ok := parts[name]; ok {
			cells = append(cells, passage{text: stopAtErrors(text), place: fixturePath + ", " + name})
			delete(parts, name)
		}
	}
	for i, sample := range p.samples {
		addPart("before " + sample.heading)
		sample.text = stopAtErrors(address.ReplaceAllString(sample.text, "standIn($0)"))
		cells = append(cells, sample)
		if i+1 == len(p.samples) || p.samples[i+1].heading != sample.heading {
			addPart("after " + sample.heading)
		}
	}
	for name := range parts {
		t.Errorf("%s has a part %q, but %s has no sample under that heading", fixturePath, name, p.path)
	}
	return cells
}

// stopAtErrors adds the checks that samples leave out for brevity: a panic after each
// top-level statement that assigns err. It scans tokens, since go/parser refuses a cell's
// magics and its mix of declarations and statements. Line numbers stay the same.
func stopAtErrors(text string) string {
	var tokens scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(text))
	tokens.Init(file, []byte(text), nil, 0)
	var checked strings.Builder
	start, end, copied, depth := -1, 0, 0, 0
	for pos, kind, literal := tokens.Scan(); kind != token.EOF; pos, kind, literal = tokens.Scan() {
		switch kind {
		case token.LPAREN, token.LBRACK, token.LBRACE:
			depth++
		case token.RPAREN, token.RBRACK, token.RBRACE:
			depth--
		}
		if start < 0 {
			start = file.Offset(pos)
		}
		if kind != token.SEMICOLON || depth > 0 {
			end = file.Offset(pos) + len(cmp.Or(literal, kind.String()))
			continue
		}
		if start < end && assignsErr.MatchString(text[start:end]) {
			checked.WriteString(text[copied:end] + "; if err != nil { panic(err) }")
			copied = end
		}
		start = -1
	}
	return checked.String() + text[copied:]
}

func TestStopAtErrors(t *testing.T) {
	for _, marked := range []string{ // ✓ is where a check belongs
		"err := f()✓",
		"_, x, err = f()✓ // a comment\ng()\n",
		"err = f()✓; err = g()✓\n",
		"err := f(a,\n\tfunc() {\n\t\terr = g()\n\t})✓\n",
		"err := f().\n\tg(`;\n(`, ')')✓\n",
		"%dashboard\n// err = f()\nerr = g()✓\n",
		"if err := f(); err != nil {\n\terr = nil\n}\n",
		"for x, err := range all {\n}\n",
		"stderr := f()\n",
	} {
		want := strings.ReplaceAll(marked, "✓", "; if err != nil { panic(err) }")
		if got := stopAtErrors(strings.ReplaceAll(marked, "✓", "")); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestFaultySamplesAreNoticed(t *testing.T) {
	cells := []passage{
		{text: "missing + 1"},
		{text: "tensor.Ones(2).MatMul(tensor.Ones(3))"},
		{text: "_, err := os.Stat(\"absent\") // overwritten\nerr = nil"},
		{text: `_, failure := os.Stat("absent")`},
	}
	for i := range cells {
		cells[i].text = stopAtErrors(cells[i].text)
	}
	for i, got := range runCells(t, t.TempDir(), cells) {
		if want := []string{"missing", "MatMul", "stat absent", "never checked"}[i]; !strings.Contains(got.faults, want) {
			t.Errorf("%s\ngave the faults %q, want %q among them", cells[i].text, got.faults, want)
		}
	}
}
