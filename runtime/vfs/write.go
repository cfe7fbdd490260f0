package vfs

import (
	"io"
	"io/fs"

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
