package manual

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A link to a Go file whose text is code names something that the file declares.
func TestLinksResolve(t *testing.T) {
	for _, p := range pages(t) {
		for _, l := range p.links {
			if strings.Contains(l.target, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(l.target, "#")
			if file == "" {
				file = path.Base(p.path)
			}
			file = path.Join(path.Dir(p.path), file)
			if _, err := os.Stat(filepath.Join(root, file)); err != nil {
				t.Errorf("%s: %v", l.place, err)
			} else if anchor != "" && !readPage(t, file).hasAnchor(anchor) {
				t.Errorf("%s: %s has no heading for #%s", l.place, file, anchor)
			} else if l.isCode && path.Ext(file) == ".go" && path.Ext(l.text) != ".go" && !declares(t, file, l.text) {
				t.Errorf("%s: %s does not declare %s", l.place, file, l.text)
			}
		}
	}
}

func declares(t *testing.T, file, qualified string) bool {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(root, file))
	if err != nil {
		t.Fatal(err)
	}
	name := qualified[strings.LastIndex(qualified, ".")+1:]
	return regexp.MustCompile(`(?m)^(func (\(.*?\) )?|type |var )` + regexp.QuoteMeta(name) + `\b`).Match(source)
}

func TestIndexListsEveryPage(t *testing.T) {
	index := readPage(t, "docs/README.md")
	for _, p := range pages(t) {
		name := path.Base(p.path)
		if name != "README.md" && !slices.ContainsFunc(index.links, func(l link) bool { return l.target == name }) {
			t.Errorf("%s does not list %s", index.path, name)
		}
	}
}

var publicName = regexp.MustCompile(`(?:^|[^\w./])((?:backend|checkpoint|cluster|dataio|dlpack|gpu|gradients|graph|live|nn|ops|optim|parallel|pretrained|status|tensor|vfs|vfstest|viz)(?:\.[A-Z]\w*)+)`)

func TestNamesInProseExist(t *testing.T) {
	var cells []passage
	for _, p := range pages(t) {
		for _, span := range p.spans {
			for _, match := range publicName.FindAllStringSubmatch(span.text, -1) {
				cells = append(cells, passage{text: "%doc " + match[1], place: span.place})
			}
		}
	}
	for i, got := range runCells(t, t.TempDir(), cells) {
		if got.faults != "" || got.printed == "" {
			t.Errorf("%s: %s: %s", cells[i].place, cells[i].text, got.faults)
		}
	}
}

var (
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	flagInHelp    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)
	flagInManual  = regexp.MustCompile(`(?:^|[ \[])(--?[a-z][\w-]*)`)
)

// A command's flags are in its row of the first table, or under its own heading.
func TestCommandsMatchTheirHelp(t *testing.T) {
	folder, manual := t.TempDir(), readPage(t, "docs/commands.md")
	documented := map[string][]string{}
	for _, span := range manual.spans {
		name := span.heading
		if usage, ok := strings.CutPrefix(span.text, "gonabla "); ok && span.heading == manual.headings[0] {
			name, _, _ = strings.Cut(usage, " ")
		} else if _, isCommand := documented[name]; !isCommand {
			continue
		}
		flags := documented[name]
		for _, match := range flagInManual.FindAllStringSubmatch(span.text, -1) {
			flags = append(flags, match[1])
		}
		documented[name] = flags
	}
	delete(documented, "--version")

	for _, listed := range listedCommand.FindAllStringSubmatch(gonabla(t, folder, "--help"), -1) {
		name := listed[1]
		flags, ok := documented[name]
		if !ok {
			t.Errorf("the manual lacks gonabla %s", name)
		}
		delete(documented, name)
		for _, match := range flagInHelp.FindAllStringSubmatch(gonabla(t, folder, name, "--help"), -1) {
			others := slices.DeleteFunc(slices.Clone(flags), func(flag string) bool { return slices.Contains(match[1:], flag) })
			if len(others) == len(flags) && match[2] != "--help" {
				t.Errorf("the manual lacks gonabla %s %s", name, match[2])
			}
			flags = others
		}
		if len(flags) > 0 {
			t.Errorf("the help of gonabla %s lacks %v", name, flags)
		}
	}
	if len(documented) > 0 {
		t.Errorf("the help lacks the commands %v", slices.Sorted(maps.Keys(documented)))
	}
}
