package gcs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func appendText(uri, text string) error {
	w, err := vfs.Append(uri)
	if err != nil {
		return err
	}
	return errors.Join(second(io.WriteString(w, text)), w.Close())
}

var large = numbers(600_000)

// operations each make one kind of request, on a bucket where x holds "old".
var operations = []struct {
	kind string
	run  func(root string) error
	want map[string]string
}{
	{"stat", func(root string) error { return second(vfs.Stat(root + "x")) }, map[string]string{"x": "old"}},
	{"list", func(root string) error { return second(vfs.List(root)) }, map[string]string{"x": "old"}},
	{"download", func(root string) error { return second(vfs.ReadFile(root + "x")) }, map[string]string{"x": "old"}},
	{"multipart", func(root string) error { return vfs.WriteFile(root+"x", []byte("new")) }, map[string]string{"x": "new"}},
	{"resumable", func(root string) error { return vfs.WriteFile(root+"x", []byte(large)) }, map[string]string{"x": large}},
	{"chunk", func(root string) error { return vfs.WriteFile(root+"x", []byte(large)) }, map[string]string{"x": large}},
	{"compose", func(root string) error { return appendText(root+"x", "+") }, map[string]string{"x": "old+"}},
	{"rewrite", func(root string) error { return vfs.Rename(root+"x", root+"y") }, map[string]string{"y": "old"}},
	{"delete", func(root string) error { return vfs.Remove(root + "x") }, nil},
}

func TestEveryRequestIsRetriedSafely(t *testing.T) {
	for _, op := range operations {
		t.Run(op.kind, func(t *testing.T) {
			for _, last := range []fault{cutLate, cutHalfway} {
				s := newServer(t, composing)
				s.put("x", "old")
				s.inject(op.kind, refuse(429), refuse(503), refuse(408), cutEarly, last)
				must(t, op.run(s.root))
				s.wantOnly(op.want)
			}
		})
	}
}

func TestGivingUp(t *testing.T) {
	for _, op := range operations {
		t.Run(op.kind, func(t *testing.T) {
			s := newServer(t, composing)
			s.put("x", "old")
			s.inject(op.kind, slices.Repeat([]fault{refuse(503)}, 11)...)
			wantError(t, op.run(s.root), status.Aborted, "gave up after 11 tries: Service Unavailable")
			s.wantRequests(op.kind, 11)
			s.inject(op.kind, refuse(403))
			wantError(t, op.run(s.root), status.PermissionDenied, "Forbidden")
			s.wantRequests(op.kind, 1)
			s.wantOnly(map[string]string{"x": "old"})
		})
	}
}

func TestInterrupt(t *testing.T) {
	for _, op := range operations {
		for _, stuckIn := range []string{"transfer", "backoff"} {
			t.Run(op.kind+" "+stuckIn, func(t *testing.T) {
				s := newServer(t, composing, func(c *settings) { c.firstDelay, c.longestDelay, c.stall = time.Hour, time.Hour, time.Hour })
				s.put("x", "old")
				task := scope.NewTask()
				if stuckIn == "transfer" {
					s.inject(op.kind, hang(task.Cancel))
				} else {
					s.inject(op.kind, func(w http.ResponseWriter, _ *http.Request, _ func() *httptest.ResponseRecorder) {
						w.WriteHeader(503)
						time.AfterFunc(10*time.Millisecond, task.Cancel)
					})
				}
				defer scope.Restore(scope.Current())
				scope.Set(scope.State{Task: task})
				err := op.run(s.root)
				if wantError(t, err, status.Cancelled, "interrupted"); !errors.Is(err, context.Canceled) {
					t.Errorf("%v is not context.Canceled", err)
				}
				scope.Set(scope.State{})
				for infos, _ := vfs.List(s.root); len(infos) > 1; infos, _ = vfs.List(s.root) {
					time.Sleep(time.Millisecond) // a temporary object goes in the background
				}
				s.wantOnly(map[string]string{"x": "old"})
			})
		}
	}
}

func TestStalledRequestIsRetried(t *testing.T) {
	s := newServer(t, func(c *settings) { c.stall, c.retries = 50*time.Millisecond, 1000 })
	s.inject("download", hang(func() {}))
	wantRead(t, open(t, s.put("x", "text")), 0, "text")
}

func TestBackoffDoubles(t *testing.T) {
	defaults := settingsFromEnvironment()
	b := defaults.backoff()
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 32, 32, 32, 32} {
		if delay, again := b.Next(); !again || delay < seconds*time.Second || delay > (seconds+1)*time.Second {
			t.Errorf("got %v, %v; want %d s and up to one more", delay, again, seconds)
		}
	}
	if _, again := b.Next(); again {
		t.Error("an eleventh retry")
	}
}

func TestTransfersResumeWhereTheyWereCut(t *testing.T) {
	s := newServer(t, func(c *settings) { c.retries = 1 }) // progress earns more
	s.inject("download", cutHalfway, cutHalfway, cutHalfway)
	wantRead(t, open(t, s.put("x", numbers(800))), 0, numbers(800))
	s.wantRanges("0-799 400-799 600-799 700-799")

	s.inject("chunk", cutEarly, honest, cutLate, honest, refuse(503))
	must(t, vfs.WriteFile(s.root+"x", []byte(large)))
	s.wantRequests("resumable", 1)
	s.wantRequests("chunk", 6)

	s.inject("chunk", honest, refuse(410))
	must(t, vfs.WriteFile(s.root+"y", []byte(large)))
	s.wantRequests("resumable", 2)
	s.wantOnly(map[string]string{"x": large, "y": large})
}

func TestLargeCopyTakesSeveralCalls(t *testing.T) {
	s := newServer(t)
	s.inject("rewrite", func(w http.ResponseWriter, _ *http.Request, _ func() *httptest.ResponseRecorder) {
		_, _ = io.WriteString(w, `{"done": false, "rewriteToken": "half"}`)
	}, refuse(503), func(w http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder) {
		if token := r.URL.Query().Get("rewriteToken"); token != "half" {
			t.Errorf("the token is %q", token)
		}
		honest(w, r, serve)
	})
	must(t, vfs.Copy(s.put("x", "text"), s.root+"y"))
	s.wantOnly(map[string]string{"x": "text", "y": "text"})
}

func TestDamageOnTheWay(t *testing.T) {
	s := newServer(t, twoSmallBlocks)
	damageRequest := func(w http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte("good"), []byte("evil"), 1)))
		honest(w, r, serve)
	}
	s.inject("multipart", damageRequest)
	must(t, vfs.WriteFile(s.root+"x", []byte("good one")))
	s.wantOnly(map[string]string{"x": "good one"})

	s.inject("download", func(w http.ResponseWriter, _ *http.Request, serve func() *httptest.ResponseRecorder) {
		send(w, serve(), []byte("evil"))
	})
	wantError(t, second(vfs.ReadFile(s.root+"x")), status.DataLoss, "CRC-32C")
	wantRead(t, open(t, s.root+"x"), 0, "good one") // the bad block is not kept

	// The fake does not check an upload of several chunks, so this is the client's own check.
	s.inject("chunk", damageRequest)
	wantError(t, vfs.WriteFile(s.root+"x", []byte("good"+large)), status.DataLoss, "CRC-32C")
}

func TestAnotherWriter(t *testing.T) {
	s := newServer(t, composing)
	uri, theirs := s.put("x", "old"), map[string]string{"x": "theirs"}
	interfere := func() { s.put("x", "theirs") }

	s.inject("multipart", after(interfere))
	must(t, vfs.WriteFile(uri, []byte("ours")))
	s.wantOnly(map[string]string{"x": "ours"})

	s.inject("multipart", loseReply(interfere))
	wantError(t, vfs.WriteFile(uri, []byte("again")), status.Aborted, "another writer")
	s.wantOnly(theirs)

	s.inject("compose", after(interfere))
	wantError(t, appendText(uri, "+"), status.Aborted, "another writer")
	s.wantOnly(theirs)

	s.inject("delete", loseReply(interfere))
	must(t, vfs.Remove(uri))
	s.wantOnly(theirs)
}

func TestSyncMayBeCalledAgain(t *testing.T) {
	for _, kind := range []string{"multipart", "compose"} {
		for _, failure := range []fault{cutEarly, cutLate} {
			s := newServer(t, func(c *settings) { c.compose, c.retries = kind == "compose", 0 })
			w, err := vfs.Append(s.put("x", "old"))
			must(t, err)
			s.inject(kind, failure)
			must(t, second(io.WriteString(w, "1")))
			if err := w.Sync(); status.CodeOf(err) != status.Aborted || strings.Contains(err.Error(), s.url) {
				t.Errorf("Sync gave %v", err)
			}
			must(t, second(io.WriteString(w, large)), w.Close())
			s.wantOnly(map[string]string{"x": "old1" + large})
		}
	}
}
