package gcs

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/vfstest"
)

// newLoginFolder hides the user's own login, and returns where gcloud would keep one.
func newLoginFolder(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("APPDATA", home)
	if runtime.GOOS != "windows" {
		home = filepath.Join(home, ".config")
	}
	folder := filepath.Join(home, "gcloud")
	must(t, os.MkdirAll(folder, 0o700))
	return folder
}

func TestABrokenLoginDoesNotPassForNone(t *testing.T) {
	login := filepath.Join(newLoginFolder(t), "application_default_credentials.json")
	s := newServer(t, func(c *settings) { c.emulated = false })
	uri := s.put("x", "public")
	refused := func() {
		t.Helper()
		err := second(vfs.Open(uri))
		wantError(t, err, status.Unauthenticated, login)
		wantError(t, err, status.Unauthenticated, "application-default login again")
		if err != nil && strings.Contains(err.Error(), "sesame") {
			t.Errorf("the secret is quoted: %v", err)
		}
	}
	for _, text := range []string{"", `{"type": "authorized_user", "refresh_token": "sesame`, `{"refresh_token": "sesame"}`} {
		must(t, os.WriteFile(login, []byte(text), 0o600))
		refused()
	}
	must(t, os.Remove(login), os.Mkdir(login, 0o700)) // not even root can read that
	refused()
	s.wantRequests("stat", 0)
	must(t, os.Remove(login))
	wantRead(t, open(t, uri), 0, "public")
}

func TestAKeyInPlaceOfItsPathIsNotQuoted(t *testing.T) {
	s := newServer(t, func(c *settings) { c.emulated = false })
	key := `{"private_key": "` + strings.Repeat("sesame", 50) + `"}`
	for _, value := range []string{key, key[:40], base64.StdEncoding.EncodeToString([]byte(key))} {
		t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", value)
		err := second(vfs.Stat(s.root + "x"))
		if wantError(t, err, status.Unauthenticated, "not its contents"); strings.Contains(err.Error(), value[:30]) {
			t.Errorf("the key is quoted: %v", err)
		}
	}
}

func TestRequesterPays(t *testing.T) {
	if testing.Short() {
		t.Skip("it repeats the conformance suite")
	}
	s := newServer(t, composing)
	s.choose(func(_ string, r *http.Request) fault {
		if r.URL.Query().Get("userProject") == "my-project" {
			return honest
		}
		return func(w http.ResponseWriter, _ *http.Request, _ func() *httptest.ResponseRecorder) {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"error": {"code": 400, "message": "Bucket is a requester pays bucket but no user project provided."}}`)
		}
	})
	wantError(t, second(vfs.List(s.root)), status.InvalidArgument, "set GCS_USER_PROJECT")
	t.Setenv("GCS_USER_PROJECT", "my-project")
	must(t, vfstest.Check(s.root, vfstest.ObjectStore()), vfs.WriteFile(s.root+"x", []byte(large)))
	s.wantOnly(map[string]string{"x": large})
}
