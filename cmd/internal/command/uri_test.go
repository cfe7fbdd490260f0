package command

import (
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"gonabla": Main}) }

func TestFilesAreURIs(t *testing.T) {
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	if err != nil {
		t.Fatal(err)
	}
	fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "bucket"})
	server := httptest.NewServer(fake.HTTPHandler())
	t.Cleanup(server.Close)
	testscript.Run(t, testscript.Params{
		Files: []string{filepath.Join("testdata", "uri.txtar")},
		Setup: func(env *testscript.Env) error {
			env.Setenv("STORAGE_EMULATOR_HOST", server.URL)
			return nil
		},
	})
}
