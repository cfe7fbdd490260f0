package stdio

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"
)

// captured returns what f printed to each stream.
func captured(t *testing.T, f func(*Capture)) map[string]string {
	t.Helper()
	var mu sync.Mutex
	pieces := map[string][]string{}
	capture, err := CaptureOutput(func(stream, text string) {
		mu.Lock()
		defer mu.Unlock()
		pieces[stream] = append(pieces[stream], text)
	})
	if err != nil {
		t.Fatal(err)
	}
	defer capture.Close()
	f(capture)
	capture.Drain()
	mu.Lock()
	defer mu.Unlock()
	got := map[string]string{}
	for stream, texts := range pieces {
		for _, text := range texts {
			if !utf8.ValidString(text) {
				t.Errorf("a character was split in %.20q", text)
			}
		}
		got[stream] = strings.Join(texts, "")
	}
	return got
}

func TestDrainDeliversEverything(t *testing.T) {
	long := strings.Repeat("∇x😀", 100_000)
	got := captured(t, func(c *Capture) {
		for _, b := range []byte("é😀") {
			_, _ = os.Stdout.Write([]byte{b})
			c.Drain()
		}
		fmt.Print(long)
		log.Print("logged")
	})
	if got[Stdout] != "é😀"+long || !strings.HasSuffix(got[Stderr], "logged\n") {
		t.Errorf("got %d bytes of stdout, and stderr %q", len(got[Stdout]), got[Stderr])
	}
}

func TestReopenAfterClose(t *testing.T) {
	got := captured(t, func(c *Capture) {
		os.Stdout.Close()
		if err := c.Reopen(); err != nil {
			t.Error(err)
		}
		fmt.Print("still here")
	})
	if got[Stdout] != "still here" {
		t.Errorf("got %q", got)
	}
}

func newInput(t *testing.T) *Input {
	t.Helper()
	in, err := CaptureInput()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	return in
}

// serve runs cell with the lines as answers, and returns how often it asked.
func serve(t *testing.T, in *Input, cell func(), lines ...string) int {
	t.Helper()
	asked := 0
	stop, err := in.Serve(func(context.Context) (string, bool) {
		if asked++; asked > len(lines) {
			return "", false
		}
		return lines[asked-1], true
	})
	if err != nil {
		t.Fatal(err)
	}
	cell()
	if err := stop(); err != nil {
		t.Fatal(err)
	}
	return asked
}

func TestAsksOnceForEachLine(t *testing.T) {
	in := newInput(t)
	var a, b, c int
	var rest []byte
	long := strings.Repeat("x", 300_000)
	asked := serve(t, in, func() {
		_, _ = fmt.Scan(&a, &b, &c)
		rest, _ = io.ReadAll(os.Stdin)
	}, "1 2", "3", long)
	if a != 1 || b != 2 || c != 3 || string(rest) != long+"\n" || asked != 4 {
		t.Errorf("read %d %d %d and %d bytes after %d questions", a, b, c, len(rest), asked)
	}
	if _, err := fmt.Scan(&a); err != io.EOF {
		t.Errorf("a read between cells gave %v", err)
	}
}

func TestBusyCellIsNotAsked(t *testing.T) {
	asked := serve(t, newInput(t), func() {
		var done atomic.Bool
		defer done.Store(true)
		for range 2 * runtime.GOMAXPROCS(0) {
			go func() {
				for !done.Load() { //nolint:staticcheck // spins to starve the probes
				}
			}()
		}
		time.Sleep(400 * time.Millisecond)
	})
	if asked != 0 {
		t.Errorf("asked %d times", asked)
	}
}

func TestAbandonedReadTakesNoLaterInput(t *testing.T) {
	in := newInput(t)
	asked, abandoned := make(chan struct{}), make(chan error)
	stop, err := in.Serve(func(ctx context.Context) (string, bool) {
		close(asked)
		<-ctx.Done()
		return "", false
	})
	if err != nil {
		t.Fatal(err)
	}
	reader := bufio.NewReader(os.Stdin)
	go func() {
		_, err := reader.ReadString('\n')
		abandoned <- err
	}()
	<-asked
	if err := stop(); err != nil {
		t.Fatal(err)
	}
	if err := <-abandoned; err != io.EOF {
		t.Errorf("the abandoned read gave %v", err)
	}
	var line string
	serve(t, in, func() {
		if runtime.GOOS == "windows" {
			reader.Reset(os.Stdin)
		}
		line, _ = reader.ReadString('\n')
	}, "later")
	if line != "later\n" {
		t.Errorf("the next cell read %q", line)
	}
}
