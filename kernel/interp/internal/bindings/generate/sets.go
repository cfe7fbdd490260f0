package main

import (
	"errors"
	"fmt"
	goversion "go/version"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/gonabla/gonabla/internal/version"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/catalog"
)

const (
	bindingsFolder = "kernel/interp/internal/bindings"
	bindingsPath   = catalog.Module + "/" + bindingsFolder
	catalogPath    = bindingsPath + "/catalog"
)

// reference is the platform that the repository's tables describe, whichever
// machine generates them.
var reference = []string{"GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0"}

// platformConstants lists the packages whose constants differ by platform.
var platformConstants = []string{"os", "path/filepath", "runtime"}

// platformPackages have other names on each platform, and get a table for each.
var platformPackages = []string{"syscall", "log/syslog"}

// projectPatterns match what cells can import besides the standard library.
var projectPatterns = []string{
	"./runtime/...", "./gradients/...", "./viz/...", "./gpu",
	"gonum.org/v1/plot", "gonum.org/v1/plot/plotter", "gonum.org/v1/plot/vg",
	"gonum.org/v1/gonum/mat", "gonum.org/v1/gonum/stat", "gonum.org/v1/gonum/stat/distuv",
	"gonum.org/v1/gonum/floats", "gonum.org/v1/gonum/optimize", "gonum.org/v1/gonum/integrate",
}

// bindStandard writes the tables for the release of Go that runs it.
func bindStandard(root string) error {
	pkgs, err := load(root, reference, "std", bindingsPath+"/generic/compiled")
	if err != nil {
		return err
	}
	release := goversion.Lang(runtime.Version())
	minor, err := strconv.Atoi(strings.TrimPrefix(release, "go1."))
	if err != nil {
		return err
	}
	name, constraint := fmt.Sprint("go1", minor), fmt.Sprintf("%s && !go1.%d", release, minor+1)
	out := newFolder(filepath.Join(root, bindingsFolder, "standard", name), name, catalogPath)
	out.files["doc.go"] = fmt.Appendf(nil, "%s\n\n// Package %s registers the standard library of Go 1.%d, if that builds it.\npackage %[2]s\n", generatedMark, name, minor)
	for _, pkg := range pkgs {
		if slices.Contains(platformPackages, pkg.PkgPath) || catalog.Unbound[pkg.PkgPath] != "" {
			continue
		}
		if err := out.add(pkg, options{constraint: constraint, constants: slices.Contains(platformConstants, pkg.PkgPath)}); err != nil {
			return err
		}
	}
	for _, platform := range version.Platforms {
		if err := addPlatform(out, root, platform, constraint); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
	}
	return out.write()
}

// addPlatform reads the source, which is quicker than compiling it for each platform.
func addPlatform(out *folder, root, platform, constraint string) error {
	system, processor, _ := strings.Cut(platform, "/")
	pkgs, err := packages.Load(&packages.Config{
		Dir: root, Env: append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0"), Mode: packages.LoadAllSyntax,
	}, platformPackages...)
	if err != nil {
		return err
	}
	for _, pkg := range pkgs {
		if len(pkg.Errors) > 0 {
			return pkg.Errors[0]
		}
		if pkg.Types.Scope().Len() == 0 { // as log/syslog is on Windows
			continue
		}
		if err := out.add(pkg, options{constraint: constraint + " && " + system + " && " + processor, variant: platform}); err != nil {
			return err
		}
	}
	return nil
}

func bindProject(root string) error {
	pkgs, err := load(root, reference, projectPatterns...)
	if err != nil {
		return err
	}
	pkgs, err = withNeeded(root, reference, pkgs, func(pkg *packages.Package) []string { return mentionedByAPI(pkg.Types) })
	if err != nil {
		return err
	}
	out := newFolder(filepath.Join(root, bindingsFolder, "project"), "project", catalogPath)
	for _, pkg := range pkgs {
		if err := out.add(pkg, options{docs: pkg.Module.Main}); err != nil {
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
		if len(pkg.Errors) > 0 && catalog.Unbound[pkg.PkgPath] == "" {
			return nil, pkg.Errors[0]
		}
		if len(pkg.Errors) == 0 && bindable(pkg) {
			paths = append(paths, pkg.PkgPath)
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	return loadTypes(dir, env, paths)
}

func loadTypes(dir string, env, paths []string) ([]*packages.Package, error) {
	const mode = packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedTypes | packages.NeedModule
	pkgs, err := packages.Load(&packages.Config{Dir: dir, Env: append(os.Environ(), env...), Mode: mode}, paths...)
	for pkg := range packages.Postorder(pkgs) {
		for _, problem := range pkg.Errors {
			err = errors.Join(err, problem)
		}
	}
	return pkgs, err
}

func bindable(pkg *packages.Package) bool {
	elements := strings.Split(pkg.PkgPath, "/")
	visible := strings.HasPrefix(pkg.PkgPath, bindingsPath+"/")
	testHelper := strings.HasPrefix(pkg.PkgPath, catalog.Module+"/") && pkg.Imports["testing"] != nil
	return pkg.PkgPath != "unsafe" && pkg.PkgPath != catalog.Module+"/runtime/cpu" && // the one is built in, the other reached through devices
		pkg.Name != "main" && len(pkg.GoFiles) > 0 && !testHelper &&
		!slices.Contains(elements, "vendor") && (catalog.Public(pkg.PkgPath) || visible)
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
