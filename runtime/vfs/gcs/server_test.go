package gcs

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"github.com/fsouza/fake-gcs-server/fakestorage"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "GCS_") || strings.HasPrefix(name, "GOOGLE_") || name == "STORAGE_EMULATOR_HOST" {
			_ = os.Unsetenv(name)
		}
	}
	// Without a file that it can read, the search for credentials would probe for a metadata server.
	findCredentials = func(options *credentials.DetectOptions) (*auth.Credentials, error) {
		if _, err := os.ReadFile(cmp.Or(os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"), loginFile())); err != nil {
			return nil, errors.New("no credentials")
		}
		return credentials.DetectDefault(options)
	}
	os.Exit(m.Run())
}

// A server is fake-gcs-server on loopback, with one bucket, "b". It adds faults,
// and the documented rules that the fake lacks.
type server struct {
	t    *testing.T
	fake *fakestorage.Server
	url  string
	root string // the bucket's URI

	mu       sync.Mutex
	requests map[string]int // by kind
	ranges   []string       // of downloads
	faults   map[string][]fault
	before   func(kind string, r *http.Request) fault

	serial  sync.Mutex
	chunks  map[string]*httptest.ResponseRecorder
	uploads int64 // bytes
}

// A fault answers a request. It may call serve for the true answer.
type fault func(w http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder)

// newServer starts a server, and registers a filesystem for it under a scheme of its own.
func newServer(t *testing.T, edits ...func(*settings)) *server {
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	must(t, err)
	fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "b"})
	s := &server{t: t, fake: fake, requests: map[string]int{}, faults: map[string][]fault{}, chunks: map[string]*httptest.ResponseRecorder{}}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.url = listener.URL
	scheme := "gs" + strings.ToLower(rand.Text())
	s.root = scheme + "://b/"
	must(t, vfs.Register(scheme, &filesystem{settings: func() settings {
		c := settingsFromEnvironment()
		c.endpoint, c.emulated, c.chunkSize = s.url+"/storage/v1/", true, 256<<10
		c.firstDelay, c.longestDelay = time.Microsecond, time.Millisecond
		for _, edit := range edits {
			edit(&c)
		}
		return c
	}}))
	return s
}

func kindOf(r *http.Request) string {
	switch query := r.URL.Query(); {
	case query.Has("upload_id"):
		return "chunk"
	case query.Has("uploadType"):
		return query.Get("uploadType") // multipart or resumable
	case strings.HasSuffix(r.URL.Path, "/compose"):
		return "compose"
	case strings.Contains(r.URL.Path, "/rewriteTo/"):
		return "rewrite"
	case r.Method == http.MethodDelete:
		return "delete"
	case query.Get("alt") == "media":
		return "download"
	case query.Has("prefix"):
		return "list"
	}
	return "stat"
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	kind, answer := kindOf(r), fault(honest)
	s.mu.Lock()
	s.requests[kind]++
	s.uploads += int64(len(body))
	if kind == "download" {
		s.ranges = append(s.ranges, strings.TrimPrefix(r.Header.Get("Range"), "bytes="))
	}
	if len(s.faults) > 0 {
		w.Header().Set("Connection", "close") // or net/http would repeat some cut requests by itself
	}
	if queue := s.faults[kind]; len(queue) > 0 {
		answer, s.faults[kind] = queue[0], queue[1:]
	} else if s.before != nil {
		answer = s.before(kind, r)
	}
	s.mu.Unlock()
	answer(w, r, func() *httptest.ResponseRecorder { return s.serve(kind, r) })
}

func (s *server) serve(kind string, r *http.Request) *httptest.ResponseRecorder {
	s.serial.Lock()
	defer s.serial.Unlock()
	reply := httptest.NewRecorder()
	switch kind {
	case "chunk": // the service ignores bytes that it has, and the fake would add them again
		key := r.URL.Query().Get("upload_id") + r.Header.Get("Content-Range")
		if earlier := s.chunks[key]; earlier != nil {
			return earlier
		}
		s.chunks[key] = reply
	case "multipart", "resumable", "compose", "rewrite", "delete":
		want := r.URL.Query().Get("ifGenerationMatch")
		if want == "" {
			s.t.Errorf("%s %s is not safe to repeat", r.Method, r.URL)
		}
		if kind == "multipart" || kind == "resumable" {
			break // the fake checks these
		}
		name := strings.TrimSuffix(r.URL.Path[strings.LastIndex(r.URL.Path, "/b/b/o/")+len("/b/b/o/"):], "/compose")
		if current, _ := s.fake.GetObject("b", name); fmt.Sprint(current.Generation) != want {
			reply.WriteHeader(http.StatusPreconditionFailed)
			return reply
		}
	}
	s.fake.HTTPHandler().ServeHTTP(reply, r)
	return reply
}

func send(w http.ResponseWriter, reply *httptest.ResponseRecorder, body []byte) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(body)
}

func honest(w http.ResponseWriter, _ *http.Request, serve func() *httptest.ResponseRecorder) {
	reply := serve()
	send(w, reply, reply.Body.Bytes())
}

func refuse(code int) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ func() *httptest.ResponseRecorder) { w.WriteHeader(code) }
}

// cutEarly ends the connection before the request has any effect.
func cutEarly(http.ResponseWriter, *http.Request, func() *httptest.ResponseRecorder) {
	panic(http.ErrAbortHandler)
}

// loseReply serves the request, calls then, and ends the connection.
func loseReply(then func()) fault {
	return func(_ http.ResponseWriter, _ *http.Request, serve func() *httptest.ResponseRecorder) {
		serve()
		then()
		panic(http.ErrAbortHandler)
	}
}

var cutLate = loseReply(func() {})

// cutHalfway ends the connection in the middle of the reply.
func cutHalfway(w http.ResponseWriter, _ *http.Request, serve func() *httptest.ResponseRecorder) {
	reply := serve()
	send(w, reply, reply.Body.Bytes()[:reply.Body.Len()/2])
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

// hang calls then, and answers nothing until the client leaves.
func hang(then func()) fault {
	return func(_ http.ResponseWriter, r *http.Request, _ func() *httptest.ResponseRecorder) {
		then()
		<-r.Context().Done()
	}
}

// after calls first, and then answers truly.
func after(first func()) fault {
	return func(w http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder) {
		first()
		honest(w, r, serve)
	}
}

// inject queues the answers to the next requests of a kind. All must be used.
func (s *server) inject(kind string, faults ...fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[kind] = append(s.faults[kind], faults...)
	s.t.Cleanup(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if n := len(s.faults[kind]); n > 0 {
			s.t.Errorf("%d faults of %s requests were not met", n, kind)
		}
	})
}

// choose sets what picks the answer to each request that has no queued fault.
func (s *server) choose(pick func(kind string, r *http.Request) fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = pick
}

// wantRequests checks the requests of a kind since it was last asked.
func (s *server) wantRequests(kind string, want int) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := s.requests[kind]; got != want {
		s.t.Errorf("%d %s requests, want %d", got, kind, want)
	}
	delete(s.requests, kind)
}

// wantRanges checks the downloads since it was last asked.
func (s *server) wantRanges(want string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.ranges, " "); got != want {
		s.t.Errorf("downloaded %q, want %q", got, want)
	}
	s.ranges = nil
}

// put writes an object as another program would, and returns its URI.
func (s *server) put(name, text string) string {
	s.fake.CreateObject(fakestorage.Object{ObjectAttrs: fakestorage.ObjectAttrs{BucketName: "b", Name: name}, Content: []byte(text)})
	return s.root + name
}

// wantOnly demands that the bucket holds these names and texts, and nothing else.
func (s *server) wantOnly(want map[string]string) {
	s.t.Helper()
	all, err := s.fake.ListObjectsWithOptionsPaginated("b", fakestorage.ListOptions{})
	must(s.t, err)
	got := map[string]string{}
	for _, attrs := range all.Objects {
		o, _ := s.fake.GetObject("b", attrs.Name)
		got[o.Name] = string(o.Content)
	}
	if !maps.Equal(got, want) {
		s.t.Errorf("the bucket holds %.40q, want %.40q", got, want)
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := cmp.Or(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code status.Code, text string) {
	t.Helper()
	if status.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (%v), want %v with %q", err, status.CodeOf(err), code, text)
	}
}

func second[T any](_ T, err error) error { return err }

func open(t *testing.T, uri string) *vfs.File {
	t.Helper()
	f, err := vfs.Open(uri)
	must(t, err)
	return f
}

func wantRead(t *testing.T, f *vfs.File, offset int64, want string) {
	t.Helper()
	if got, err := f.ReadRange(offset, int64(len(want))); string(got) != want || err != nil {
		t.Errorf("at %d: got %.40q (%v), want %.40q", offset, got, err, want)
	}
}

// numbers returns n bytes in which no stretch repeats.
func numbers(n int) string {
	var text []byte
	for i := 0; len(text) < n; i++ {
		text = fmt.Appendf(text, "%d,", i)
	}
	return string(text[:n])
}

func composing(c *settings) { c.compose = true }
