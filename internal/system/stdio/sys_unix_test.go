//go:build unix

package stdio

import (
	"io"
	"os"
	"testing"
	"time"
)

// On macOS, a write that is under way fails if its descriptor is replaced.
func TestRedirectWaitsForAWrite(t *testing.T) {
	r, w, err := newPipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	elsewhere, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer elsewhere.Close()
	const size = 2 * readSize
	written, redirected := make(chan error, 1), make(chan error, 1)
	go func() {
		_, err := w.Write(make([]byte, size))
		written <- err
	}()
	awaitReadable(time.Minute, r)
	go func() { redirected <- redirect(w, elsewhere) }()
	select {
	case <-redirected:
		t.Fatal("the descriptor was replaced during a write")
	case <-time.After(100 * time.Millisecond):
	}
	// The pipe ends when its last descriptor is replaced.
	data, _ := io.ReadAll(r)
	if writeErr, err := <-written, <-redirected; writeErr != nil || err != nil || len(data) != size {
		t.Errorf("%d of %d bytes came; the write gave %v, and redirect %v", len(data), size, writeErr, err)
	}
}
