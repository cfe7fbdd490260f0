package vfs

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gonabla/gonabla/internal/core/registry"
	"github.com/gonabla/gonabla/runtime/status"
)

// A FileSystem serves one scheme, to many goroutines at once. It is given clean
// paths that start with a slash: both s://a/b and s:///a//b/ are "/a/b". Its
// errors may be those of io/fs and os, or carry a status code.
//
// The three methods make it readable. These make it writable, and the
// operations that need one are Unimplemented without it:
//
//	Create(path string) (io.WriteCloser, error) // the writer may have Sync() error
//	Append(path string) (io.WriteCloser, error)
//	Mkdir(path string) error
//	Remove(path string) error // refuses a folder
//	RemoveDir(path string) error
//
// These replace generic versions, which are made of the above:
//
//	Rename(from, to string) error // must be atomic, or Replace given too
//	Copy(from, to string) error
//	Replace(path string, write func(io.Writer) error) error
//	Map(path string) (data []byte, unmap func() error, err error)
//	MkdirAll(path string) error
//	RemoveAll(path string) error
//	Translate(afterScheme string) (path string)
//
// Package vfstest checks a FileSystem.
type FileSystem interface {
	// Open opens a file for reading.
	Open(path string) (Source, error)
	// Stat describes a file or folder. It need not set the name.
	Stat(path string) (Info, error)
	// List describes what a folder holds, in any order.
	List(path string) ([]Info, error)
}

// A Source is the bytes of a file, as a [*bytes.Reader] holds them. If it is an
// [io.Closer], it is closed with its [File].
type Source interface {
	io.ReaderAt
	// Size returns the length in bytes.
	Size() int64
}

// Info describes a file or a folder.
type Info struct {
	// Name is the last element of the path.
	Name string
	// Size is the length in bytes, and 0 for a folder.
	Size int64
	// ModTime is the time of the last change, if the filesystem knows it.
	ModTime time.Time
	// IsDir is true for a folder.
	IsDir bool
}

// The optional methods of a FileSystem.
type (
	creator interface {
		Create(string) (io.WriteCloser, error)
	}
	appender interface {
		Append(string) (io.WriteCloser, error)
	}
	replacer interface {
		Replace(string, func(io.Writer) error) error
	}
	mapper interface {
		Map(string) ([]byte, func() error, error)
	}
	dirMaker    interface{ Mkdir(string) error }
	treeMaker   interface{ MkdirAll(string) error }
	remover     interface{ Remove(string) error }
	dirRemover  interface{ RemoveDir(string) error }
	treeRemover interface{ RemoveAll(string) error }
	renamer     interface{ Rename(string, string) error }
	copier      interface{ Copy(string, string) error }
	translator  interface{ Translate(string) string }
)

// A mount is a FileSystem under its scheme.
type mount struct {
	FileSystem
	scheme string
}

var (
	mounts     registry.Table[*mount]
	localMount = &mount{local{}, ""}
)

func init() {
	mounts.Add("file", localMount)
	mounts.Add("mem", &mount{newMemory(), "mem"})
}

// Register makes a filesystem serve the URIs that start with scheme + "://". It
// refuses one with an optional method of the wrong type, which would never be
// called. A scheme is taken once, except that a cell may replace a cell's.
func Register(scheme string, filesystem FileSystem) error {
	const op = "vfs.Register"
	if !validScheme(scheme) {
		return status.Errorf(status.InvalidArgument, op, "the scheme %q must be a letter and then one or more letters, digits, +, - or .", scheme)
	}
	value := reflect.ValueOf(filesystem)
	if filesystem == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return status.Errorf(status.InvalidArgument, op, "the filesystem for %s:// is nil", scheme)
	}
	if err := checkMethods(value); err != nil {
		return status.Errorf(status.FailedPrecondition, op, "%T: %w", filesystem, err)
	}
	_, appends := filesystem.(appender)
	if _, creates := filesystem.(creator); appends && !creates {
		return status.Errorf(status.FailedPrecondition, op, "%T has Append, so it needs Create too", filesystem)
	}
	scheme = strings.ToLower(scheme)
	if !mounts.Add(scheme, &mount{filesystem, scheme}) {
		return status.Errorf(status.AlreadyExists, op, "%s:// has a filesystem already", scheme)
	}
	return nil
}

// checkMethods finds a method that has an optional one's name, and cannot be called as it.
func checkMethods(value reflect.Value) error {
	pointer := value
	if value.Kind() != reflect.Pointer {
		pointer = reflect.New(value.Type())
	}
	// Constant names let the linker go on dropping the methods that nothing calls.
	for want, got := range map[reflect.Type]reflect.Value{
		reflect.TypeFor[creator]():     pointer.MethodByName("Create"),
		reflect.TypeFor[appender]():    pointer.MethodByName("Append"),
		reflect.TypeFor[replacer]():    pointer.MethodByName("Replace"),
		reflect.TypeFor[mapper]():      pointer.MethodByName("Map"),
		reflect.TypeFor[dirMaker]():    pointer.MethodByName("Mkdir"),
		reflect.TypeFor[treeMaker]():   pointer.MethodByName("MkdirAll"),
		reflect.TypeFor[remover]():     pointer.MethodByName("Remove"),
		reflect.TypeFor[dirRemover]():  pointer.MethodByName("RemoveDir"),
		reflect.TypeFor[treeRemover](): pointer.MethodByName("RemoveAll"),
		reflect.TypeFor[renamer]():     pointer.MethodByName("Rename"),
		reflect.TypeFor[copier]():      pointer.MethodByName("Copy"),
		reflect.TypeFor[translator]():  pointer.MethodByName("Translate"),
	} {
		switch method := want.Method(0); {
		case !got.IsValid() || value.Type().Implements(want):
		case got.Type() == method.Type:
			return fmt.Errorf("its method %s has a pointer receiver, so register a pointer", method.Name)
		default:
			return fmt.Errorf("its method %s is a %v, and must be a %v", method.Name, got.Type(), method.Type)
		}
	}
	return nil
}

// Schemes returns the schemes that have a filesystem, in order.
func Schemes() []string {
	schemes := []string{"file"}
	for _, m := range mounts.Values() {
		if m != localMount {
			schemes = append(schemes, m.scheme)
		}
	}
	slices.Sort(schemes)
	return schemes
}
