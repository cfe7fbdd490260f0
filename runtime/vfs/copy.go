package vfs

import (
	"errors"
	"io"

	"github.com/gonabla/gonabla/runtime/status"
)

// Copy copies a file, on one filesystem or between two, and replaces the target
// as [Replace] does.
func Copy(from, to string) error {
	return between("copy", from, to, func(source, target place) error {
		if c, ok := source.FileSystem.(copier); ok && source.mount == target.mount {
			return c.Copy(source.path, target.path)
		}
		f, err := Open(from)
		if err != nil {
			return err
		}
		defer f.Close()
		return Replace(to, func(w io.Writer) error {
			_, err := io.CopyBuffer(w, f, make([]byte, min(f.Size()+1, 1<<20)))
			return err
		})
	})
}

// Rename moves a file, and replaces the target. It is atomic on one local disk
// and in memory. Elsewhere it copies the file and then removes it. It does not
// move folders.
func Rename(from, to string) error {
	return between("rename", from, to, func(source, target place) error {
		if r, ok := source.FileSystem.(renamer); ok && source.mount == target.mount {
			if err := r.Rename(source.path, target.path); !errors.Is(err, errOtherDisk) {
				return err
			}
		}
		if _, ok := source.FileSystem.(remover); !ok {
			return source.lacks("Remove")
		}
		if err := Copy(from, to); err != nil {
			return err
		}
		return Remove(from)
	})
}

// between runs an operation from one file to another, unless they are the same.
func between(op, from, to string, f func(source, target place) error) error {
	return do(op, from, func(source place) error {
		if err := refuseDir(source); err != nil {
			return err
		}
		return do(op, to, func(target place) error {
			if source == target {
				return nil
			}
			if err := refuseDir(target); err != nil && codeOf(err) != status.NotFound {
				return err
			}
			return describe(op, from+" to "+to, f(source, target))
		})
	})
}
