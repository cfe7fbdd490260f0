// Package stdio redirects the process's standard files while cells run.
//
//   - [CaptureOutput] collects what is printed, so that fmt.Println in a cell reaches the notebook.
//   - [CaptureInput] notices a blocked read of os.Stdin, so that the front end can prompt for a line.
//   - A [Tap] intercepts a terminal's output, so that a progress bar can stay below it.
package stdio

import (
	"log"
	"os"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/gonabla/gonabla/internal/base/texts"
)

// The names of the output streams, as Jupyter spells them.
const (
	Stdout = "stdout"
	Stderr = "stderr"
)

const (
	// readSize is more than a pipe holds, also with 64 kB pages, so one read takes
	// all that was written.
	readSize = 1<<20 + utf8.UTFMax
	// gatherTime lets small writes pile up in the pipe. Waking for each would
	// cost the writer more than its own system call does.
	gatherTime = time.Millisecond
	// gatherBelow is the size of a read that was worth waking for.
	gatherBelow = 4 << 10
)

// A collector passes on what is written to its pipes, in whole UTF-8 characters.
type collector struct {
	deliver func(stream, text string)
	streams []*stream

	mu     sync.Mutex // held from a read until it is delivered, which keeps the order
	buffer []byte
	closed bool
}

type stream struct {
	name    string
	r, w    *os.File // w is never handed out, so no cell can close the pipe
	partial []byte   // the start of a character whose end has not come yet
}

func newCollector(deliver func(stream, text string), names ...string) (*collector, error) {
	c := &collector{deliver: deliver, buffer: make([]byte, readSize)}
	for _, name := range names {
		r, w, err := newPipe()
		if err != nil {
			c.closePipes()
			return nil, err
		}
		c.streams = append(c.streams, &stream{name: name, r: r, w: w})
	}
	go c.pump()
	return c, nil
}

func (c *collector) pump() {
	defer c.closePipes()
	var ends []*os.File
	for _, s := range c.streams {
		ends = append(ends, s.r)
	}
	for {
		awaitReadable(time.Second, ends...)
		n, open := c.collect()
		if !open {
			return
		}
		if n < gatherBelow {
			time.Sleep(gatherTime)
		}
	}
}

// Drain delivers all that was written before the call. It never waits for a
// writer, and costs one system call a stream.
func (c *collector) Drain() { c.collect() }

func (c *collector) collect() (total int, open bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, false
	}
	for _, s := range c.streams {
		held := copy(c.buffer, s.partial)
		n := readAvailable(s.r, c.buffer[held:])
		total += n
		data := c.buffer[:held+n]
		whole := texts.WholeLength(data)
		s.partial = append(s.partial[:0], data[whole:]...)
		if whole > 0 {
			c.deliver(s.name, string(data[:whole]))
		}
	}
	return total, true
}

// close delivers what is left. The pump closes the pipes when it next wakes.
func (c *collector) close() {
	c.Drain()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, s := range c.streams {
		if len(s.partial) > 0 {
			c.deliver(s.name, string(s.partial))
		}
	}
}

func (c *collector) closePipes() {
	for _, s := range c.streams {
		s.r.Close()
		s.w.Close()
	}
}

// readAvailable reads without waiting. The caller must be r's only reader.
func readAvailable(r *os.File, buffer []byte) int {
	if !holdsData(r) {
		return 0
	}
	n, _ := r.Read(buffer) // a pipe with data cannot fail
	return n
}

// A Capture has replaced os.Stdout, os.Stderr and the log package's output.
type Capture struct {
	*collector
	restore func()
}

// CaptureOutput passes all that the process prints to deliver, one call at a
// time. Each stream keeps its order. The order between the two is kept for
// writes that are a few milliseconds, or a Drain, apart.
func CaptureOutput(deliver func(stream, text string)) (*Capture, error) {
	collector, err := newCollector(deliver, Stdout, Stderr)
	if err != nil {
		return nil, err
	}
	stdout, stderr, logs := os.Stdout, os.Stderr, log.Writer()
	c := &Capture{collector, func() {
		os.Stdout, os.Stderr = stdout, stderr
		log.SetOutput(logs)
	}}
	if err := c.install(func(*os.File) bool { return true }); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Reopen replaces os.Stdout and os.Stderr if a cell has closed them, which
// would otherwise silence every later cell.
func (c *Capture) Reopen() error { return c.install(isClosed) }

func (c *Capture) install(needed func(*os.File) bool) error {
	for i, variable := range []**os.File{&os.Stdout, &os.Stderr} {
		if !needed(*variable) {
			continue
		}
		s := c.streams[i]
		file, err := duplicate(s.w, "/dev/"+s.name)
		if err != nil {
			return err
		}
		*variable = file
		if s.name == Stderr {
			log.SetOutput(file)
		}
	}
	return nil
}

// Close delivers what is left, and puts the original files back.
func (c *Capture) Close() {
	c.restore()
	c.close()
}

// control calls f with the descriptor of file, unless file is closed.
func control(file *os.File, f func(fd uintptr) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = f(fd) }); closed != nil {
		return closed
	}
	return err
}

func isClosed(file *os.File) bool {
	return control(file, func(uintptr) error { return nil }) != nil
}
