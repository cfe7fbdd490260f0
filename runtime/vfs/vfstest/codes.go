package vfstest

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

const (
	ok = status.OK
	nf = status.NotFound
	ae = status.AlreadyExists
	fp = status.FailedPrecondition
)

// situations are the paths that each operation is tried on.
var situations = [...]struct{ name, path string }{
	{"a file", "file"},
	{"an empty folder", "dir"},
	{"a missing name", "missing"},
	{"a name in a missing folder", "missing/x"},
	{"a name below a file", "file/x"},
}

type codes [len(situations)]status.Code

var operations = []struct {
	name              string
	disk, objectStore codes
	run               func(t *trial, uri string) error
}{
	{"Create", codes{ok, fp, ok, nf, fp}, codes{ok, fp, ok, ok, ok}, closing(vfs.Create)},
	{"Append", codes{ok, fp, ok, nf, fp}, codes{ok, fp, ok, ok, ok}, closing(vfs.Append)},
	{"WriteFile", codes{ok, fp, ok, nf, fp}, codes{ok, fp, ok, ok, ok}, func(_ *trial, uri string) error { return vfs.WriteFile(uri, nil) }},
	{"Open", codes{ok, fp, nf, nf, fp}, codes{ok, fp, nf, nf, nf}, closing(vfs.Open)},
	{"Map", codes{ok, fp, nf, nf, fp}, codes{ok, fp, nf, nf, nf}, closing(vfs.Map)},
	{"Mkdir", codes{ae, ae, ok, nf, fp}, codes{ae, ae, ok, ok, ok}, plain(vfs.Mkdir)},
	{"MkdirAll", codes{fp, ok, ok, ok, fp}, codes{fp, ok, ok, ok, fp}, plain(vfs.MkdirAll)},
	{"Remove", codes{ok, fp, nf, nf, fp}, codes{ok, fp, nf, nf, nf}, plain(vfs.Remove)},
	{"RemoveDir", codes{fp, ok, nf, nf, fp}, codes{fp, ok, ok, ok, ok}, plain(vfs.RemoveDir)},
	{"RemoveAll", codes{ok, ok, nf, nf, fp}, codes{ok, ok, nf, nf, nf}, plain(vfs.RemoveAll)},
	{"Rename from", codes{ok, fp, nf, nf, fp}, codes{ok, fp, nf, nf, nf}, from(vfs.Rename)},
	{"Rename to", codes{ok, fp, ok, nf, fp}, codes{ok, fp, ok, ok, ok}, to(vfs.Rename)},
	{"Copy from", codes{ok, fp, nf, nf, fp}, codes{ok, fp, nf, nf, nf}, from(vfs.Copy)},
	{"Copy to", codes{ok, fp, ok, nf, fp}, codes{ok, fp, ok, ok, ok}, to(vfs.Copy)},
	{"Stat", codes{ok, ok, nf, nf, fp}, codes{ok, ok, nf, nf, nf}, asking(vfs.Stat)},
	{"List", codes{fp, ok, nf, nf, fp}, codes{fp, ok, nf, nf, nf}, asking(vfs.List)},
}

func plain(f func(string) error) func(*trial, string) error {
	return func(_ *trial, uri string) error { return f(uri) }
}

func asking[T any](f func(string) (T, error)) func(*trial, string) error {
	return func(_ *trial, uri string) error {
		_, err := f(uri)
		return err
	}
}

func closing[T io.Closer](open func(string) (T, error)) func(*trial, string) error {
	return func(t *trial, uri string) error {
		opened, err := open(uri)
		if err == nil {
			t.ok(opened.Close())
		}
		return err
	}
}

func from(f func(from, to string) error) func(*trial, string) error {
	return func(t *trial, uri string) error { return f(uri, t.path("target")) }
}

func to(f func(from, to string) error) func(*trial, string) error {
	return func(t *trial, uri string) error {
		source := t.write("source", "new")
		err := f(source, uri)
		if err == nil {
			t.holds(uri, "new")
		} else {
			t.holds(source, "new")
		}
		return err
	}
}

func (s *suite) checkCodes() {
	for _, op := range operations {
		wants := op.disk
		if s.objectStore {
			wants = op.objectStore
		}
		for i, situation := range situations {
			s.run(op.name+" "+situation.name, func(t *trial) {
				t.write("file", "asdf")
				t.ok(vfs.Mkdir(t.path("dir")))
				err := op.run(t, t.path(situation.path))
				if slices.Contains(s.lacks, op.name) {
					t.code(err, status.Unimplemented)
					return
				}
				t.code(err, wants[i])
				t.equal("errors.Is(err, fs.ErrNotExist)", errors.Is(err, fs.ErrNotExist), wants[i] == nf)
				t.equal("errors.Is(err, fs.ErrExist)", errors.Is(err, fs.ErrExist), wants[i] == ae)
				if err != nil {
					t.equal("whether the error names the folder", strings.Contains(err.Error(), vfs.Base(s.root)), true)
					t.holds(t.path("file"), "asdf")
					t.lists(t.path("dir"))
				}
			})
		}
	}
}
