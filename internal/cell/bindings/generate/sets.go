package main

import (
	"errors"
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/gonabla/gonabla/internal/cell/bindings/catalog"
)

const (
	bindingsFolder = "internal/cell/bindings"
	bindingsPath   = catalog.Module + "/" + bindingsFolder
	catalogPath    = bindingsPath + "/catalog"
)

// reference is the platform that the repository's tables describe, whichever
// machine generates them.
var reference = []string{"GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0"}

// unbound gives the reason for each package that is left out.
var unbound = map[string]string{
	"embed":              "only the compiler can fill it",
	"expvar":             "its init adds a handler to http.DefaultServeMux",
	"log/syslog":         "is absent on Windows",
	"net/http/pprof":     "its init adds handlers to http.DefaultServeMux",
	"plugin":             "needs cgo",
	"runtime/cgo":        "needs cgo",
	"runtime/coverage":   "needs a build with -cover",
	"runtime/race":       "has no API",
	"testing/cryptotest": "needs go test",
	"testing/quick":      "its init adds a flag to flag.CommandLine",
	"testing/synctest":   "needs go test",
	"time/tzdata":        "has no API",
	"unsafe":             "is built into the checker",

	catalog.Module + "/runtime/cpu": "is reached through tensor's devices",
}

// platformConstants lists the packages whose constants differ by platform.
var platformConstants = []string{"os", "path/filepath", "runtime", "syscall"}

// portableSyscall is the part of syscall that every platform has.
var portableSyscall = strings.Fields(`
	Errno Signal
	SIGABRT SIGALRM SIGBUS SIGFPE SIGHUP SIGILL SIGINT SIGKILL SIGPIPE SIGQUIT SIGSEGV SIGTERM SIGTRAP
	E2BIG EACCES EADDRINUSE EADDRNOTAVAIL EAGAIN EBADF EBUSY ECANCELED ECHILD ECONNABORTED ECONNREFUSED
	ECONNRESET EDOM EEXIST EFAULT EFBIG EHOSTUNREACH EINTR EINVAL EIO EISDIR ELOOP EMFILE ENAMETOOLONG
	ENETDOWN ENETUNREACH ENFILE ENODEV ENOENT ENOEXEC ENOMEM ENOSPC ENOSYS ENOTCONN ENOTDIR ENOTEMPTY
	ENOTSUP ENOTTY EPERM EPIPE ERANGE EROFS ESPIPE ESRCH ETIMEDOUT EWOULDBLOCK EXDEV`)

// projectPatterns match what cells can import besides the standard library.
// A package under the module's internal folder may be listed too, for the sake of
// generic functions that call it.
var projectPatterns = []string{
	"./runtime/...", "./gradients/...", "./viz/...", "./gpu", "./internal/compiler",
	"gonum.org/v1/plot", "gonum.org/v1/plot/plotter", "gonum.org/v1/plot/vg",
}

func bindStandard(root string) error {
	pkgs, err := load(root, reference, "std", bindingsPath+"/generic/compiled")
	if err != nil {
		return err
	}
	out := newFolder(filepath.Join(root, bindingsFolder, "standard"), "standard", catalogPath)
	for _, pkg := range pkgs {
		if pkg.PkgPath == "syscall" {
			catalog.Rewrite(pkg.Types, func(obj types.Object) types.Object {
				if slices.Contains(portableSyscall, obj.Name()) {
					return obj
				}
				return nil
			})
		}
		if err := out.add(pkg, options{constants: slices.Contains(platformConstants, pkg.PkgPath)}); err != nil {
			return err
		}
	}
	return out.write()
}

func bindProject(root string) error {
	patterns := slices.DeleteFunc(slices.Clone(projectPatterns), func(pattern string) bool {
		_, err := os.Stat(filepath.Join(root, strings.TrimSuffix(pattern, "...")))
		return strings.HasPrefix(pattern, "./") && err != nil
	})
	pkgs, err := load(root, reference, patterns...)
	if err != nil {
		return err
	}
	out := newFolder(filepath.Join(root, bindingsFolder, "project"), "project", catalogPath)
	return bindModules(out, root, reference, pkgs, func(pkg *packages.Package) bool { return pkg.Module.Main })
}

func bindAdded(dir, folder, name string, patterns []string) error {
	pkgs, err := load(dir, nil, patterns...)
	if err != nil {
		return err
	}
	if len(pkgs) == 0 {
		return fmt.Errorf("%s: no package that a cell could import", strings.Join(patterns, " "))
	}
	return bindModules(newFolder(folder, name, bindingsPath), dir, nil, pkgs, func(pkg *packages.Package) bool { return pkg.Module != nil })
}

// bindModules writes the tables of pkgs, which were loaded from dir with env. It
// copies doc comments and generic functions from those that copies accepts.
func bindModules(out *folder, dir string, env []string, pkgs []*packages.Package, copies func(*packages.Package) bool) error {
	bound := func(path string) bool {
		return slices.ContainsFunc(pkgs, func(pkg *packages.Package) bool { return pkg.PkgPath == path })
	}
	for _, pkg := range pkgs {
		opts := options{docs: copies(pkg)}
		if copies(pkg) && catalog.HasGenerics(pkg.Types) {
			config := &packages.Config{Dir: dir, Env: append(os.Environ(), env...), Mode: packages.LoadSyntax}
			parsed, err := packages.Load(config, pkg.PkgPath)
			if err != nil {
				return err
			}
			var notes []string
			opts.generics, notes = carryGenerics(parsed[0], bound)
			for _, note := range notes {
				fmt.Fprintln(os.Stderr, note)
			}
		}
		if err := out.add(pkg, opts); err != nil {
			return err
		}
	}
	return out.write()
}

// load returns the types of the matching packages that are worth binding.
func load(dir string, env []string, patterns ...string) ([]*packages.Package, error) {
	config := &packages.Config{Dir: dir, Env: append(os.Environ(), env...), Mode: packages.NeedName | packages.NeedFiles | packages.NeedImports}
	listed, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, pkg := range listed {
		if len(pkg.Errors) > 0 && unbound[pkg.PkgPath] == "" {
			return nil, pkg.Errors[0]
		}
		if bindable(pkg) {
			paths = append(paths, pkg.PkgPath)
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	config.Mode |= packages.NeedTypes | packages.NeedModule
	pkgs, err := packages.Load(config, paths...)
	for pkg := range packages.Postorder(pkgs) {
		for _, problem := range pkg.Errors {
			err = errors.Join(err, problem)
		}
	}
	return pkgs, err
}

func bindable(pkg *packages.Package) bool {
	elements := strings.Split(pkg.PkgPath, "/")
	testHelper := strings.HasPrefix(pkg.PkgPath, catalog.Module+"/") && pkg.Imports["testing"] != nil
	return unbound[pkg.PkgPath] == "" && pkg.Name != "main" && len(pkg.GoFiles) > 0 && !testHelper &&
		!slices.Contains(elements, "vendor") && (!slices.Contains(elements, "internal") || strings.HasPrefix(pkg.PkgPath, catalog.Module+"/internal/"))
}

func moduleRoot(dir string) (string, error) {
	pkgs, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedModule}, catalogPath)
	if err != nil {
		return "", err
	}
	if len(pkgs) != 1 || pkgs[0].Module == nil || !pkgs[0].Module.Main {
		return "", fmt.Errorf("%s is not within the module %s", dir, catalog.Module)
	}
	return pkgs[0].Module.Dir, nil
}
