package gcs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/api/storage/v1"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// addFolderResources gives the bucket folders that are no objects, which the fake lacks.
func (s *server) addFolderResources(folders ...string) {
	var mu sync.Mutex
	s.choose(func(string, *http.Request) fault {
		return func(w http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder) {
			mu.Lock()
			defer mu.Unlock()
			query := r.URL.Query()
			switch _, name, isFolder := strings.Cut(r.URL.Path, "/b/b/folders/"); {
			case isFolder && slices.ContainsFunc(folders, func(f string) bool { return f != name && strings.HasPrefix(f, name) }):
				w.WriteHeader(http.StatusConflict)
			case isFolder:
				folders = slices.DeleteFunc(folders, func(f string) bool { return f == name })
				w.WriteHeader(http.StatusNoContent)
			case query.Get("includeFoldersAsPrefixes") == "true":
				var page storage.Objects
				if err := json.Unmarshal(serve().Body.Bytes(), &page); err != nil || query.Get("delimiter") != "/" {
					s.t.Errorf("%s: %v", r.URL, err)
				}
				for _, f := range folders {
					if rest, below := strings.CutPrefix(f, query.Get("prefix")); below && strings.Count(rest, "/") == 1 && !slices.Contains(page.Prefixes, f) {
						page.Prefixes = append(page.Prefixes, f)
					}
				}
				_ = json.NewEncoder(w).Encode(page)
			default:
				honest(w, r, serve)
			}
		}
	})
}

func TestFolderResources(t *testing.T) {
	s := newServer(t)
	s.addFolderResources("a/", "a/empty/", "a/full/", "a/full/deep/", "lone/")
	s.put("a/full/x", "x")
	s.put("lonely", "x")
	wantList := func(folder, want string) {
		t.Helper()
		infos, err := vfs.List(s.root + folder)
		var names []string
		for _, info := range infos {
			names = append(names, info.Name)
		}
		if got := fmt.Sprint(names); got != want || err != nil {
			t.Errorf("%q lists %s (%v), want %s", folder, got, err, want)
		}
	}
	wantList("", "[a lone lonely]")
	wantList("a", "[empty full]")
	wantList("a/empty", "[]")
	if info, err := vfs.Stat(s.root + "lone"); !info.IsDir || err != nil {
		t.Errorf("an empty folder is %+v, %v", info, err)
	}
	wantError(t, second(vfs.Stat(s.root+"lon")), status.NotFound, "no such object")
	wantError(t, vfs.Remove(s.root+"lone"), status.FailedPrecondition, "is a folder")
	must(t, vfs.Remove(s.root+"a/full/x"))
	wantError(t, vfs.RemoveDir(s.root+"a/full"), status.FailedPrecondition, "not empty")
	s.put("a/full/x", "x")
	must(t, vfs.RemoveDir(s.root+"lone"), vfs.RemoveAll(s.root+"a"))
	wantError(t, second(vfs.Stat(s.root+"lone")), status.NotFound, "no such object")
	wantList("", "[lonely]")
}
