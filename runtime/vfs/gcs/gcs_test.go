package gcs

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/vfstest"
)

func TestConformance(t *testing.T) {
	t.Run("as gs://, from the environment", func(t *testing.T) {
		s := newServer(t)
		t.Setenv("STORAGE_EMULATOR_HOST", strings.TrimPrefix(s.url, "http://"))
		must(t, vfstest.Check("gs://b", vfstest.ObjectStore()))
		s.wantOnly(nil)
	})
	t.Run("cached and composing, with one request in five failing", func(t *testing.T) {
		if testing.Short() {
			t.Skip("not light")
		}
		s := newServer(t, composing, func(c *settings) { c.blockSize, c.cacheSize, c.retries = 50_000, 200_000, 50 })
		random := mathrand.New(mathrand.NewPCG(1, 2))
		faults := []fault{refuse(429), refuse(503), cutEarly, cutLate, cutHalfway}
		s.choose(func(string, *http.Request) fault {
			if i := random.IntN(5 * len(faults)); i < len(faults) {
				return faults[i]
			}
			return honest
		})
		must(t, vfstest.Check(s.root, vfstest.ObjectStore()))
		s.wantOnly(nil)
	})
}

func TestSettings(t *testing.T) {
	want := settings{
		chunkSize: 16 << 20, stall: time.Minute, blockSize: 64 << 20, statAge: 5 * time.Second, statEntries: 1024,
		firstDelay: time.Second, longestDelay: 32 * time.Second, retries: 10,
	}
	variables := map[string]string{
		"GCS_READ_CACHE_BLOCK_SIZE_MB": "1", "GCS_READ_CACHE_MAX_SIZE_MB": "2", "GCS_READ_CACHE_MAX_STALENESS": "3",
		"GCS_STAT_CACHE_MAX_AGE": "4", "GCS_STAT_CACHE_MAX_ENTRIES": "5", "GCS_APPEND_MODE": "compose",
		"GCS_RETRY_CONFIG_INIT_DELAY_TIME_US": "6", "GCS_RETRY_CONFIG_MAX_DELAY_TIME_US": "7", "GCS_RETRY_CONFIG_MAX_RETRIES": "8",
	}
	for _, unparsable := range []string{"", "many", "-1", "1.5", "99999999999999999999"} {
		for name := range variables {
			t.Setenv(name, unparsable)
		}
		if got := settingsFromEnvironment(); got != want {
			t.Errorf("with %q: got %+v, want %+v", unparsable, got, want)
		}
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
	want = settings{
		endpoint: "http://127.0.0.1:1/storage/v1/", emulated: true, compose: true, chunkSize: 16 << 20, stall: time.Minute,
		blockSize: 1 << 20, cacheSize: 2 << 20, blockAge: 3 * time.Second, statAge: 4 * time.Second, statEntries: 5,
		firstDelay: 6 * time.Microsecond, longestDelay: 7 * time.Microsecond, retries: 8,
	}
	for _, host := range []string{"127.0.0.1:1", "http://127.0.0.1:1/", "http://127.0.0.1:1/storage/v1/"} {
		t.Setenv("STORAGE_EMULATOR_HOST", host)
		if got := settingsFromEnvironment(); got != want {
			t.Errorf("with %q: got %+v, want %+v", host, got, want)
		}
	}
}

func TestPaths(t *testing.T) {
	s := newServer(t)
	bare := strings.TrimSuffix(s.root, "b/")
	wantError(t, second(vfs.Stat(bare)), status.InvalidArgument, "no bucket is named")
	wantError(t, second(vfs.Open(bare+"b")), status.InvalidArgument, "no object is named")
	wantError(t, vfs.WriteFile(s.root, nil), status.InvalidArgument, "no object is named")
	wantError(t, vfs.WriteFile(s.root+"x/", nil), status.InvalidArgument, "cannot end in a slash")
	wantError(t, second(vfs.Append(s.root+"x/")), status.InvalidArgument, "cannot end in a slash")
	wantError(t, vfs.Remove(s.root+".."), status.InvalidArgument, "cannot be named")
	for _, err := range []error{vfs.MkdirAll(bare + "typo/a/b"), vfs.WriteFile(bare+"typo/x", nil), second(vfs.Open(bare + "typo/x"))} {
		wantError(t, err, status.NotFound, `there is no bucket "typo"`)
	}
	must(t, vfs.MkdirAll(bare+"b"))
	if _, path, _ := vfs.Resolve(s.root + "a//../x"); path != "b/a//../x" {
		t.Errorf("the path was cleaned to %s", path)
	}
}

func TestFoldersWithoutMarkers(t *testing.T) {
	s := newServer(t)
	for _, name := range []string{"a/b/1", "a//odd", "a/both", "a/both/2", "ab", "lone/3"} {
		s.put(name, "x")
	}
	infos, err := vfs.List(s.root + "a")
	if len(infos) != 2 || infos[0] != (vfs.Info{Name: "b", IsDir: true}) || infos[1].Name != "both" || infos[1].IsDir {
		t.Errorf("listed %v, %v", infos, err)
	}
	must(t, second(vfs.Stat(s.root+"lone")), vfs.Remove(s.root+"lone/3"), vfs.RemoveDir(s.root+"lone"))
	wantError(t, second(vfs.Stat(s.root+"lone")), status.NotFound, "no such object")
	s.inject("delete", refuse(403), refuse(403))
	wantError(t, vfs.RemoveAll(s.root+"a"), status.PermissionDenied, "a: Forbidden (files left: 2, folders left: 0)")
	must(t, vfs.RemoveAll(s.root+"a"))
	s.wantOnly(map[string]string{"ab": "x"})
}

func TestListingPages(t *testing.T) {
	s := newServer(t)
	const n = 5
	for i := range n {
		s.put(fmt.Sprintf("d/%04d", i), "")
	}
	emptyPage := func(w http.ResponseWriter, _ *http.Request, _ func() *httptest.ResponseRecorder) {
		_, _ = io.WriteString(w, `{"nextPageToken": "d/"}`)
	}
	shortPage := func(w http.ResponseWriter, r *http.Request, serve func() *httptest.ResponseRecorder) {
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "maxResults=1000", "maxResults=2", 1)
		honest(w, r, serve)
	}
	s.inject("list", emptyPage, shortPage, refuse(503), cutHalfway, shortPage, shortPage)
	matches, err := vfs.Glob(s.root + "d/*")
	if len(matches) != n || err != nil || matches[n-1] != s.root+"d/0004" {
		t.Errorf("%d matches, %v", len(matches), err)
	}
	s.wantRequests("list", 6)
	s.inject("list", shortPage, refuse(403))
	wantError(t, second(vfs.Glob(s.root+"d/*")), status.PermissionDenied, "Forbidden")
}

func TestStoredGzipIsReadAsStored(t *testing.T) {
	s := newServer(t)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(t, second(io.WriteString(w, numbers(1000))), w.Close())
	s.fake.CreateObject(fakestorage.Object{
		ObjectAttrs: fakestorage.ObjectAttrs{BucketName: "b", Name: "x", ContentEncoding: "gzip"}, Content: packed.Bytes(),
	})
	f := open(t, s.root+"x")
	wantRead(t, f, 10, packed.String()[10:20])
	wantRead(t, f, 0, packed.String())
}

func TestAppend(t *testing.T) {
	for _, compose := range []bool{false, true} {
		s, old := newServer(t, func(c *settings) { c.compose = compose }), numbers(100_000)
		s.fake.CreateObject(fakestorage.Object{Content: []byte(old), ObjectAttrs: fakestorage.ObjectAttrs{
			BucketName: "b", Name: "d/log", ContentType: "text/csv", Metadata: map[string]string{"run": "7"},
		}})
		w, err := vfs.Append(s.root + "d/log")
		must(t, err)
		must(t, second(io.WriteString(w, "1")), w.Sync(), w.Sync(), second(io.WriteString(w, "2")), w.Close())
		s.wantOnly(map[string]string{"d/log": old + "12"})
		s.wantRequests("multipart", 2)
		o, _ := s.fake.GetObject("b", "d/log")
		if o.ContentType != "text/csv" || o.Metadata["run"] != "7" || w.Size() != 100_002 {
			t.Errorf("the object is %s with %v, of %d bytes", o.ContentType, o.Metadata, w.Size())
		}
		if cheap := s.uploads < 10_000 && len(s.ranges) == 0; cheap != compose {
			t.Errorf("compose %v: uploaded %d bytes, and downloaded %v", compose, s.uploads, s.ranges)
		}
	}
}

func TestResumableUpload(t *testing.T) {
	for size, chunks := range map[int]int{256<<10 - 1: 0, 256<<10 + 1: 2, 512 << 10: 3} {
		s := newServer(t)
		must(t, vfs.WriteFile(s.root+"x", []byte(numbers(size))))
		s.wantOnly(map[string]string{"x": numbers(size)})
		s.wantRequests("chunk", chunks)
	}
}

func TestCreatingWithoutReading(t *testing.T) {
	s := newServer(t)
	s.choose(func(kind string, _ *http.Request) fault {
		if kind == "stat" || kind == "list" {
			return refuse(403)
		}
		return honest
	})
	s.inject("multipart", refuse(429), refuse(503))
	must(t, vfs.WriteFile(s.root+"x", []byte("first")))
	wantError(t, vfs.WriteFile(s.root+"x", []byte("second")), status.PermissionDenied, "Forbidden")
	s.wantOnly(map[string]string{"x": "first"})
}

func TestCredentials(t *testing.T) {
	newLoginFolder(t)
	s := newServer(t, func(c *settings) { c.emulated = false })
	uri := s.put("x", "secret")
	s.choose(func(_ string, r *http.Request) fault {
		if r.Header.Get("Authorization") != "Bearer sesame" {
			return refuse(401)
		}
		return honest
	})
	s.inject("stat", honest)
	must(t, second(vfs.Open(uri))) // as in a public bucket
	err := second(vfs.Open(uri))
	if wantError(t, err, status.Unauthenticated, "no credentials were found"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("%v is not fs.ErrPermission", err)
	}

	keyFile := filepath.Join(t.TempDir(), "key.json")
	must(t, os.WriteFile(keyFile, []byte("{"), 0o600))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", keyFile)
	wantError(t, second(vfs.Open(uri)), status.Unauthenticated, "cannot use Google's credentials")

	var asked atomic.Int32
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch n := asked.Add(1); {
		case n == 1 || r.FormValue("assertion") == "":
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		case n == 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, `{"access_token": "sesame", "token_type": "Bearer", "expires_in": 3600}`)
		}
	}))
	defer tokens.Close()
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	must(t, err)
	account, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "test@example.invalid", "token_uri": tokens.URL,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	must(t, err, os.WriteFile(keyFile, account, 0o600))
	wantError(t, second(vfs.Open(uri)), status.Unauthenticated, "invalid_grant")
	wantRead(t, open(t, uri), 0, "secret")
	if asked.Load() != 3 {
		t.Errorf("asked for %d tokens, want 3", asked.Load())
	}
}
