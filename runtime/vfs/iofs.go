package vfs

import (
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"time"
)

// FS returns the tree below a folder as an [fs.FS], for fs.WalkDir,
// http.FileServerFS and their kin.
func FS(uri string) fs.FS { return tree{uri} }

type tree struct{ root string }

func (t tree) stat(op, name string) (string, fileInfo, error) {
	valid := fs.ValidPath(name)
	if scheme, _ := cutScheme(t.root); scheme == "" {
		_, err := filepath.Localize(name) // on Windows, a backslash could leave the tree
		valid = err == nil && t.root != ""
	}
	if !valid {
		return "", fileInfo{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	uri := Join(t.root, name)
	info, err := Stat(uri)
	if err != nil {
		return "", fileInfo{}, &fs.PathError{Op: op, Path: name, Err: err}
	}
	info.Name = path.Base(name)
	return uri, fileInfo{info}, nil
}

func (t tree) Stat(name string) (fs.FileInfo, error) {
	_, info, err := t.stat("stat", name)
	if err != nil {
		return nil, err
	}
	return info, nil
}

func (t tree) Open(name string) (fs.File, error) {
	uri, info, err := t.stat("open", name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return &treeDir{uri: uri, info: info}, nil
	}
	file, err := Open(uri)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return treeFile{file, info}, nil
}

type fileInfo struct{ info Info }

func (f fileInfo) Name() string       { return f.info.Name }
func (f fileInfo) Size() int64        { return f.info.Size }
func (f fileInfo) ModTime() time.Time { return f.info.ModTime }
func (f fileInfo) IsDir() bool        { return f.info.IsDir }
func (f fileInfo) Sys() any           { return nil }

func (f fileInfo) Mode() fs.FileMode {
	if f.info.IsDir {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

type treeFile struct {
	*File
	info fileInfo
}

func (f treeFile) Stat() (fs.FileInfo, error) { return f.info, nil }

type treeDir struct {
	uri    string
	info   fileInfo
	listed bool
	unread []fs.DirEntry
}

func (d *treeDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *treeDir) Read([]byte) (int, error)   { return 0, describe("read", d.uri, errIsDir) }
func (d *treeDir) Close() error               { return nil }

func (d *treeDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if !d.listed {
		infos, err := List(d.uri)
		if err != nil {
			return nil, err
		}
		for _, info := range infos {
			d.unread = append(d.unread, fs.FileInfoToDirEntry(fileInfo{info}))
		}
		d.listed = true
	}
	if n > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.unread) {
		n = len(d.unread)
	}
	entries := d.unread[:n:n]
	d.unread = d.unread[n:]
	return entries, nil
}
