package stdio

import (
	"errors"
	"os"
	"runtime/debug"
)

// A Tap can take over the descriptors of a terminal for a while. Unlike a
// Capture it leaves os.Stdout and os.Stderr the files that they were, so it
// also catches writers that were made before it.
type Tap struct {
	*collector
	// Terminal always leads to the terminal itself.
	Terminal *os.File
	files    []*os.File
}

// NewTap prepares to pass what is written to files, which all lead to one
// terminal, to deliver. It fails on systems that cannot redirect a descriptor.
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
	return errors.Join(debug.SetCrashOutput(t.Terminal, debug.CrashOptions{}), t.leadTo(t.streams[0].w))
}

// Release leads the files to the terminal again.
func (t *Tap) Release() error {
	t.Drain()
	defer t.Drain()
	return errors.Join(t.leadTo(t.Terminal), debug.SetCrashOutput(nil, debug.CrashOptions{}))
}

func (t *Tap) leadTo(target *os.File) error {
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
