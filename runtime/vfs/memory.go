package vfs

import (
	"bytes"
	"io"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/gonabla/gonabla/runtime/status"
)

// memory is the filesystem of mem://.
type memory struct {
	mu   sync.Mutex
	root *node
}

// A node is a file, or a folder if it has a map. Bytes are added to data and
// never changed, so readers share them.
type node struct {
	children map[string]*node
	data     []byte
	modified time.Time
}

func newMemory() *memory { return &memory{root: &node{children: map[string]*node{}}} }

func (n *node) isDir() bool { return n.children != nil }

func (n *node) info(name string) Info {
	return Info{Name: name, Size: int64(len(n.data)), ModTime: n.modified, IsDir: n.isDir()}
}

// A slot is a name in a folder, with the node that it holds, if any.
type slot struct {
	*node
	parent *node // nil for the root
	name   string
}

func (s slot) put(n *node) {
	s.parent.children[s.name] = n
	s.parent.modified = time.Now()
}

func (s slot) clear() {
	delete(s.parent.children, s.name)
	s.parent.modified = time.Now()
}

// What a caller demands of a slot.
const (
	mustExist = 1 << iota
	notFolder
	notFile
)

// find returns the slot of a path. The caller holds the lock.
func (m *memory) find(path string, demands int) (slot, error) {
	s := slot{node: m.root}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if s.node == nil {
			return s, fs.ErrNotExist
		} else if !s.isDir() {
			return s, errViaFile
		}
		s = slot{s.children[name], s.node, name}
	}
	switch {
	case s.node == nil && demands&mustExist != 0:
		return s, fs.ErrNotExist
	case s.node != nil && s.isDir() && demands&notFolder != 0:
		return s, errIsDir
	case s.node != nil && !s.isDir() && demands&notFile != 0:
		return s, errNotDir
	}
	return s, nil
}

// with calls f under the lock, if the path's slot meets the demands.
func (m *memory) with(path string, demands int, f func(slot) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	s, err := m.find(path, demands)
	if err != nil {
		return err
	}
	return f(s)
}

func (m *memory) Open(path string) (source Source, err error) {
	err = m.with(path, mustExist|notFolder, func(s slot) error {
		source = bytes.NewReader(s.data)
		return nil
	})
	return source, err
}

func (m *memory) Stat(path string) (info Info, err error) {
	err = m.with(path, mustExist, func(s slot) error {
		info = s.info(s.name)
		return nil
	})
	return info, err
}

func (m *memory) List(path string) (infos []Info, err error) {
	err = m.with(path, mustExist|notFile, func(s slot) error {
		for name, child := range s.children {
			infos = append(infos, child.info(name))
		}
		return nil
	})
	return infos, err
}

func (m *memory) Create(path string) (io.WriteCloser, error) { return m.openWriter(path, false) }
func (m *memory) Append(path string) (io.WriteCloser, error) { return m.openWriter(path, true) }

func (m *memory) openWriter(path string, keep bool) (w io.WriteCloser, err error) {
	err = m.with(path, notFolder, func(s slot) error {
		if s.node == nil || !keep {
			s.node = &node{modified: time.Now()}
			s.put(s.node)
		}
		w = memoryWriter{m, s.node}
		return nil
	})
	return w, err
}

func (m *memory) Replace(path string, write func(io.Writer) error) error {
	if err := m.with(path, notFolder, func(slot) error { return nil }); err != nil {
		return err
	}
	file := &node{modified: time.Now()}
	if err := write(memoryWriter{m, file}); err != nil {
		return err
	}
	return m.with(path, notFolder, func(s slot) error {
		s.put(file)
		return nil
	})
}

func (m *memory) Mkdir(path string) error {
	return m.with(path, 0, func(s slot) error {
		if s.node != nil {
			return fs.ErrExist
		}
		s.put(&node{children: map[string]*node{}, modified: time.Now()})
		return nil
	})
}

func (m *memory) Remove(path string) error {
	return m.with(path, mustExist|notFolder, func(s slot) error {
		s.clear()
		return nil
	})
}

func (m *memory) RemoveDir(path string) error {
	return m.with(path, mustExist|notFile, func(s slot) error {
		switch {
		case len(s.children) > 0:
			return errNotEmpty
		case s.parent == nil:
			return status.Errorf(status.FailedPrecondition, "", "the root cannot be removed")
		}
		s.clear()
		return nil
	})
}

func (m *memory) Rename(from, to string) error {
	return m.with(from, mustExist|notFolder, func(source slot) error {
		target, err := m.find(to, notFolder)
		if err == nil {
			source.clear()
			target.put(source.node)
		}
		return err
	})
}

type memoryWriter struct {
	m    *memory
	file *node
}

func (w memoryWriter) Write(p []byte) (int, error) {
	w.m.mu.Lock()
	defer w.m.mu.Unlock()
	w.file.data, w.file.modified = append(w.file.data, p...), time.Now()
	return len(p), nil
}

func (memoryWriter) Close() error { return nil }
