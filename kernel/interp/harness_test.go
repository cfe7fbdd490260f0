package interp

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
)

// captured runs f, and returns what it printed to each of the standard outputs.
func captured(t testing.TB, f func()) (stdout, stderr string) {
	t.Helper()
	redirect := func(file **os.File, text *string) (restore func()) {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		original, read := *file, make(chan []byte)
		*file = writer
		go func() {
			defer reader.Close()
			all, _ := io.ReadAll(reader)
			read <- all
		}()
		return func() {
			*file = original
			writer.Close()
			*text = string(<-read)
		}
	}
	defer redirect(&os.Stdout, &stdout)()
	defer redirect(&os.Stderr, &stderr)()
	f()
	return
}

// outcome is all that a cell did.
type outcome struct {
	stdout, stderr, value, report string
	err                           *Error
}

// notebook runs cells on one engine.
type notebook struct {
	testing.TB
	*Engine
	count int
}

func newNotebook(t testing.TB) *notebook { return &notebook{TB: t, Engine: New()} }

func (n *notebook) tryWith(ctx context.Context, text string) (o outcome) {
	n.count++
	var result Result
	o.stdout, o.stderr = captured(n, func() { result = n.Execute(ctx, n.count, text) })
	o.value, o.err = result.Value["text/plain"], result.Err
	if o.err != nil {
		o.report = strings.Join(o.err.Traceback(false), "\n")
	}
	return o
}

func (n *notebook) try(text string) outcome { return n.tryWith(context.Background(), text) }

// run runs a cell that must succeed.
func (n *notebook) run(text string) outcome {
	n.Helper()
	o := n.try(text)
	if o.err != nil {
		n.Fatalf("%s\n%s", text, o.report)
	}
	return o
}

// expect runs a cell whose final expression must have the given text.
func (n *notebook) expect(text, want string) {
	n.Helper()
	if got := n.run(text).value; got != want {
		n.Errorf("%s\ngot %q, want %q", text, got, want)
	}
}
