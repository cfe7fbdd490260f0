package web

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/internal/fetch"
)

const (
	// A reader that goes straight on has its window doubled each time, from the least size to the greatest.
	leastWindow    = 256 << 10
	greatestWindow = 16 << 20
	// maxBuffered is the most that one file's windows hold together.
	maxBuffered = 64 << 20
)

// A ranged file is read in parts, by range requests.
type ranged struct {
	url     string
	size    int64
	version string
	bar     *fetch.Progress

	mu sync.Mutex
	// windows has the latest last. There are several, since a table's columns are read side by side.
	windows []window
}

// A window is bytes of the file that have been read ahead.
type window struct {
	start int64
	data  []byte
}

func (w window) end() int64 { return w.start + int64(len(w.data)) }

func firstRange() string { return fmt.Sprintf("bytes=0-%d", leastWindow-1) }

// versionOf returns what changes when the file does, or "" if the server tells nothing.
func versionOf(response *http.Response) string {
	return cmp.Or(response.Header.Get("ETag"), response.Header.Get("Last-Modified"))
}

// openRanged takes the answer to firstRange. It returns nil if parts of two versions could be mixed unnoticed.
func openRanged(url string, response *http.Response) (vfs.Source, error) {
	start, size, err := fetch.Extent(response)
	if err != nil || start != 0 || size < 0 {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, min(size, leastWindow)))
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) == size:
		return bytes.NewReader(data), nil
	case versionOf(response) == "":
		return nil, nil
	}
	bar := fetch.NewProgress(vfs.Base(url), size, false)
	bar.Resume(int64(len(data)))
	return &ranged{url: url, size: size, version: versionOf(response), bar: bar, windows: []window{{0, data}}}, nil
}

func (r *ranged) Size() int64 { return r.size }

func (r *ranged) Close() error {
	r.bar.Close()
	return nil
}

func (r *ranged) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at >= r.size {
			return n, io.EOF
		}
		w, readAhead := r.windowAt(at)
		if w.data == nil {
			rest := p[n : int64(n)+min(int64(len(p)-n), r.size-at)]
			if len(rest) >= greatestWindow {
				if err := r.fill(rest, at); err != nil {
					return n, err
				}
				n += len(rest)
				continue
			}
			w = window{at, make([]byte, min(int64(max(readAhead, len(rest))), r.size-at))}
			if err := r.fill(w.data, at); err != nil {
				return n, err
			}
			r.keep(w)
		}
		n += copy(p[n:], w.data[at-w.start:])
	}
	return n, nil
}

// windowAt returns the window that holds an offset, or else how much to read ahead from there.
func (r *ranged) windowAt(offset int64) (found window, readAhead int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	readAhead = leastWindow
	for _, w := range r.windows {
		if w.start <= offset && offset < w.end() {
			return w, 0
		}
		if w.end() == offset {
			readAhead = max(readAhead, min(2*len(w.data), greatestWindow, maxBuffered/2/len(r.windows)))
		}
	}
	return window{}, readAhead
}

// keep adds a window in place of the one that it continues, and drops the oldest if there is too much.
func (r *ranged) keep(w window) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.windows = append(slices.DeleteFunc(r.windows, func(old window) bool { return old.end() == w.start }), w)
	total := 0
	for i, kept := range slices.Backward(r.windows) {
		if total += len(kept.data); total > maxBuffered {
			r.windows = slices.Delete(r.windows, 0, i+1)
			return
		}
	}
}

func (r *ranged) fill(p []byte, offset int64) error {
	changed := status.Errorf(status.Aborted, "", "the file changed on the server while it was being read; open it again")
	into := io.MultiWriter(bytes.NewBuffer(p[:0]), r.bar)
	err := client().CopyRange(into, r.url, offset, offset+int64(len(p)), func(response *http.Response) error {
		if _, size, _ := fetch.Extent(response); versionOf(response) != r.version || size > 0 && size != r.size {
			return changed
		}
		return nil
	})
	if rangeRefused(err) {
		return changed
	}
	return err
}
