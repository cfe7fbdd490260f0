package hf

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/internal/fetch"
)

var (
	first, second = strings.Repeat("1", 40), strings.Repeat("2", 40)
	weights       = func() string {
		data := make([]byte, 300_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		return string(data)
	}()
)

// A fakeHub answers as the Hub does, for the model and the data set o/m. A second server is its content network.
type fakeHub struct {
	hub, network *httptest.Server
	cache        string

	mu       sync.Mutex
	refs     map[string]string
	commits  map[string]map[string]string
	requests []*http.Request
	// interfere answers in place of either server, and reports whether it did.
	interfere func(w http.ResponseWriter, r *http.Request) bool
}

func newHub(t *testing.T) *fakeHub {
	h := &fakeHub{
		refs: map[string]string{"main": first, "refs/pr/1": second, "a/b": second},
		commits: map[string]map[string]string{
			first:  {"config.json": "one", "model.bin": weights, "empty": "", "onnx/a b#%.txt": "odd"},
			second: {"config.json": "two", "model.bin": weights},
		},
	}
	h.hub, h.network = h.start(t, h.serveHub), h.start(t, h.serveNetwork)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") || name == "TRANSFORMERS_OFFLINE" {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	home := t.TempDir()
	h.cache = filepath.Join(home, "hub")
	t.Setenv("HF_HOME", home)
	t.Setenv("HF_ENDPOINT", h.hub.URL+"/")
	policy := fetch.Retries
	fetch.Retries.FirstDelay = time.Microsecond
	t.Cleanup(func() { fetch.Retries = policy })
	return h
}

func (h *fakeHub) start(t *testing.T, serve http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.requests = append(h.requests, r)
		interfere := h.interfere
		h.mu.Unlock()
		if interfere == nil || !interfere(w, r) {
			serve(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func (h *fakeHub) setInterference(f func(http.ResponseWriter, *http.Request) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.interfere = f
}

// taken returns the requests since its last call.
func (h *fakeHub) taken() []*http.Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests := h.requests
	h.requests = nil
	return requests
}

// ranges returns those asked of the content network since the last call of taken.
func (h *fakeHub) ranges() (ranges []string) {
	for _, r := range h.taken() {
		if isDownload(r) {
			ranges = append(ranges, r.Header.Get("Range"))
		}
	}
	return ranges
}

func isDownload(r *http.Request) bool { return r.URL.Path == "/blob" }

func refuse(w http.ResponseWriter, code int, reason string) bool {
	w.Header().Set("X-Error-Code", reason)
	w.WriteHeader(code)
	return true
}

func (h *fakeHub) serveHub(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	rest := strings.TrimPrefix(strings.TrimPrefix(r.URL.EscapedPath(), "/api"), "/models")
	parts := strings.SplitN(strings.TrimPrefix(rest, "/datasets")+"/", "/", 6)
	if parts[1] == "old" {
		http.Redirect(w, r, strings.Replace(r.URL.EscapedPath(), "/old/", "/o/", 1), http.StatusTemporaryRedirect)
		return
	}
	if parts[1]+"/"+parts[2] != "o/m" {
		refuse(w, http.StatusUnauthorized, "")
		return
	}
	commit, _ := url.PathUnescape(parts[4])
	name, _ := url.PathUnescape(strings.TrimSuffix(parts[5], "/"))
	if known, ok := h.refs[commit]; ok {
		commit = known
	}
	files := h.commits[commit]
	w.Header().Set("X-Repo-Commit", commit)
	switch content, found := files[name]; {
	case files == nil:
		refuse(w, http.StatusNotFound, "RevisionNotFound")
	case parts[3] == "tree":
		serveTree(w, r, files, name)
	case !found:
		refuse(w, http.StatusNotFound, "EntryNotFound")
	case content == weights:
		w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(content))))
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(content)))
		http.Redirect(w, r, h.network.URL+"/blob?signature=secret", http.StatusFound)
	default:
		w.Header().Set("ETag", fmt.Sprintf(`W/"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content))))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}
}

// serveTree puts one entry on each page.
func serveTree(w http.ResponseWriter, r *http.Request, files map[string]string, folder string) {
	var items []map[string]any
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if dir := path.Dir(name); dir == path.Clean(folder) {
			items = append(items, map[string]any{"type": "file", "path": name, "size": len(files[name])})
		} else if folder == "" {
			items = append(items, map[string]any{"type": "directory", "path": dir, "size": 0})
		}
	}
	if items == nil {
		refuse(w, http.StatusNotFound, "EntryNotFound")
		return
	}
	i, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	if i+1 < len(items) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?cursor=%d>; rel="next"`, r.Host, r.URL.EscapedPath(), i+1))
	}
	_ = json.NewEncoder(w).Encode(items[i : i+1])
}

func (h *fakeHub) serveNetwork(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("ETag", `"of-another-kind"`)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(weights))
}

// cutAfter serves a range of the weights, and drops the connection after n bytes.
func cutAfter(n int, w http.ResponseWriter, r *http.Request) bool {
	recorder := httptest.NewRecorder()
	http.ServeContent(recorder, r, "", time.Time{}, strings.NewReader(weights))
	maps.Copy(w.Header(), recorder.Header())
	w.WriteHeader(recorder.Code)
	_, _ = w.Write(recorder.Body.Next(n))
	return true
}

// files returns the names of the files in a folder of the model's cache.
func (h *fakeHub) files(folder string) (names []string) {
	_ = filepath.WalkDir(filepath.Join(h.cache, "models--o--m", folder), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, entry.Name())
		}
		return nil
	})
	return names
}

func wantFile(t *testing.T, uri, want string) {
	t.Helper()
	if got, err := vfs.ReadFile(uri); err != nil || !bytes.Equal(got, []byte(want)) {
		t.Errorf("%s: got %.20q (%d bytes), %v; want %.20q", uri, got, len(got), err, want)
	}
}

func wantFailure(t *testing.T, uri string, code status.Code, words string) {
	t.Helper()
	if _, err := vfs.ReadFile(uri); status.CodeOf(err) != code || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
		t.Errorf("%s: got %v: %v; want %v with %q", uri, status.CodeOf(err), err, code, words)
	}
}
