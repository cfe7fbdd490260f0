package vfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"github.com/gonabla/gonabla/internal/atomicfile"
	"github.com/gonabla/gonabla/runtime/status"
)

// A Writer adds to the end of a file. It does not buffer a local file. On an
// object store, what it writes is seen only after Sync or Close.
type Writer struct {
	uri    string
	file   io.WriteCloser
	size   int64
	closed bool
}

// Create makes a file, or empties one, and opens it for writing. Use [Replace]
// where a failure must not lose what the file held.
func Create(uri string) (*Writer, error) {
	return at("create", uri, func(p place) (*Writer, error) {
		c, ok := p.FileSystem.(creator)
		if !ok {
			return nil, p.lacks("Create")
		}
		file, err := c.Create(p.path)
		return newWriter(uri, file, 0, err)
	})
}

// Append opens a file for writing at its end, and makes it if it is missing.
func Append(uri string) (*Writer, error) {
	return at("append", uri, func(p place) (*Writer, error) {
		a, ok := p.FileSystem.(appender)
		if !ok {
			return nil, p.lacks("Append")
		}
		info, err := p.Stat(p.path)
		if err != nil && codeOf(err) != status.NotFound {
			return nil, err
		}
		file, err := a.Append(p.path)
		if sized, ok := file.(interface{ Size() int64 }); ok && err == nil {
			info.Size = sized.Size() // Stat may have come from a cache
		}
		return newWriter(uri, file, info.Size, err)
	})
}

func newWriter(uri string, file io.WriteCloser, size int64, err error) (*Writer, error) {
	if err != nil {
		return nil, err
	}
	if file == nil {
		return nil, status.Errorf(status.Internal, "", "the filesystem returned neither a writer nor an error")
	}
	return &Writer{uri: uri, file: file, size: size}, nil
}

// Write implements [io.Writer].
func (w *Writer) Write(p []byte) (int, error) {
	if w.closed {
		return 0, describe("write", w.uri, fs.ErrClosed)
	}
	n, err := w.file.Write(p)
	w.size += int64(n)
	return n, describe("write", w.uri, err)
}

// Size returns the length of the file, with the bytes that it had before an [Append].
func (w *Writer) Size() int64 { return w.size }

// Sync makes what has been written durable, and visible to readers.
func (w *Writer) Sync() error {
	if w.closed {
		return describe("sync", w.uri, fs.ErrClosed)
	}
	if s, ok := w.file.(interface{ Sync() error }); ok {
		return describe("sync", w.uri, s.Sync())
	}
	return nil
}

// Close ends the file. Check its error: on an object store, this is the upload.
// It may be called twice.
func (w *Writer) Close() error {
	if w.closed {
		return nil
	}
	w.closed = true
	return describe("close", w.uri, w.file.Close())
}

// WriteFile gives a file the data, as [Replace] does.
func WriteFile(uri string, data []byte) error {
	return Replace(uri, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Replace gives a file the bytes that write writes, all or not at all. Readers
// see the old file or the new, and the new one is durable once Replace returns.
// If write fails, panics or is interrupted, or the disk fills, the old file
// stays and nothing is left behind. An error that write returns is returned as
// it is. The folder must exist, and the writer is not buffered.
//
// A process that is killed may leave a file beside the target, whose name
// starts with ".gonabla-".
func Replace(uri string, write func(w io.Writer) error) error {
	var callerErr error
	guarded := func(w io.Writer) error {
		out := &stickyWriter{w: w, uri: uri}
		if callerErr = write(out); callerErr != nil {
			return callerErr
		}
		return out.err
	}
	err := do("write", uri, func(p place) error {
		if r, ok := p.FileSystem.(replacer); ok {
			return r.Replace(p.path, guarded)
		}
		if _, ok := p.FileSystem.(creator); !ok {
			return p.lacks("Create")
		}
		if err := refuseDir(p); err != nil && codeOf(err) != status.NotFound {
			return err
		}
		if _, ok := p.FileSystem.(renamer); ok {
			return replaceByRename(uri, guarded)
		}
		// With no way to swap files, the old one stays at least until the new bytes are whole.
		var data bytes.Buffer
		if err := guarded(&data); err != nil {
			return err
		}
		return fill(uri, func(w io.Writer) error {
			_, err := data.WriteTo(w)
			return err
		})
	})
	if callerErr != nil {
		return callerErr
	}
	return err
}

func replaceByRename(uri string, write func(io.Writer) error) error {
	temporary := Join(Dir(uri), atomicfile.TemporaryName())
	defer func() { _ = Remove(temporary) }()
	if err := fill(temporary, write); err != nil {
		return err
	}
	return Rename(temporary, uri)
}

// fill creates a file, and makes what write writes durable.
func fill(uri string, write func(io.Writer) error) error {
	w, err := Create(uri)
	if err != nil {
		return err
	}
	defer w.Close()
	if err := write(w); err != nil {
		return err
	}
	return errors.Join(w.Sync(), w.Close())
}

// A stickyWriter remembers its first error, so that a file is not replaced by
// part of one when the caller ignores a failed write.
type stickyWriter struct {
	w   io.Writer
	uri string
	err error
}

func (s *stickyWriter) Write(p []byte) (n int, err error) {
	if s.err == nil {
		n, err = s.w.Write(p)
		s.err = describe("write", s.uri, err)
	}
	return n, s.err
}

// refuseDir returns nil if p is a file.
func refuseDir(p place) error {
	info, err := p.Stat(p.path)
	if err == nil && info.IsDir {
		return errIsDir
	}
	return err
}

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
