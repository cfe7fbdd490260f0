package vfs

import (
	"bytes"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/status"
)

// A File is a file that is open for reading. Many goroutines may call ReadAt
// and ReadRange at once.
type File struct {
	uri    string
	source Source
	offset int64
	closed atomic.Bool
}

// Open opens a file for reading.
func Open(uri string) (*File, error) {
	return at("open", uri, func(p place) (*File, error) {
		source, err := p.Open(p.path)
		if err != nil {
			return nil, err
		}
		if source == nil {
			return nil, status.Errorf(status.Internal, "", "the filesystem's Open returned neither a file nor an error")
		}
		return &File{uri: uri, source: source}, nil
	})
}

// URI returns the URI that the file was opened by.
func (f *File) URI() string { return f.uri }

// Size returns the length in bytes that the file had when it was opened.
func (f *File) Size() int64 { return f.source.Size() }

// ReadAt implements [io.ReaderAt]: a read past the end gives what there is, and io.EOF.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	switch {
	case f.closed.Load():
		return 0, describe("read", f.uri, fs.ErrClosed)
	case offset < 0:
		return 0, describe("read", f.uri, status.Errorf(status.InvalidArgument, "", "the offset %d is negative", offset))
	case len(p) == 0:
		return 0, nil
	}
	n, err := f.source.ReadAt(p, offset)
	if err == nil && n < len(p) {
		err = status.Errorf(status.Internal, "", "the filesystem's ReadAt gave %d of %d bytes, and no error", n, len(p))
	}
	if err != io.EOF {
		err = describe("read", f.uri, err)
	}
	return n, err
}

// ReadRange returns n bytes from an offset. If the file ends sooner, it returns
// those that there are with the code OutOfRange, and allocates no more.
func (f *File) ReadRange(offset, n int64) ([]byte, error) {
	if offset < 0 || n < 0 {
		return nil, describe("read", f.uri, status.Errorf(status.InvalidArgument, "", "cannot read %d bytes at offset %d", n, offset))
	}
	data := make([]byte, min(n, max(f.Size()-offset, 0)))
	got, err := f.ReadAt(data, offset)
	if err == nil || err == io.EOF {
		if err = nil; int64(got) < n {
			err = status.Errorf(status.OutOfRange, "", "wanted %d bytes at offset %d, and found %d: %w", n, offset, got, io.ErrUnexpectedEOF)
		}
	}
	return data[:got], describe("read", f.uri, err)
}

// Read implements [io.Reader]. It does not buffer a local file.
func (f *File) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	f.offset += int64(n)
	if n > 0 && err == io.EOF {
		err = nil
	}
	return n, err
}

// Seek implements [io.Seeker].
func (f *File) Seek(offset int64, whence int) (int64, error) {
	target := int64(-1)
	switch whence {
	case io.SeekStart:
		target = offset
	case io.SeekCurrent:
		target = f.offset + offset
	case io.SeekEnd:
		target = f.Size() + offset
	}
	if target < 0 {
		return 0, describe("seek", f.uri, status.Errorf(status.InvalidArgument, "", "offset %d from whence %d is no place in the file", offset, whence))
	}
	f.offset = target
	return target, nil
}

// Close frees the file. It may be called twice.
func (f *File) Close() error {
	if closer, ok := f.source.(io.Closer); !f.closed.Swap(true) && ok {
		return describe("close", f.uri, closer.Close())
	}
	return nil
}

// ReadFile returns all of a file.
func ReadFile(uri string) ([]byte, error) {
	f, err := Open(uri)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// It reads to the end and not to the size, which is 0 for the files of /proc.
	data := bytes.NewBuffer(make([]byte, 0, f.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(f); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// A Mapping is the bytes of a file, in memory.
type Mapping struct {
	data  []byte
	unmap func() error
}

// Map maps a file into memory, or reads it where the filesystem cannot map. An
// empty file is an InvalidArgument.
func Map(uri string) (*Mapping, error) {
	return at("map", uri, func(p place) (*Mapping, error) {
		var (
			data  []byte
			unmap func() error
			err   error
		)
		if m, ok := p.FileSystem.(mapper); ok {
			data, unmap, err = m.Map(p.path)
		} else {
			data, err = ReadFile(uri)
		}
		if err != nil {
			return nil, err
		}
		m := &Mapping{data, sync.OnceValue(func() error {
			if unmap == nil {
				return nil
			}
			return describe("unmap", uri, unmap())
		})}
		if len(data) == 0 {
			_ = m.Close()
			return nil, status.Errorf(status.InvalidArgument, "", "an empty file cannot be mapped")
		}
		return m, nil
	})
}

// Bytes returns the file's bytes. Writing to them, using them after Close, or
// using them after a local file is cut short, ends the process.
func (m *Mapping) Bytes() []byte { return m.data }

// Close frees the memory. It may be called twice.
func (m *Mapping) Close() error {
	m.data = nil
	return m.unmap()
}
