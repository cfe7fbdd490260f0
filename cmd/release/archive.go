package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"testing/fstest"
	"time"
)

func tarGzip(files fstest.MapFS) ([]byte, error) {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	err := errors.Join(writer.AddFS(withFolders(files)), writer.Close(), compressor.Close())
	return archive.Bytes(), err
}

func zipped(files fstest.MapFS) ([]byte, error) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	err := errors.Join(writer.AddFS(withFolders(files)), writer.Close())
	return archive.Bytes(), err
}

// withFolders names the folders, which a MapFS would otherwise make read-only.
func withFolders(files fstest.MapFS) fstest.MapFS {
	all := fstest.MapFS{}
	for name, file := range files {
		all[name] = file
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			all[folder] = &fstest.MapFile{Mode: os.ModeDir | 0o755, ModTime: file.ModTime}
		}
	}
	return all
}

// commitTime is the date of the files in an archive.
func commitTime(info *debug.BuildInfo) time.Time {
	for _, setting := range info.Settings {
		if when, err := time.Parse(time.RFC3339, setting.Value); setting.Key == "vcs.time" && err == nil {
			return when
		}
	}
	return time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC) // the earliest that zip can hold
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)`)

// licences finds the licence files of Go and of the modules in a program, which
// must travel with it. The keys are their paths in the archive.
func licences(info *debug.BuildInfo) (map[string]string, error) {
	locate := exec.Command("go", "env", "GOROOT")
	locate.Env = append(locate.Environ(), "GOTOOLCHAIN="+info.GoVersion)
	root, err := locate.Output()
	if err != nil {
		return nil, err
	}
	list := exec.Command("go", "list", "-m", "-f", "{{.Path}} {{.Dir}}")
	for _, module := range info.Deps {
		list.Args = append(list.Args, module.Path)
	}
	modules, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("listing the modules: %w", err)
	}
	found := map[string]string{}
	for line := range strings.Lines("go " + string(root) + string(modules)) {
		module, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir() && licenceName.MatchString(entry.Name()) {
				found[path.Join("licences", module, entry.Name())] = filepath.Join(folder, entry.Name())
			}
		}
	}
	return found, nil
}
