package vfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gonabla/gonabla/internal/system/atomicfile"
)

// local is the files of this machine. Its paths go to the system as they are.
type local struct{}

type localSource struct {
	*os.File
	size int64
}

func (s localSource) Size() int64 { return s.size }

// explain gives one error on every system for a folder, and for a path through a file.
func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
		return errIsDir
	}
	return explainAbsence(path, err)
}

func explainAbsence(path string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for child, dir := path, Dir(path); dir != child; child, dir = dir, Dir(dir) {
		if info, statErr := os.Stat(dir); statErr == nil {
			if info.IsDir() {
				break
			}
			return errViaFile
		}
	}
	return err
}

func (local) Open(path string) (Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, explain(path, err)
	}
	info, err := file.Stat()
	if err == nil && !info.IsDir() && info.Mode()&fs.ModeNamedPipe == 0 {
		return localSource{file, info.Size()}, nil
	}
	defer file.Close()
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file) // a pipe has no size, and cannot be read twice
	return bytes.NewReader(data), explain(path, err)
}

func localInfo(info fs.FileInfo) Info {
	if info.IsDir() {
		return Info{Name: info.Name(), ModTime: info.ModTime(), IsDir: true}
	}
	return Info{Name: info.Name(), ModTime: info.ModTime(), Size: info.Size()}
}

func (local) Stat(path string) (Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Info{}, explainAbsence(path, err)
	}
	return localInfo(info), nil
}

func (l local) List(path string) ([]Info, error) {
	if info, err := l.Stat(path); err != nil {
		return nil, err
	} else if !info.IsDir {
		return nil, errNotDir
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		info, err := os.Stat(path + string(filepath.Separator) + entry.Name())
		if err != nil {
			info, err = entry.Info() // a link that leads nowhere
		}
		if err == nil {
			infos = append(infos, localInfo(info))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return infos, nil
}

func openWriter(path string, flag int) (io.WriteCloser, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o666)
	if err != nil {
		return nil, explain(path, err)
	}
	return file, nil
}

func (local) Create(path string) (io.WriteCloser, error) { return openWriter(path, os.O_TRUNC) }
func (local) Append(path string) (io.WriteCloser, error) { return openWriter(path, os.O_APPEND) }

func (local) Replace(path string, write func(io.Writer) error) error {
	return explain(path, atomicfile.Replace(path, 0o666, write))
}

func (local) Rename(from, to string) error { return explainAbsence(to, atomicfile.Rename(from, to)) }
func (local) Mkdir(path string) error      { return explainAbsence(path, os.Mkdir(path, 0o777)) }

func isSeparator(r rune) bool { return r == '/' || r == filepath.Separator }

// isDirItself reports whether path is a folder and no link to one. It returns
// the path without a final separator, which would make the system follow a link.
func isDirItself(path string) (string, bool, error) {
	if trimmed := strings.TrimRightFunc(path, isSeparator); len(trimmed) > len(filepath.VolumeName(path)) {
		path = trimmed
	}
	info, err := os.Lstat(path)
	return path, err == nil && info.IsDir(), explainAbsence(path, err)
}

func (local) Remove(path string) error {
	path, isDir, err := isDirItself(path)
	switch {
	case err != nil:
		return err
	case isDir:
		return errIsDir
	}
	return atomicfile.Remove(path)
}

func (local) RemoveDir(path string) error {
	path, isDir, err := isDirItself(path)
	switch {
	case err != nil:
		return err
	case !isDir:
		return errNotDir
	}
	if err = atomicfile.Remove(path); errors.Is(err, fs.ErrExist) {
		return errNotEmpty
	}
	return err
}

func (l local) Map(path string) ([]byte, func() error, error) {
	source, err := l.Open(path)
	if err != nil {
		return nil, nil, err
	}
	file, ok := source.(localSource)
	if !ok {
		return nil, nil, atomicfile.ErrIrregular
	}
	defer file.Close()
	if file.size == 0 {
		return nil, nil, nil
	}
	return mapFile(file.File, int(file.size))
}
