package interp

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
	"golang.org/x/tools/txtar"

	"github.com/gonabla/gonabla/internal/testkit/peer"
)

// writeFiles writes a txtar archive into the working folder.
func writeFiles(t testing.TB, archive string) {
	t.Helper()
	for _, file := range txtar.Parse([]byte(archive)).Files {
		if err := os.MkdirAll(filepath.Dir(file.Name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file.Name, file.Data, 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

// inFolder starts a notebook in a new folder that has some files.
func inFolder(t *testing.T, archive string) *notebook {
	t.Helper()
	peer.Program(t, "go")
	t.Chdir(t.TempDir())
	writeFiles(t, archive)
	return newNotebook(t)
}

// snapshot returns the names and the contents of the files below the working folder.
func snapshot(t *testing.T) (all string) {
	t.Helper()
	_ = filepath.WalkDir(".", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			all += name + "\n" + readFile(t, name)
		}
		return nil
	})
	return all
}

// A proxy serves testdata/modules/proxy.txtar to the go command, in place of the real one.
type proxy struct {
	requests atomic.Int64
	// onRequest, if set, is called in place of each answer.
	onRequest atomic.Pointer[func(*http.Request)]
}

func startProxy(t *testing.T) *proxy {
	t.Helper()
	archive, folder := readFile(t, "testdata/modules/proxy.txtar"), t.TempDir()
	t.Chdir(folder)
	writeFiles(t, archive)
	files := map[string]string{}
	versions, _ := filepath.Glob("*/*@*")
	nested, _ := filepath.Glob("*/*/*@*")
	for _, name := range append(versions, nested...) {
		path, version, _ := strings.Cut(filepath.ToSlash(name), "@")
		var zipped bytes.Buffer
		if err := zip.CreateFromDir(&zipped, module.Version{Path: path, Version: version}, name); err != nil {
			t.Fatal(err)
		}
		base := "/" + path + "/@v/"
		files[base+"list"] += version + "\n"
		files[base+version+".info"] = fmt.Sprintf(`{"Version": %q}`, version)
		files[base+version+".mod"], files[base+version+".zip"] = readFile(t, filepath.Join(name, "go.mod")), zipped.String()
	}
	p := new(proxy)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if hook := p.onRequest.Load(); hook != nil {
			(*hook)(r)
		} else if text, ok := files[r.URL.Path]; ok {
			fmt.Fprint(w, text)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"GOPROXY": server.URL, "GONOSUMDB": "*", "GONOPROXY": "none", "GOPRIVATE": "", "GOFLAGS": "-modcacherw", "GOMODCACHE": t.TempDir(),
	} {
		t.Setenv(name, value)
	}
	return p
}

func (n *notebook) notes(text, want string) {
	n.Helper()
	if got := n.run(text).stderr; !strings.Contains(got, want) {
		n.Errorf("%s\nnoted %q, want %q", text, got, want)
	}
}

func goCommand(t testing.TB, arguments ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command("go", arguments...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", arguments, err, &stderr)
	}
	return string(output)
}

func TestImportedCodeRunsAsCompiled(t *testing.T) {
	archive := readFile(t, "testdata/modules/features.txtar")
	inFolder(t, archive)
	want := goCommand(t, "run", ".")
	defer func(original *flag.FlagSet) { flag.CommandLine = original }(flag.CommandLine)
	for _, tier := range []string{"", "yaegi", "mixed"} {
		t.Setenv("GONABLA_TIER", tier)
		flag.CommandLine = flag.NewFlagSet(tier, flag.PanicOnError) // testing/quick defines a flag
		var result Result
		got, _ := captured(t, func() { result = New().RunFile(t.Context(), "main.go", readFile(t, "main.go")) })
		if result.Err != nil {
			t.Fatal(strings.Join(result.Err.Traceback(false), "\n"))
		}
		if got != want {
			t.Errorf("in tier %q:\n%s\nwant:\n%s", tier, got, want)
		}
	}
}

func TestOnlyAnImportFetches(t *testing.T) {
	proxy := startProxy(t)
	n := inFolder(t, "")
	const cell = "import \"example.com/greet\"\ngreet.Ver"
	n.Complete(cell, len(cell))
	n.Inspect(cell, len(cell))
	n.refuses("greet.Version()", "undefined: greet")
	n.refuses(`import "json"`, `did you mean "encoding/json"`)
	n.refuses(`import "./mine"`, "go mod init")
	if count := proxy.requests.Load(); count != 0 {
		t.Fatalf("%d requests were made", count)
	}

	o := n.run(cell + "sion()")
	if o.value != "1.1" || o.stdout != "" || !strings.Contains(o.stderr, "downloading example.com/greet v1.1.0") || !strings.Contains(o.stderr, "%get example.com/greet@v1.1.0") {
		t.Errorf("%+v", o)
	}
	if matches := n.Complete("greet.V", 7).Matches; len(matches) != 1 || matches[0].Text != "Version" {
		t.Errorf("completed to %v", matches)
	}
	n.prints("%doc greet.Version", ".*says which release.*")
	n.prints("%doc greet", ".*Package greet greets.*")
	n.refuses("greet.Fail(nil)", "greet.go, line 7, in Fail\n    7 | func Fail(names")

	before := proxy.requests.Load()
	t.Setenv("PATH", "")
	n.expect("%reset\n"+cell+"sion()", "1.1")
	n.refuses(`import "example.com/party"`, "https://go.dev/dl")
	n.expect("import \"strings\"\nstrings.ToUpper(greet.Version())", "1.1")
	if proxy.requests.Load() != before || snapshot(t) != "" {
		t.Error("an import that was loaded fetched again, or wrote in the working folder")
	}
}

func TestVersionsArePinned(t *testing.T) {
	startProxy(t)
	n := inFolder(t, "")
	n.expect("%get example.com/greet@v1.0.0\nimport \"example.com/greet\"\nfunc version() string { return greet.Version() }\nversion()", "1.0")
	n.refuses(`import "example.com/party"`, "requires example.com/greet@v1.1.0")
	n.refuses("%get example.com/greet@v9.0.0", "v9.0.0")
	n.refuses("%get -u", "usage")
	n.refuses(`import "example.com/absent"`, "line 1: cannot import \"example.com/absent\"")
	n.refuses(`import "example.com/future"`, "broken.go, line 3: cannot use")
	n.expect("version()", "1.0")
	n.notes("%get example.com/greet@v1.1.0", "reloaded example.com/greet")
	n.expect("import \"example.com/party\"\nversion() + party.Host()", "1.11.1")

	program, err := exportTexts([]string{"%get example.com/greet@v1.0.0\nimport \"example.com/greet\"\nfmt.Println(greet.Version())"})
	if err != nil {
		t.Fatal(err)
	}
	_, command, _ := strings.Cut(program, "//\tgo ")
	command, _, _ = strings.Cut(command, "\n")
	writeFiles(t, "-- go.mod --\nmodule exported\n-- main.go --\n"+program)
	goCommand(t, strings.Fields(command)...)
	if got := goCommand(t, "run", "."); got != "1.0\n" {
		t.Errorf("the exported program printed %q:\n%s", got, program)
	}
}

func TestAProjectsVersionsHold(t *testing.T) {
	const app = "-- app/go.mod --\nmodule app\ngo 1.22\nrequire example.com/greet v1.0.0\n"
	const own = "-- own/go.mod --\nmodule example.com/greet\n-- own/greet.go --\npackage greet\nfunc Version() string { return \"own\" }\n"
	for name, test := range map[string]struct{ files, version string }{
		"a module":              {app, "1.0"},
		"a replacement":         {app + "replace example.com/greet => ../own\n" + own, "own"},
		"a workspace":           {app + "-- go.work --\ngo 1.22\nuse ./app\n", "1.0"},
		"a workspace's member":  {app + own + "-- go.work --\ngo 1.22\nuse ./app\nuse ./own\n", "own"},
		"a workspace's replace": {app + own + "-- go.work --\ngo 1.22\nuse ./app\nreplace example.com/greet => ./own\n", "own"},
	} {
		t.Run(name, func(t *testing.T) {
			startProxy(t)
			n := inFolder(t, test.files)
			if name == "a module" {
				goCommand(t, "-C", "app", "mod", "download", "example.com/greet")
			}
			before := snapshot(t)
			n.run("%cd app")
			n.expect("import \"example.com/greet\"\ngreet.Version()", test.version)
			n.refuses("%get example.com/greet@v1.1.0", "but the module in")
			if test.version == "own" { // one that the project lacks is added apart from it
				n.expect("import \"example.com/party\"\nparty.Host()", "own")
			} else {
				n.refuses(`import "example.com/party"`, "needs example.com/greet@v1.1.0, but the module in")
			}
			if n.run("%cd .."); snapshot(t) != before {
				t.Errorf("the files became:\n%s", snapshot(t))
			}
		})
	}
}

func TestAVersionThatTheProjectGainsLaterHolds(t *testing.T) {
	startProxy(t)
	n := inFolder(t, "-- go.mod --\nmodule app\ngo 1.22\n")
	n.expect("import \"example.com/greet\"\ngreet.Version()", "1.1")
	goCommand(t, "get", "example.com/greet@v1.0.0")
	n.expect("%reload\ngreet.Version()", "1.0")
}

func TestOwnPackagesImportWhatTheProjectLacks(t *testing.T) {
	startProxy(t)
	n := inFolder(t, "-- go.mod --\nmodule app\ngo 1.22\n-- own/own.go --\npackage own\nimport \"example.com/greet\"\nvar V = greet.Version()\n")
	n.expect("import \"app/own\"\nown.V", "1.1")
}

func TestAModuleWithinThePathOfAnotherIsFetched(t *testing.T) {
	startProxy(t)
	n := inFolder(t, "")
	n.expect("import \"example.com/greet\"\ngreet.Version()", "1.1")
	n.expect("import \"example.com/greet/inner\"\ninner.N", "7")
	n.refuses(`import "example.com/greet/absent"`, "example.com/greet/absent")
}

func TestAMistypedPackageOfTheProjectIsNotFetched(t *testing.T) {
	proxy := startProxy(t)
	n := inFolder(t, "-- go.mod --\nmodule secret.example/app\ngo 1.22\n")
	n.refuses(`import "secret.example/app/modles"`, "no Go files in ./modles")
	if count := proxy.requests.Load(); count != 0 {
		t.Errorf("%d requests were made", count)
	}
}

func TestAnInterruptStopsAFetch(t *testing.T) {
	proxy := startProxy(t)
	n := inFolder(t, "")
	ctx, interrupt := context.WithCancel(t.Context())
	proxy.onRequest.Store(new(func(r *http.Request) {
		interrupt()
		<-r.Context().Done() // until the go command has been killed
	}))
	if o := n.tryWith(ctx, "import \"example.com/greet\"\nx := 1"); o.err == nil || !o.err.Interrupted {
		t.Fatalf("%+v", o)
	}
	proxy.onRequest.Store(nil)
	n.prints("%who", "nothing is defined\n")
	n.expect("import \"example.com/greet\"\ngreet.Version()", "1.1")
}

func TestWhatCannotRunFromSourceIsRefused(t *testing.T) {
	n := inFolder(t, `-- go.mod --
module app
go 1.22
-- asm/asm.go --
package asm
func Fast() int
-- asm/asm.s --
-- c/c.go --
package c
// int answer() { return 42; }
import "C"
func Answer() int { return int(C.answer()) }
-- usesc/usesc.go --
package usesc
import _ "app/c"
-- linked/linked.go --
package linked
import _ "unsafe"
//go:linkname stop runtime.stopTheWorld
func stop()
func Stop() { stop() }
-- vars/vars.go --
package vars
import _ "expvar"
-- loop/loop.go --
package loop
import _ "app/loop"
-- cmd/main.go --
package main
func main() {}
-- deep/internal/secret/secret.go --
package secret
`)
	for path, wants := range map[string][]string{
		"asm":                  {"package app/asm", "Fast is in assembly", "gonabla build --with app/asm"},
		"usesc":                {"package app/c ", "cgo", "gonabla build --with app/usesc"},
		"linked":               {"runtime.stopTheWorld by go:linkname", "gonabla build --with app/linked"},
		"vars":                 {"package expvar", "gonabla build --with app/vars"},
		"loop":                 {"import cycle"},
		"cmd":                  {"is a program"},
		"deep/internal/secret": {"use of internal package"},
	} {
		if got := n.try(`import "app/` + path + `"`).report; slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(got, want) }) {
			t.Errorf("%s: got %q, want %q", path, got, wants)
		}
	}
}

func TestAnInterruptWaitsForAPackagesOnce(t *testing.T) {
	n := inFolder(t, `-- go.mod --
module app
go 1.22
-- lazy/lazy.go --
package lazy
import "sync"
var once sync.Once
var table []int
func Size(halfway func()) int {
	once.Do(func() {
		for i := range 10 {
			if table = append(table, i); i == 5 {
				halfway()
			}
		}
	})
	return len(table)
}
`)
	n.run(`import "app/lazy"`)
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		for _, err := os.Stat("halfway"); err != nil; _, err = os.Stat("halfway") {
		}
		interrupt()
	}()
	n.tryWith(ctx, `lazy.Size(func() { os.Mkdir("halfway", 0o777); time.Sleep(200 * time.Millisecond) })`)
	n.expect("lazy.Size(nil)", "10")
}
