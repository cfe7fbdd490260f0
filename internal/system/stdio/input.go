package stdio

import (
	"context"
	"os"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// probeInterval is how often a running cell is checked for a waiting read,
	// and confirmInterval how often once one is suspected.
	probeInterval   = 25 * time.Millisecond
	confirmInterval = 5 * time.Millisecond
	// One probe may merely be slow on a busy machine. The user is asked for a line only when this many are
	// blocked, on this many checks in a row.
	confirmations = 3
)

// An Input has replaced os.Stdin with a pipe that is filled on demand. Except
// during Serve, reads get end of file.
type Input struct {
	original *os.File
	file     *os.File // os.Stdin; where the system allows, the same for every cell
	r, w     *os.File // the pipe behind file
	stuck    atomic.Int32
	fed      atomic.Bool // a line was written since the last end
}

// CaptureInput replaces os.Stdin.
func CaptureInput() (*Input, error) {
	in := &Input{original: os.Stdin}
	return in, in.end()
}

// Close puts the original os.Stdin back.
func (in *Input) Close() {
	os.Stdin = in.original
	in.file.Close()
	in.r.Close()
}

// An Asker gets a line, without its newline, from the user. It returns false
// for end of file, and when ctx is done.
type Asker func(ctx context.Context) (line string, ok bool)

// Serve calls ask whenever a read of os.Stdin is waiting, until stop is called.
// Stopping ends any such read, so that it cannot take a later cell's input.
func (in *Input) Serve(ask Asker) (stop func() error, err error) {
	if err := in.renew(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	// Most cells end before this fires, and so pay for no goroutine.
	timer := time.AfterFunc(probeInterval, func() {
		defer close(done)
		in.answer(ctx, ask)
	})
	return func() error {
		cancel()
		if !timer.Stop() {
			<-done
		}
		return in.end()
	}, nil
}

func (in *Input) answer(ctx context.Context, ask Asker) {
	for in.awaitReader(ctx) {
		line, ok := ask(ctx)
		if !ok {
			if ctx.Err() != nil || in.renew() != nil {
				return
			}
			continue
		}
		// A line longer than the pipe blocks its writer until it is read.
		written := make(chan struct{})
		in.fed.Store(true)
		go func(w *os.File) {
			defer close(written)
			_, _ = w.WriteString(line + "\n") // fails only if the cell has ended
		}(in.w)
		select {
		case <-written:
		case <-ctx.Done():
		}
	}
}

// awaitReader returns true once a read is blocked on the empty pipe. Go cannot report that, but such a read
// holds the file's read lock. So this starts probes, goroutines that take that lock and release it, and
// sees whether they block too.
func (in *Input) awaitReader(ctx context.Context) bool {
	for looks := 0; looks < confirmations; {
		interval := confirmInterval
		switch stuck := in.stuck.Load(); {
		case stuck < confirmations:
			if stuck == 0 {
				interval = probeInterval
			}
			looks = 0
			go func(file *os.File) {
				in.stuck.Add(1)
				defer in.stuck.Add(-1)
				awaitReads(file)
			}(in.file)
		case hasUnread(in.r):
			looks = 0
		default:
			looks++
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(interval):
			runtime.Gosched() // a reader or a probe that can go on does so first
		}
	}
	return in.stuck.Load() >= confirmations || in.awaitReader(ctx)
}

// awaitReads returns when no goroutine is reading file.
func awaitReads(file *os.File) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool { return true }) // a closed file has no readers
	}
}

// renew puts a new pipe behind os.Stdin. Reads of the old one get end of file.
func (in *Input) renew() error {
	r, w, err := newPipe()
	if err != nil {
		return err
	}
	// Keeping the *os.File keeps a bufio.Reader from an earlier cell working.
	if in.file == nil || redirect(in.file, r) != nil {
		file, err := duplicate(r, "/dev/stdin")
		if err != nil {
			r.Close()
			w.Close()
			return err
		}
		in.file, os.Stdin = file, file
	}
	if isClosed(os.Stdin) { // a cell has left it nil, or a file that it closed
		os.Stdin = in.file
	}
	in.w.Close()
	in.r.Close()
	in.r, in.w = r, w
	return nil
}

// end gives end of file to all reads, present and future.
func (in *Input) end() error {
	// Only a line that nobody read needs a new pipe, and making one is slow.
	if in.r == nil || in.fed.Swap(false) {
		if err := in.renew(); err != nil {
			return err
		}
	}
	return in.w.Close()
}
