package cuda

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gonabla/gonabla/runtime/status"
)

// PathVariable names the environment variable that lists folders to search first.
const PathVariable = "GONABLA_CUDA_PATH"

// System, as a folder, stands for wherever the system's loader looks.
const System = ""

// The major versions of CUDA that are known.
const (
	OldestMajor = 12
	NewestMajor = 13
)

// Folders returns where libraries are looked for, in order: the folders that the
// user names, the active Python or conda environment, the system, and toolkits.
func Folders() []string {
	var folders []string
	under := func(roots ...string) {
		for _, root := range roots {
			if root == "" {
				continue
			}
			root, _ = filepath.Abs(root)
			folders = append(folders, foldersUnder(root, runtime.GOOS)...)
		}
	}
	under(filepath.SplitList(os.Getenv(PathVariable))...)
	under(os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"))
	for _, name := range []string{"python3", "python"} {
		if python, err := exec.LookPath(name); err == nil {
			under(filepath.Dir(filepath.Dir(python)), filepath.Dir(python))
		}
	}
	folders = append(folders, System)
	under(os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"))
	if runtime.GOOS == "linux" {
		toolkits, _ := filepath.Glob("/usr/local/cuda*")
		under(append(toolkits, "/opt/cuda", "/usr/local", "/usr/lib/wsl")...)
		if home, err := os.UserHomeDir(); err == nil {
			under(filepath.Join(home, ".local"))
		}
	}
	var distinct []string
	for _, folder := range folders {
		if !slices.Contains(distinct, folder) {
			distinct = append(distinct, folder)
		}
	}
	return distinct
}

// foldersUnder lists the library folders of a toolkit, a conda environment or a Python installation.
func foldersUnder(root, system string) []string {
	patterns := []string{"lib64", "lib", "lib/python3*/*-packages/nvidia/*/lib", "nvidia/*/lib"}
	if system == "windows" {
		patterns = []string{"bin", "bin/x64", "Library/bin", "Library/bin/x64"}
		for _, packages := range []string{"Lib/site-packages/", ""} {
			patterns = append(patterns, packages+"nvidia/*/bin", packages+"nvidia/*/bin/x86_64", packages+"torch/lib")
		}
	}
	folders := []string{root}
	for _, pattern := range patterns {
		folders = append(folders, matches(root, pattern)...)
	}
	return folders
}

// A file is a library's name, and a pattern for one beside it that it loads by name alone.
type file struct{ name, companion string }

func fileFor(linux, windows file) file {
	if runtime.GOOS == "windows" {
		return windows
	}
	return linux
}

// versioned lists a library's files from a major version down: a driver runs what
// older toolkits make, but not what newer ones do.
func versioned(major int, linux, windows file) (files []file) {
	f := fileFor(linux, windows)
	for major = min(major, NewestMajor); major >= OldestMajor; major-- {
		files = append(files, file{fmt.Sprintf(f.name, major), fmt.Sprintf(f.companion, major)})
	}
	return files
}

// search calls load with the candidates in turn, until one serves.
func search(folders []string, files []file, load func(path string)) error {
	if unsupported != "" {
		return errors.New(unsupported)
	}
	try := func(path string) (err error) {
		defer status.Catch(&err)
		load(path)
		return nil
	}
	var unusable error
	for _, folder := range folders {
		for _, f := range files {
			path := filepath.Join(folder, f.name)
			if folder != System {
				if _, err := os.Stat(path); err != nil {
					continue
				}
				for _, companion := range matches(folder, f.companion) {
					_, _ = openLibrary(companion) // if it is needed, the library itself will say so
				}
			}
			err := try(path)
			if err == nil {
				return nil
			}
			if unusable == nil && (folder != System || status.CodeOf(err) != status.NotFound) {
				unusable = fmt.Errorf("%s cannot be used: %w", path, err)
			}
		}
	}
	if unusable != nil {
		return unusable
	}
	names := files[0].name
	for _, f := range files[1:] {
		names += " or " + f.name
	}
	return fmt.Errorf("%s was not found", names)
}

// matches lists the paths under a folder that fit a pattern. The folder's own name is no pattern.
func matches(folder, pattern string) []string {
	if pattern == "" {
		return nil
	}
	paths, _ := fs.Glob(os.DirFS(folder), pattern)
	for i, path := range paths {
		paths[i] = filepath.Join(folder, path)
	}
	return paths
}
