// Release builds gonabla for each platform, and writes an archive for each and
// their checksums. Run it from the root of a clone:
//
//	go run ./cmd/release [-o FOLDER] [OS/ARCH...]
package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/internal/version"
)

// manual matches the files of the clone that go into every archive.
var manual = []string{"README.md", "CHANGELOG.md", "LICENSE*", "docs/*.md", "docs/images/*", "notebooks/*.ipynb"}

func main() {
	log.SetFlags(0)
	log.SetPrefix("release: ")
	folder := flag.String("o", "dist", "write the archives to `FOLDER`")
	flag.Parse()
	platforms := version.Platforms
	if flag.NArg() > 0 {
		platforms = flag.Args()
	}
	if err := release(*folder, platforms); err != nil {
		log.Fatal(err)
	}
}

func release(folder string, platforms []string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	var sums strings.Builder
	for _, platform := range platforms {
		name, archive, err := pack(platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		if err := os.WriteFile(filepath.Join(folder, name), archive, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
		log.Printf("%s, %.1f MB", name, float64(len(archive))/1e6)
	}
	return os.WriteFile(filepath.Join(folder, "SHA256SUMS"), []byte(sums.String()), 0o644)
}

// pack returns the archive of one platform. The same commit always gives the
// same bytes.
func pack(platform string) (name string, archive []byte, err error) {
	system, processor, ok := strings.Cut(platform, "/")
	if !ok {
		return "", nil, errors.New("a platform is written like linux/amd64")
	}
	scratch, err := os.MkdirTemp("", "gonabla-release")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(scratch)

	program, extension, compress := "gonabla", ".tar.gz", tarGzip
	if system == "windows" {
		program, extension, compress = "gonabla.exe", ".zip", zipped
	}
	built := filepath.Join(scratch, program)
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", built, "./cmd/gonabla")
	build.Env = append(build.Environ(), "GOTOOLCHAIN="+abi.Toolchain, "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+processor)
	if out, err := build.CombinedOutput(); err != nil {
		return "", nil, fmt.Errorf("%w\n%s", err, out)
	}
	info, err := buildinfo.ReadFile(built)
	if err != nil {
		return "", nil, err
	}

	name = fmt.Sprintf("gonabla_%s_%s_%s", version.Of(info), system, processor)
	sources, err := licences(info)
	if err != nil {
		return "", nil, err
	}
	sources[program] = built
	for _, pattern := range manual {
		paths, _ := fs.Glob(os.DirFS("."), pattern) // fails only for a bad pattern
		for _, path := range paths {
			sources[path] = path
		}
	}
	files := fstest.MapFS{}
	for path, source := range sources {
		data, err := os.ReadFile(source)
		if err != nil {
			return "", nil, err
		}
		files[name+"/"+path] = &fstest.MapFile{Data: data, Mode: 0o644, ModTime: commitTime(info)}
	}
	files[name+"/"+program].Mode = 0o755
	archive, err = compress(files)
	return name + extension, archive, err
}
