package stdio

import (
	"errors"
	"os"
	"runtime/debug"
)

// A Tap intercepts what is written to a terminal, by redirecting its file descriptors for a while. Unlike a
// Capture it leaves the values of os.Stdout and os.Stderr alone, so it also catches writers that were made
// before it.
type Tap struct {
	*collector
	// Terminal always writes to the terminal itself.
	Terminal *os.File
	files    []*os.File
}

// NewTap prepares to pass what is written to files, which are all one terminal, to deliver. It fails on
// systems that cannot redirect a descriptor.
func NewTap(deliver func(text string), files ...*os.File) (*Tap, error) {
	terminal, err := duplicate(files[0], files[0].Name())
	if err != nil {
		return nil, err
	}
	t := &Tap{Terminal: terminal, files: files}
	if err = redirect(files[0], terminal); err == nil { // changes nothing where it works
		t.collector, err = newCollector(func(_, text string) { deliver(text) }, Stdout)
	}
	if err != nil {
		terminal.Close()
		return nil, err
	}
	return t, nil
}

// Divert starts taking what is written to the files.
func (t *Tap) Divert() error {
	// Nothing would be left to read a crash report from the pipe.
	return errors.Join(debug.SetCrashOutput(t.Terminal, debug.CrashOptions{}), t.redirectTo(t.streams[0].w))
}

// Release points the files at the terminal again.
func (t *Tap) Release() error {
	t.Drain()
	defer t.Drain()
	return errors.Join(t.redirectTo(t.Terminal), debug.SetCrashOutput(nil, debug.CrashOptions{}))
}

func (t *Tap) redirectTo(target *os.File) error {
	var err error
	for _, file := range t.files {
		err = errors.Join(err, redirect(file, target))
	}
	return err
}

// Close ends a tap that is not diverting.
func (t *Tap) Close() {
	t.close()
	t.Terminal.Close()
}
