// Package custom implements "gonabla build --with PACKAGE", which builds a gonabla whose cells can import
// more Go packages.
//
// In a temporary module that requires gonabla and the packages, it generates their bindings (the tables
// through which the interpreter calls compiled code), and builds a main package that imports those.
package custom

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	goversion "go/version"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/system/atomicfile"
	"github.com/gonabla/gonabla/internal/version"
)

const (
	// Go lets a package import an internal one only from below that one's parent. The main package needs
	// cmd/internal and the bindings need kernel/interp/internal, so they are two modules with paths to match.
	modulePath = version.Module + "/cmd/custom"
	extraPath  = version.Module + "/kernel/interp/extra"
	generator  = version.Module + "/kernel/interp/internal/bindings/generate"

	mainSource = `package main

import (
	"` + version.Module + `/cmd/internal/command"

	_ "` + extraPath + `"
)

func main() { command.Main() }
`
)

// Options say what to build.
type Options struct {
	With     []string  // import paths, perhaps with @version, and local folders
	Output   string    // an absolute path
	Source   string    // a clone of gonabla; if empty, one is looked for
	Progress io.Writer // gets a line for each step
}

// A workspace is the temporary module.
type workspace struct {
	ctx context.Context
	dir string
	// environment is added to that of each go command.
	environment []string
}

// Build writes the program, and returns the import paths that it added.
func Build(ctx context.Context, options Options) ([]string, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New("build needs the go command, which is not on PATH; get it from https://go.dev/dl")
	}
	if err := atomicfile.Check(options.Output); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "gonabla-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	w := workspace{ctx, dir, []string{"GOFLAGS=" + os.Getenv("GOFLAGS") + " -mod=mod"}}
	installed, err := w.goCommand("env", "GOVERSION")
	if err != nil {
		return nil, err
	}
	// Another release would give cells another language, or none at all.
	if goversion.Lang(strings.TrimSpace(string(installed))) != goversion.Lang(runtime.Version()) {
		toolchain, _, _ := strings.Cut(runtime.Version(), "-")
		w.environment = append(w.environment, "GOTOOLCHAIN="+toolchain)
	}

	fmt.Fprintln(options.Progress, "Finding the packages")
	if err := w.requireGonabla(options.Source); err != nil {
		return nil, err
	}
	var packages []string
	for _, wanted := range options.With {
		found, err := w.require(wanted)
		if err != nil {
			return nil, fmt.Errorf("--with %s: %w", wanted, err)
		}
		packages = append(packages, found...)
	}
	slices.Sort(packages)
	packages = slices.Compact(packages)

	fmt.Fprintln(options.Progress, "Generating their bindings")
	extra := filepath.Join(dir, "extra")
	if err := errors.Join(os.Mkdir(extra, 0o700), w.write("main.go", []byte(mainSource))); err != nil {
		return nil, err
	}
	if _, err := w.goCommand(append([]string{"run", generator, "-dir", dir, "-out", extra, "-package", "extra"}, packages...)...); err != nil {
		return nil, err
	}
	if err := w.write("extra/go.mod", []byte("module "+extraPath+"\n\ngo "+strings.TrimPrefix(goversion.Lang(runtime.Version()), "go")+"\n")); err != nil {
		return nil, err
	}
	if _, err := w.goCommand("mod", "edit", "-require", extraPath+"@v0.0.0", "-replace", extraPath+"=./extra"); err != nil {
		return nil, err
	}
	fmt.Fprintln(options.Progress, "Compiling")
	_, err = w.goCommand("build", "-buildvcs=false", "-o", options.Output, ".")
	return packages, err
}

func (w workspace) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(w.dir, name), data, 0o600)
}

// goCommand runs go in the workspace, where it may complete go.mod and go.sum.
func (w workspace) goCommand(args ...string) ([]byte, error) {
	return runGo(w.ctx, w.dir, w.environment, args...)
}

func runGo(ctx context.Context, dir string, environment []string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(cmd.Environ(), environment, []string{"GOWORK=off"})
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("go %s failed:\n%s", args[0], bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}

// require adds the module of one --with, and returns the packages that it names.
func (w workspace) require(wanted string) ([]string, error) {
	pattern, _, _ := strings.Cut(wanted, "@")
	var err error
	switch {
	case wanted == "" || strings.HasPrefix(wanted, "-"):
		return nil, errors.New("that is neither an import path nor a folder")
	case isFolder(wanted):
		pattern, err = w.requireFolder(wanted)
	default:
		_, err = w.goCommand("get", wanted)
		if info, absent := os.Stat(wanted); err != nil && absent == nil && info.IsDir() {
			err = fmt.Errorf("%w\nfor the folder of that name, write ./%s", err, wanted)
		}
	}
	if err != nil {
		return nil, err
	}
	out, err := w.goCommand("list", "-f", `{{if and (ne .Name "main") (or .GoFiles .CgoFiles)}}{{.ImportPath}}{{end}}`, pattern)
	if err != nil {
		return nil, err
	}
	packages := slices.DeleteFunc(strings.Fields(string(out)), func(path string) bool {
		return slices.Contains(strings.Split(path, "/"), "internal")
	})
	if len(packages) == 0 {
		return nil, errors.New("it has no package that can be imported (main and internal ones cannot)")
	}
	return packages, nil
}
