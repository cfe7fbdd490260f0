// Package atomicfile replaces files so that no reader, crash or full disk ever
// meets half of one.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write is os.WriteFile, done all or not at all. Like it, Write follows a
// symbolic link, and uses perm only for a file that is new.
func Write(path string, data []byte, perm fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := createBeside(path, perm)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if old, statErr := os.Stat(path); statErr == nil {
		_ = file.Chmod(old.Mode().Perm()) // some filesystems have no modes
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// Check reports why Write would fail, so that long work need not be done first.
func Check(path string) error {
	file, err := createBeside(path, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// createBeside makes a temporary file that can be renamed to path. Its errors
// name path, which is the only file that the user knows of.
func createBeside(path string, perm fs.FileMode) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "write", Path: path, Err: errors.New("not a regular file")}
	}
	temporary := filepath.Join(filepath.Dir(path), ".gonabla-"+rand.Text())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	return file, nil
}
