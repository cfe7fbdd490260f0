package layout

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// These two have the files of the other systems, and of both processors. Checking their
// types takes a fraction of the time that building them would.
func TestOtherSystemsTypeCheck(t *testing.T) {
	if testing.Short() {
		t.Skip("reads all the source")
	}
	for _, platform := range []string{"windows/amd64", "darwin/arm64"} {
		system, processor, _ := strings.Cut(platform, "/")
		loaded, err := packages.Load(&packages.Config{
			Dir: root, Env: append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0"), Mode: packages.LoadAllSyntax,
		}, "./cmd/gonabla")
		if err != nil || packages.PrintErrors(loaded) > 0 {
			t.Errorf("gonabla would not build for %s: %v", platform, err)
		}
	}
}
