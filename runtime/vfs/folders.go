package vfs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gonabla/gonabla/runtime/status"
)

// Stat describes a file or a folder. It follows symbolic links.
func Stat(uri string) (Info, error) {
	return at("stat", uri, func(p place) (Info, error) {
		info, err := p.Stat(p.path)
		if err != nil {
			return Info{}, err
		}
		info.Name = Base(uri)
		return info, nil
	})
}

// Exist reports whether all the files and folders exist, and gives the error of
// [Stat] for each. It asks about many at once, which matters on an object store.
func Exist(uris ...string) (all bool, errs []error) {
	const workers = 16
	errs = make([]error, len(uris))
	var group sync.WaitGroup
	for first := range min(workers, len(uris)) {
		group.Go(func() {
			for i := first; i < len(uris); i += workers {
				errs[i] = describe("stat", uris[i], status.Errorf(status.Cancelled, "", "interrupted"))
				_, errs[i] = Stat(uris[i]) // in a cell's filesystem, this may end the goroutine
			}
		})
	}
	group.Wait()
	return cmp.Or(errs...) == nil, errs
}

// List describes what a folder holds, in order of name.
func List(uri string) ([]Info, error) {
	return at("list", uri, func(p place) ([]Info, error) {
		infos, err := p.List(p.path)
		if err != nil {
			return nil, err
		}
		return slices.SortedStableFunc(slices.Values(infos), func(a, b Info) int { return cmp.Compare(a.Name, b.Name) }), nil
	})
}

// Mkdir makes a folder, in one that exists.
func Mkdir(uri string) error {
	return do("mkdir", uri, func(p place) error {
		if m, ok := p.FileSystem.(dirMaker); ok {
			return m.Mkdir(p.path)
		}
		return p.lacks("Mkdir")
	})
}

// MkdirAll makes a folder and those above it, where they are missing.
func MkdirAll(uri string) error {
	return do("mkdir", uri, func(p place) error {
		if m, ok := p.FileSystem.(treeMaker); ok {
			return m.MkdirAll(p.path)
		}
		info, err := p.Stat(p.path)
		if parent := Dir(uri); codeOf(err) == status.NotFound && parent != uri {
			if err := MkdirAll(parent); err != nil {
				return err
			}
			if err := Mkdir(uri); status.CodeOf(err) != status.AlreadyExists {
				return err
			}
			info, err = p.Stat(p.path) // another goroutine was first
		}
		if err == nil && !info.IsDir {
			return errNotDir
		}
		return err
	})
}

// Remove removes a file or a symbolic link.
func Remove(uri string) error {
	return do("remove", uri, func(p place) error {
		if r, ok := p.FileSystem.(remover); ok {
			return r.Remove(p.path)
		}
		return p.lacks("Remove")
	})
}

// RemoveDir removes an empty folder.
func RemoveDir(uri string) error {
	return do("remove", uri, func(p place) error {
		if r, ok := p.FileSystem.(dirRemover); ok {
			return r.RemoveDir(p.path)
		}
		return p.lacks("RemoveDir")
	})
}

// A RemoveError is in the chain of each error of [RemoveAll], and counts what is left.
type RemoveError struct {
	// Files and Dirs count what could not be removed. A path that is missing is one folder.
	Files, Dirs int
	// Err is the first failure.
	Err error
}

// Error returns the first failure, with the counts if there were more.
func (e *RemoveError) Error() string {
	if e.Files+e.Dirs <= 1 {
		return e.Err.Error()
	}
	return fmt.Sprintf("%v (files left: %d, folders left: %d)", e.Err, e.Files, e.Dirs)
}

// Unwrap returns the first failure.
func (e *RemoveError) Unwrap() error { return e.Err }

// RemoveAll removes a file, or a folder and all that it holds. It follows no
// symbolic link, and removes what it can after a failure. Unlike os.RemoveAll,
// it reports a missing path, as NotFound.
func RemoveAll(uri string) error {
	var left RemoveError
	err := do("remove", uri, func(p place) error {
		if base := Base(uri); base == "." || base == ".." {
			return status.Errorf(status.InvalidArgument, "", "name the folder itself, not . or ..")
		}
		if r, ok := p.FileSystem.(treeRemover); ok {
			err := r.RemoveAll(p.path)
			if counted, ok := errors.AsType[*RemoveError](err); ok {
				left = RemoveError{counted.Files, counted.Dirs, describe("remove", uri, counted.Err)}
				return nil
			}
			return err
		}
		left.removeTree(uri, true)
		return nil
	})
	left.note(&left.Dirs, err)
	if left.Err == nil {
		return nil
	}
	return status.Errorf(status.CodeOf(left.Err), "", "%w", &left)
}

func (e *RemoveError) note(count *int, err error) {
	if err != nil {
		*count++
		e.Err = cmp.Or(e.Err, err)
	}
}

func (e *RemoveError) removeTree(uri string, isDir bool) {
	// Remove comes first because it takes a link to a folder, which List would follow.
	err := Remove(uri)
	switch {
	case !isDir:
		e.note(&e.Files, err)
		return
	case status.CodeOf(err) != status.FailedPrecondition:
		e.note(&e.Dirs, err)
		return
	}
	children, err := List(uri)
	for _, child := range children {
		e.removeTree(below(uri, child.Name), child.IsDir)
	}
	if err == nil {
		err = RemoveDir(uri)
	}
	e.note(&e.Dirs, err)
}
