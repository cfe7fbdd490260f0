package kernel

import (
	_ "embed"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/gonabla/gonabla/internal/system/atomicfile"
)

//go:embed logo.svg
var logo []byte

// Install registers the running program with Jupyter as the kernel "gonabla",
// and returns the folder of the entry. Jupyter will start the program with the
// arguments "kernel" and a connection file, which it must pass to [Serve].
//
// The entry is for the current user if prefix is empty, and otherwise for the
// Python environment at prefix. A program in a temporary place, as under go run,
// is copied into the entry.
func Install(prefix string) (string, error) {
	dataDir := filepath.Join(prefix, "share", "jupyter")
	if prefix == "" {
		var err error
		if dataDir, err = userDataDir(runtime.GOOS); err != nil {
			return "", err
		}
	}
	dir, err := filepath.Abs(filepath.Join(dataDir, "kernels", "gonabla"))
	if err != nil {
		return "", err
	}
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	return dir, install(dir, program)
}

func install(dir, program string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	lasting := filepath.Join(dir, "gonabla")
	if runtime.GOOS == "windows" {
		lasting += ".exe"
	}
	if isTemporary(program) {
		data, err := os.ReadFile(program)
		if err != nil {
			return err
		}
		if err := atomicfile.Write(lasting, data, 0o755); err != nil {
			return err
		}
		program = lasting
	}
	spec, err := json.MarshalIndent(object{
		"argv":           []string{program, "kernel", "{connection_file}"},
		"display_name":   "Go (gonabla)",
		"language":       "go",
		"interrupt_mode": interruptMode,
		"metadata":       object{"debugger": true},
	}, "", " ")
	if err != nil {
		return err
	}
	for name, data := range map[string][]byte{"kernel.json": append(spec, '\n'), "logo-svg.svg": logo} {
		if err := atomicfile.Write(filepath.Join(dir, name), data, 0o644); err != nil {
			return err
		}
	}
	return removeStaleCopy(lasting, program)
}

// removeStaleCopy removes the copy that an earlier Install made, unless it is
// the program.
func removeStaleCopy(copied, program string) error {
	old, err := os.Stat(copied)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if current, err := os.Stat(program); err != nil || os.SameFile(old, current) {
		return err
	}
	return atomicfile.Remove(copied)
}

// isTemporary reports whether program is in the temporary folder or in the go
// command's work folder or cache, wherever those are.
func isTemporary(program string) bool {
	built := regexp.MustCompile(`/(go-build\d*|[0-9a-f]{64}-d)/`)
	return built.MatchString(filepath.ToSlash(program)) ||
		strings.HasPrefix(program, filepath.Clean(os.TempDir())+string(filepath.Separator))
}
