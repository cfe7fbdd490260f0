package events

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"

	"github.com/gonabla/gonabla/runtime/vfs"
	_ "github.com/gonabla/gonabla/runtime/vfs/gcs"
)

func TestTrafficToABucketIsInProportionToTheRun(t *testing.T) {
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	needNil(t, err)
	fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "b"})
	var (
		uploaded, downloads atomic.Int64
		broken              atomic.Bool
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("alt") == "media" {
			downloads.Add(1)
		}
		if broken.Load() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fake.HTTPHandler().ServeHTTP(w, r)
		if strings.HasPrefix(r.URL.Path, "/upload") {
			if latest, _ := fake.ListObjectsWithOptionsPaginated("b", fakestorage.ListOptions{}); len(latest.Objects) > 0 {
				uploaded.Add(latest.Objects[len(latest.Objects)-1].Size) // the body is chunked, and has no length
			}
		}
	}))
	defer server.Close()
	t.Setenv("STORAGE_EMULATOR_HOST", server.URL)

	const flushes, each = 200, 10
	w, err := NewWriter("gs://b/run", "", sampleParams)
	needNil(t, err)
	for i := range flushes {
		broken.Store(i == 50)
		addSteps(w, i*each+1, (i+1)*each, 1)
		if w.Flush(); (w.Err() != nil) != broken.Load() {
			t.Fatalf("flush %d: %v", i, w.Err())
		}
	}
	stored, err := vfs.List("gs://b/run")
	needNil(t, err)
	var size int64
	for _, file := range stored {
		size += file.Size
	}
	if uploaded.Load() < size || uploaded.Load() > 9*size || downloads.Load() > 1 || len(stored) > flushes/10 {
		t.Errorf("%d bytes in %d files took %d bytes of uploads and %d downloads", size, len(stored), uploaded.Load(), downloads.Load())
	}
	records := readAll(t, "gs://b/run").Records()
	if len(records) != 1 || records[0].Warning != "" {
		t.Fatalf("read %d runs: %s", len(records), records[0].Warning)
	}
	needSteps(t, records[0], 1, flushes*each, func(int) float64 { return 1 })
}
