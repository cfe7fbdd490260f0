package vfs

import (
	"bytes"
	"errors"
	"io"

	"github.com/gonabla/gonabla/internal/system/atomicfile"
	"github.com/gonabla/gonabla/runtime/status"
)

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
