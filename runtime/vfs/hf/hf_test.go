package hf

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

const model = "hf://o/m/model.bin"

func TestReadsFilesAtRevisions(t *testing.T) {
	newHub(t)
	for uri, want := range map[string]string{
		"o/m/config.json": "one", "o/m/model.bin": weights, "o/m/empty": "", "o/m/onnx/a b#%.txt": "odd",
		"o/m@refs/pr/1/config.json": "two", "o/m@a%2Fb/config.json": "two", "o/m@" + second + "/config.json": "two",
		"datasets/o/m/config.json": "one", "models/o/m/config.json": "one", "old/m/model.bin": weights,
	} {
		if info, err := vfs.Stat("hf://" + uri); err != nil || info.Size != int64(len(want)) || info.IsDir {
			t.Errorf("%s: got %+v, %v", uri, info, err)
		}
		wantFile(t, "hf://"+uri, want)
	}
	mapping, err := vfs.Map(model)
	if err != nil || string(mapping.Bytes()) != weights || mapping.Close() != nil {
		t.Errorf("Map: %v", err)
	}
	if err := vfs.WriteFile(model, nil); status.CodeOf(err) != status.Unimplemented {
		t.Errorf("writing gave %v", err)
	}
}

func TestFolders(t *testing.T) {
	newHub(t)
	for _, uri := range []string{"hf://o/m", "hf://o/m/", "hf://o/m/onnx"} {
		if info, err := vfs.Stat(uri); err != nil || !info.IsDir {
			t.Errorf("%s: got %+v, %v", uri, info, err)
		}
		wantFailure(t, uri, status.FailedPrecondition, "is a folder")
	}
	for pattern, want := range map[string]string{
		"hf://o/m/*":       "[hf://o/m/config.json hf://o/m/empty hf://o/m/model.bin hf://o/m/onnx]",
		"hf://o/m/*/*.txt": "[hf://o/m/onnx/a b#%.txt]",
	} {
		if got, err := vfs.Glob(pattern); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v", pattern, got, err)
		}
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	h := newHub(t)
	wantFailure(t, "hf://o/absent/x", status.NotFound, "the Hub has no model o/absent; if it is private, set HF_TOKEN")
	wantFailure(t, "hf://o/m@v9/x", status.NotFound, "has no revision v9")
	wantFailure(t, "hf://o/m/absent/x", status.NotFound, "has no such file")
	wantFailure(t, "hf://gpt2", status.InvalidArgument, "hf://OWNER/NAME")
	wantFailure(t, "hf://o/m@..%2F..%2Fx/config.json", status.InvalidArgument, "not the name of a revision")
	t.Setenv("HF_TOKEN", "secret")
	for _, c := range []struct {
		answer        int
		reason, words string
		code          status.Code
	}{
		{403, "GatedRepo", "is gated: ask for access at " + h.hub.URL + "/o/m", status.PermissionDenied},
		{401, "GatedRepo", "is gated", status.PermissionDenied},
		{401, "", "does not accept the token", status.Unauthenticated},
		{404, "RepoNotFound", "check that the token", status.NotFound},
		{404, "", "the Hub has no model", status.NotFound},
		{503, "", "gave up after 6 tries", status.Unavailable},
		{200, "", "check HF_ENDPOINT", status.Unavailable},
	} {
		pins.Clear()
		h.setInterference(func(w http.ResponseWriter, _ *http.Request) bool { return refuse(w, c.answer, c.reason) })
		wantFailure(t, model, c.code, c.words)
	}
	h.setInterference(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("RateLimit", `"resolvers";r=0;t=3600`)
		return refuse(w, http.StatusTooManyRequests, "")
	})
	wantFailure(t, model, status.Unavailable, "no request in the next 1h")
	h.setInterference(func(w http.ResponseWriter, _ *http.Request) bool {
		headers := map[string]string{"X-Repo-Commit": first, "ETag": `"../../x"`, "Content-Length": "1"}
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		return true
	})
	wantFailure(t, model, status.Unavailable, "gave no commit, size or ETag")
}

func TestTheTokenGoesToTheHubAlone(t *testing.T) {
	for _, place := range []string{"HF_TOKEN", "file", "disabled"} {
		h := newHub(t)
		want := "Bearer secret"
		if place == "HF_TOKEN" {
			t.Setenv("HF_TOKEN", "secret")
		} else if err := os.WriteFile(filepath.Join(os.Getenv("HF_HOME"), "token"), []byte("secret\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if place == "disabled" {
			t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
			want = ""
		}
		h.setInterference(func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/more":
			case strings.Contains(r.URL.Path, "/tree/"):
				w.Header().Set("Link", "<"+h.network.URL+`/more>; rel="next"`)
			default:
				return false
			}
			fmt.Fprint(w, "[]")
			return true
		})
		wantFile(t, "hf://old/m/model.bin", weights)
		if _, err := vfs.List("hf://o/m"); err != nil {
			t.Error(err)
		}
		elsewhere := 0
		for _, r := range h.taken() {
			got := r.Header.Get("Authorization")
			if "http://"+r.Host != h.hub.URL {
				if elsewhere++; got != "" || r.Referer() != "" {
					t.Errorf("%s got %q from %q", r.URL, got, r.Referer())
				}
			} else if got != want {
				t.Errorf("with the token in %s, %s got %q", place, r.URL, got)
			}
		}
		if elsewhere != 2 {
			t.Errorf("%d requests went to the other host", elsewhere)
		}
	}
}

func TestRetriesAndResumes(t *testing.T) {
	h := newHub(t)
	var count atomic.Int64
	h.setInterference(func(w http.ResponseWriter, r *http.Request) bool {
		if isDownload(r) {
			return cutAfter(30_000, w, r) // more cuts than retries, but each makes progress
		}
		return count.Add(1)%2 == 1 && refuse(w, http.StatusBadGateway, "")
	})
	wantFile(t, model, weights)
	if got := h.ranges(); len(got) != 10 || got[9] != "bytes=270000-299999" {
		t.Errorf("asked for %q", got)
	}
}

func TestAFailedDownloadIsNotInPlaceAndResumesLater(t *testing.T) {
	for _, later := range []string{"bytes=1000-299999", "no ranges", "damaged"} {
		h := newHub(t)
		h.setInterference(func(w http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Range") == "bytes=0-299999" {
				return isDownload(r) && cutAfter(1000, w, r)
			}
			return isDownload(r) && refuse(w, http.StatusServiceUnavailable, "")
		})
		wantFailure(t, model, status.Unavailable, "gave up")
		partial := fmt.Sprintf("%x.incomplete", sha256.Sum256([]byte(weights)))
		if got := h.files(""); !slices.Equal(got, []string{partial}) {
			t.Fatalf("the cache has %q", got)
		}
		h.taken()
		h.setInterference(func(_ http.ResponseWriter, r *http.Request) bool {
			if later == "no ranges" {
				r.Header.Del("Range")
			}
			return false
		})
		if later == "damaged" {
			_ = os.WriteFile(filepath.Join(h.cache, "models--o--m", "blobs", partial), []byte("wrong"), 0o666)
		}
		wantFile(t, model, weights)
		if got := h.ranges(); strings.HasPrefix(later, "bytes") && !slices.Equal(got, []string{later}) || len(h.files("blobs")) != 1 {
			t.Errorf("asked for %q, and has %q", got, h.files("blobs"))
		}
	}
}

func TestChecksums(t *testing.T) {
	h := newHub(t)
	h.setInterference(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, "x"+weights)
		}
		return r.Method == http.MethodGet
	})
	wantFailure(t, model, status.DataLoss, "checksum")
	wantFailure(t, "hf://o/m/config.json", status.DataLoss, "checksum")
	if got := h.files("snapshots"); got != nil {
		t.Errorf("the cache has %q", got)
	}
	h.setInterference(nil)
	wantFile(t, model, weights)
}

func TestAnInterruptEndsADownload(t *testing.T) {
	h := newHub(t)
	task := scope.NewTask()
	h.setInterference(func(_ http.ResponseWriter, r *http.Request) bool {
		if isDownload(r) {
			task.Cancel()
			<-r.Context().Done()
		}
		return false
	})
	defer scope.Restore(scope.Current())
	scope.Set(scope.State{Task: task})
	wantFailure(t, model, status.Cancelled, "interrupted")
}

func TestManyReadersShareOneDownload(t *testing.T) {
	h := newHub(t)
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() { wantFile(t, model, weights) })
	}
	group.Wait()
	wantFile(t, "hf://o/m@"+second+"/model.bin", weights)
	if got := h.ranges(); len(got) != 1 {
		t.Errorf("asked for %q", got)
	}
}

func TestABranchIsPinnedAndThenFollowed(t *testing.T) {
	h := newHub(t)
	t.Setenv("HF_HUB_DISABLE_SYMLINKS", "1")
	wantFile(t, model, weights)
	h.mu.Lock()
	h.refs["main"] = second
	h.mu.Unlock()
	wantFile(t, "hf://o/m/config.json", "one")
	pins.Clear()
	wantFile(t, "hf://o/m/config.json", "two")
}

func TestTheCacheServesWithoutTheHub(t *testing.T) {
	h := newHub(t)
	wantFile(t, model, weights)
	wantFailure(t, "hf://o/m/absent", status.NotFound, "no such file")
	h.taken()
	pins.Clear()
	t.Setenv("HF_HUB_OFFLINE", "true")
	wantFile(t, model, weights)
	wantFailure(t, "hf://o/m/config.json", status.NotFound, "HF_HUB_OFFLINE forbids")
	if got, err := vfs.Glob("hf://o/m/*"); err != nil || !slices.Equal(got, []string{model}) || len(h.taken()) > 0 {
		t.Errorf("got %q, %v, or a request", got, err)
	}
	t.Setenv("HF_HUB_OFFLINE", "0")
	h.setInterference(func(w http.ResponseWriter, _ *http.Request) bool {
		return refuse(w, http.StatusNotFound, "RepoNotFound")
	})
	wantFile(t, model, weights)
	pins.Clear()
	h.setInterference(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	wantFile(t, model, weights)
	wantFailure(t, "hf://o/m/absent", status.NotFound, "no such file")
	wantFailure(t, "hf://o/m/config.json", status.Unavailable, "set HF_HUB_OFFLINE=1")
}

func TestTheCacheIsSharedWithPython(t *testing.T) {
	python := peer.Python(t, "huggingface_hub")
	h := newHub(t)
	wantFile(t, model, weights)
	const script = `import huggingface_hub as hub
assert len(open(hub.hf_hub_download("o/m", "model.bin", local_files_only=True), "rb").read()) == 300000
hub.hf_hub_download("o/m", "config.json")
assert not hub.scan_cache_dir().warnings`
	if out, err := exec.Command(python, "-c", script).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	h.hub.Close()
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFile(t, "hf://o/m/config.json", "one")
}

func TestTheRealHub(t *testing.T) {
	uri := peer.Hub(t, "openai-community/gpt2")
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	if data, err := vfs.ReadFile(uri + "/config.json"); err != nil || !strings.Contains(string(data), "GPT2LMHeadModel") {
		t.Errorf("got %q, %v", data, err)
	}
	if info, err := vfs.Stat(uri + "/model.safetensors"); err != nil || info.Size != 548105171 {
		t.Errorf("got %+v, %v", info, err)
	}
	if got, err := vfs.Glob(uri + "/*.safetensors"); err != nil || len(got) != 1 {
		t.Errorf("got %q, %v", got, err)
	}
	wantFailure(t, uri+"/chat_template.jinja", status.NotFound, "no such file")
}
