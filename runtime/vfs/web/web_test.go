package web

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/internal/fetch"
)

var content = func() []byte {
	data := make([]byte, 1_200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func serve(t *testing.T, handler http.HandlerFunc) string {
	policy := fetch.Retries
	fetch.Retries.FirstDelay = time.Microsecond
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.Close()
		fetch.Retries = policy
	})
	return server.URL
}

func withRanges(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("ETag", `"1"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

func TestKindsOfServer(t *testing.T) {
	var count atomic.Int64
	for name, handler := range map[string]http.HandlerFunc{
		"ranges":  withRanges,
		"no size": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) },
		"no version": func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		},
		"redirects": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery == "key=a%2Fb//c" {
				http.Redirect(w, r, "/moved", http.StatusFound)
			} else if r.URL.Path == "/moved" && r.Referer() == "" {
				withRanges(w, r)
			}
		},
		"short ranges": func(w http.ResponseWriter, r *http.Request) {
			var from, to int
			_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &from, &to)
			r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", from, min(to, from+100_000)))
			withRanges(w, r)
		},
		"failures and cuts": func(w http.ResponseWriter, r *http.Request) {
			recorder := httptest.NewRecorder()
			withRanges(recorder, r)
			switch count.Add(1) % 3 {
			case 0:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 1:
				maps.Copy(w.Header(), recorder.Header())
				w.WriteHeader(recorder.Code)
				_, _ = w.Write(recorder.Body.Next(50_000))
			default:
				withRanges(w, r)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			temporary := t.TempDir()
			t.Setenv("TMPDIR", temporary)
			uri := serve(t, handler) + "/data.bin?key=a%2Fb//c"
			if got, err := vfs.ReadFile(uri); err != nil || !bytes.Equal(got, content) {
				t.Errorf("got %d bytes, %v", len(got), err)
			}
			if info, err := vfs.Stat(uri); err != nil || info.Size != int64(len(content)) || info.Name != "data.bin" {
				t.Errorf("got %+v, %v", info, err)
			}
			if left, _ := os.ReadDir(temporary); len(left) > 0 {
				t.Errorf("left %v", left)
			}
		})
	}
}

func TestReadsOnlyWhatIsNeeded(t *testing.T) {
	var requests atomic.Int64
	file, err := vfs.Open(serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		withRanges(w, r)
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	check := func(offset, n int64) {
		if got, err := file.ReadRange(offset, n); err != nil || !bytes.Equal(got, content[offset:offset+n]) {
			t.Errorf("%d bytes at %d differ: %v", n, offset, err)
		}
	}
	for i := range int64(100) { // three columns, side by side
		for _, column := range []int64{0, 600_000, 1_100_000} {
			check(column+i*1000, 1000)
		}
	}
	if requests.Load() != 3 {
		t.Errorf("made %d requests", requests.Load())
	}
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 10 {
				check(random.Int64N(800_000), random.Int64N(400_000))
			}
		})
	}
	group.Wait()
	if n, err := file.ReadAt(make([]byte, 10), file.Size()-4); n != 4 || err != io.EOF {
		t.Errorf("at the end: %d, %v", n, err)
	}
}

func TestVersionsAreNotMixed(t *testing.T) {
	var version atomic.Int64
	_, err := vfs.ReadFile(serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Unix(version.Add(1), 0), bytes.NewReader(content))
	}))
	if status.CodeOf(err) != status.Aborted {
		t.Errorf("got %v", err)
	}
}

func TestEmptyAndCompressedFiles(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/empty" && r.Header.Get("Range") != "":
			w.WriteHeader(http.StatusRequestedRangeNotSatisfiable)
		case r.URL.Path == "/empty":
		case r.Header.Get("Accept-Encoding") != "identity":
			w.Header().Set("Content-Encoding", "gzip")
			_ = gzip.NewWriter(w).Close()
		default:
			fmt.Fprint(w, "plain")
		}
	})
	for name, want := range map[string]string{"/empty": "", "/text": "plain"} {
		if got, err := vfs.ReadFile(site + name); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestFailures(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		code := http.StatusOK
		switch _, _ = fmt.Sscanf(r.URL.Path, "/%d", &code); r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/file":
			http.Redirect(w, r, "file:///x", http.StatusFound)
		case "/cut":
			w.Header().Set("Content-Length", "10")
		default:
			w.WriteHeader(code)
		}
	})
	for path, want := range map[string]status.Code{
		"/404": status.NotFound, "/403": status.PermissionDenied, "/401": status.Unauthenticated, "/500": status.Unavailable,
		"/302": status.Unavailable, "/202": status.Unavailable, "/loop": status.Unavailable, "/cut": status.Unavailable, "/file": status.PermissionDenied,
	} {
		uri := strings.Replace(site, "://", "://me:secret@", 1) + path + "?key=secret"
		if _, err := vfs.ReadFile(uri); status.CodeOf(err) != want || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v: %v", path, status.CodeOf(err), err)
		}
	}
	if _, err := vfs.Glob(site + "/*.csv"); status.CodeOf(err) != status.Unimplemented {
		t.Errorf("Glob gave %v", err)
	}
	if got, err := vfs.Glob(site + "/200?a=[1]"); err != nil || len(got) != 1 {
		t.Errorf("Glob gave %q, %v", got, err)
	}
	if got := vfs.Join(vfs.Dir(site+"/a/b?key=x/y"), "c"); got != site+"/a/c?key=x/y" {
		t.Errorf("got %s", got)
	}
}
