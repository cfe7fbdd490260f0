// Package gcs serves gs://bucket/object URIs from Google Cloud Storage. It has
// no names of its own: import it, and use package vfs.
//
//	import _ "github.com/gonabla/gonabla/runtime/vfs/gcs"
//
// It uses Google's Application Default Credentials, or none if there are none
// or STORAGE_EMULATOR_HOST is set. The manual's page on filesystems lists the
// settings of its caches and retries, and how a bucket differs from a disk.
package gcs

import (
	"io"
	"strings"
	"sync"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func init() {
	if err := vfs.Register("gs", &filesystem{settings: settingsFromEnvironment}); err != nil {
		panic(err)
	}
}

// filesystem is the vfs.FileSystem. It connects at its first use, and again
// when the settings have changed, as they do in a notebook.
type filesystem struct {
	settings func() settings

	mu    sync.Mutex
	store *store
}

// An object is a name in a bucket. The empty name is the bucket itself.
type object struct{ bucket, name string }

// prefix returns what the names in the folder start with.
func (o object) prefix() string {
	if o.name == "" || strings.HasSuffix(o.name, "/") {
		return o.name
	}
	return o.name + "/"
}

// namesFolder reports whether the name could only be a folder's.
func (o object) namesFolder() bool { return o.prefix() == o.name }

// What an operation needs a path to name.
const (
	anything = false
	anObject = true
)

func parse(path string, needsObject bool) (object, error) {
	bucket, name, _ := strings.Cut(path, "/")
	switch {
	case bucket == "":
		return object{}, status.Errorf(status.InvalidArgument, "", "no bucket is named, as in gs://bucket/object")
	case needsObject && name == "":
		return object{}, status.Errorf(status.InvalidArgument, "", "no object is named, as in gs://bucket/object")
	case name == "." || name == "..":
		return object{}, status.Errorf(status.InvalidArgument, "", "an object cannot be named %q", name)
	}
	return object{bucket, name}, nil
}

func (f *filesystem) current() (*store, error) {
	settings := f.settings()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.store == nil || f.store.settings != settings || f.store.refused.Load() {
		s, err := connect(settings)
		if err != nil {
			return nil, err
		}
		f.store = s
	}
	return f.store, nil
}

// get runs a method of the current store on the object at a path.
func get[T any](f *filesystem, path string, needsObject bool, method func(*store, object) (T, error)) (result T, err error) {
	o, err := parse(path, needsObject)
	if err != nil {
		return result, err
	}
	s, err := f.current()
	if err != nil {
		return result, err
	}
	return method(s, o)
}

// do is get for a method with no result.
func (f *filesystem) do(path string, needsObject bool, method func(*store, object) error) error {
	_, err := get(f, path, needsObject, func(s *store, o object) (any, error) { return nil, method(s, o) })
	return err
}

// Translate cleans nothing, since "a//b" and "a/../b" are names of objects.
func (*filesystem) Translate(path string) string { return path }

func (f *filesystem) Open(path string) (vfs.Source, error) {
	return get(f, path, anObject, (*store).open)
}

func (f *filesystem) Stat(path string) (vfs.Info, error) {
	return get(f, path, anything, (*store).stat)
}

func (f *filesystem) List(path string) ([]vfs.Info, error) {
	return get(f, path, anything, (*store).list)
}

func (f *filesystem) Create(path string) (io.WriteCloser, error) {
	return get(f, path, anObject, (*store).create)
}

func (f *filesystem) Append(path string) (io.WriteCloser, error) {
	return get(f, path, anObject, (*store).append)
}

func (f *filesystem) Replace(path string, write func(io.Writer) error) error {
	return f.do(path, anObject, func(s *store, o object) error { return s.replace(o, write) })
}

func (f *filesystem) Mkdir(path string) error      { return f.do(path, anything, (*store).mkdir) }
func (f *filesystem) MkdirAll(path string) error   { return f.do(path, anything, (*store).mkdirAll) }
func (f *filesystem) Remove(path string) error     { return f.do(path, anObject, (*store).remove) }
func (f *filesystem) RemoveDir(path string) error  { return f.do(path, anObject, (*store).removeDir) }
func (f *filesystem) RemoveAll(path string) error  { return f.do(path, anything, (*store).removeAll) }
func (f *filesystem) Copy(from, to string) error   { return f.transfer(from, to, false) }
func (f *filesystem) Rename(from, to string) error { return f.transfer(from, to, true) }

func (f *filesystem) transfer(from, to string, move bool) error {
	target, err := parse(to, anObject)
	if err != nil {
		return err
	}
	return f.do(from, anObject, func(s *store, source object) error {
		copied, err := s.copy(source, target)
		if err != nil || !move {
			return err
		}
		return s.delete(source, copied.Generation)
	})
}

var (
	errIsDir      = status.Errorf(status.FailedPrecondition, "", "is a folder")
	errNotDir     = status.Errorf(status.FailedPrecondition, "", "is not a folder")
	errNotEmpty   = status.Errorf(status.FailedPrecondition, "", "the folder is not empty")
	errFinalSlash = status.Errorf(status.InvalidArgument, "", "a file's name cannot end in a slash")
	errMissing    = status.Errorf(status.NotFound, "", "no such object")
	errChanged    = status.Errorf(status.Aborted, "", "another writer replaced or removed the object while it was open")
)

// absent reports whether an error says that there is no such object.
func absent(err error) bool { return status.CodeOf(err) == status.NotFound }
