// Package atomicfile replaces local files atomically: it writes a temporary file, syncs it and renames it.
// A reader, a crash or a full disk therefore never leaves or sees half a file. Package vfs builds on it,
// and the program uses it directly for its own files, such as Jupyter's kernel spec.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrIrregular is the error for a folder or a device, which cannot be replaced.
var ErrIrregular = errors.New("not a regular file")

// TemporaryName returns a name for a file that is not yet whole.
func TemporaryName() string { return ".gonabla-" + rand.Text() }

// Write is os.WriteFile, done all or not at all.
func Write(path string, data []byte, perm fs.FileMode) error {
	return Replace(path, perm, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Replace gives a file the bytes that write writes, unless that fails or
// panics. Like os.WriteFile, it follows a symbolic link, and uses perm only for
// a file that is new.
func Replace(path string, perm fs.FileMode, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := createBeside(path, perm)
	if err != nil {
		return err
	}
	defer func() { _ = Remove(file.Name()) }()
	defer file.Close()
	if old, statErr := os.Stat(path); statErr == nil {
		_ = file.Chmod(old.Mode().Perm()) // some filesystems have no modes
	}
	if err := write(writer{file, path}); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return withPath(path, err)
	}
	if err := file.Close(); err != nil {
		return withPath(path, err)
	}
	return withPath(path, Rename(file.Name(), path))
}

// Rename is os.Rename, but it syncs the folder, and retries while the file is busy.
func Rename(from, to string) error {
	if err := retry(busyWait, isBusy, func() error { return os.Rename(from, to) }); err != nil {
		return err
	}
	// Windows and some network filesystems cannot sync a folder, and the file is in place by now.
	if dir, err := os.Open(beside(to, ".")); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// Check reports why Write would fail, so that long work need not be done first.
func Check(path string) error {
	file, err := createBeside(path, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), Remove(file.Name()))
}

// beside returns the path of a name in path's folder. It cleans nothing, since
// ".." after a symbolic link is for the system to resolve.
func beside(path, name string) string {
	dir, _ := filepath.Split(path)
	return dir + name
}

// createBeside makes a temporary file that can be renamed to path.
func createBeside(path string, perm fs.FileMode) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "write", Path: path, Err: ErrIrregular}
	}
	file, err := os.OpenFile(beside(path, TemporaryName()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	return file, withPath(path, err)
}

// withPath makes an error of package os name path, since the user knows nothing of the temporary file.
func withPath(path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
}

type writer struct {
	file *os.File
	path string
}

func (w writer) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, withPath(w.path, err)
}
