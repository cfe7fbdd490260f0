package interp

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/peer"
)

var allModules = flag.Bool("modules.all", false, "try every published module, and not just a few")

// published are packages whose own tests are run. The first few are quick, and are always tried.
var published = []string{
	"github.com/google/uuid@v1.6.1-0.20241114170450-2d3c2a9cc518", // in v1.6.0, TestVersion6 fails at random, compiled or not
	"github.com/mitchellh/mapstructure@v1.5.0",
	"github.com/hashicorp/golang-lru/v2@v2.0.7",

	"github.com/BurntSushi/toml@v1.6.0",
	"github.com/Masterminds/semver/v3@v3.5.0",
	"github.com/PuerkitoBio/goquery@v1.14.0",
	"github.com/cespare/xxhash/v2@v2.3.0",
	"github.com/davecgh/go-spew/spew@v1.1.1",
	"github.com/dustin/go-humanize@v1.1.0",
	"github.com/fatih/color@v1.19.0",
	"github.com/golang-jwt/jwt/v5@v5.4.0",
	"github.com/google/btree@v1.1.3",
	"github.com/google/go-cmp/cmp@v0.7.0",
	"github.com/gorilla/mux@v1.8.1",
	"github.com/pkg/errors@v0.9.1",
	"github.com/shopspring/decimal@v1.6.0",
	"github.com/sirupsen/logrus@v1.10.2",
	"github.com/spf13/cast@v1.11.0",
	"github.com/spf13/pflag@v1.1.0",
	"github.com/stretchr/testify/assert@v1.12.1",
	"gopkg.in/yaml.v3@v3.0.1",
}

// fetch runs a go command that downloads.
func fetch(t *testing.T, arguments ...string) {
	t.Helper()
	if output, err := exec.Command("go", arguments...).CombinedOutput(); err != nil {
		peer.Missing(t, fmt.Sprintf("modules cannot be fetched: %v\n%s", err, output))
	}
}

func TestProgramsWithPublishedModules(t *testing.T) {
	inFolder(t, readFile(t, "testdata/modules/published.txtar")+"-- go.mod --\nmodule programs\ngo 1.26\n")
	programs, modules := []string{"config"}, []string{"gopkg.in/yaml.v3@v3.0.1"}
	if *allModules {
		programs, modules = append(programs, "several", "tables"), append(modules,
			"github.com/google/uuid@v1.6.1-0.20241114170450-2d3c2a9cc518", // in v1.6.0, TestVersion6 fails at random, compiled or not "github.com/samber/lo@v1.53.0", "github.com/shopspring/decimal@v1.6.0", "github.com/google/go-cmp/cmp@v0.7.0",
			"github.com/PuerkitoBio/goquery@v1.14.0", "github.com/klauspost/compress/zstd@v1.21.0", "github.com/parquet-go/parquet-go@v0.34.1")
	}
	fetch(t, append([]string{"get"}, modules...)...)
	for _, name := range programs {
		var result Result
		got, _ := captured(t, func() { result = New().RunFile(t.Context(), name, readFile(t, name+"/main.go")) })
		if want := goCommand(t, "run", "-tags=noasm", "./"+name); got != want || result.Err != nil {
			t.Errorf("%s: %v\n%s\nwant:\n%s", name, result.Err, got, want)
		}
	}
}

var passLine = regexp.MustCompile(`(?m)^\s*--- PASS: (\S+)`)

// TestPublishedSuites runs modules' own tests, compiled and interpreted. Each is interpreted in a
// new process, which is this test again.
func TestPublishedSuites(t *testing.T) {
	if path := os.Getenv("GONABLA_TEST_SUITE"); path != "" {
		if err := New().Execute(t.Context(), 1, "%test -v -short "+path).Err; err != nil {
			fmt.Println(strings.Join(err.Traceback(false), "\n"))
		}
		return
	}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	inFolder(t, "-- go.mod --\nmodule suites\ngo 1.26\n")
	queries, least := published[:3], 1.0
	if *allModules {
		queries, least = published, 0.99 // some count allocations, or run their own binary
	}
	fetch(t, append([]string{"get", "-t"}, queries...)...)
	// A subtest's name may hold an address, so it counts as a part of its test.
	passing := func(command *exec.Cmd) (tests map[string]bool, subtests int) {
		output, _ := command.CombinedOutput() // some fail when they are compiled too
		tests = map[string]bool{}
		for _, match := range passLine.FindAllStringSubmatch(string(output), -1) {
			if strings.Contains(match[1], "/") {
				subtests++
			} else {
				tests[match[1]] = true
			}
		}
		return tests, subtests
	}
	var passed, total int
	for _, query := range queries {
		path, _, _ := strings.Cut(query, "@")
		child := exec.Command(program, "-test.run=^TestPublishedSuites$")
		child.Env = append(child.Environ(), "GONABLA_TEST_SUITE="+path)
		ours, ourSubtests := passing(child)
		theirs, theirSubtests := passing(exec.Command("go", "test", "-vet=off", "-v", "-short", path))
		var failed []string
		for name := range theirs {
			if !ours[name] {
				failed = append(failed, name)
			}
		}
		if passed, total = passed+len(theirs)-len(failed), total+len(theirs); len(theirs) == 0 {
			t.Errorf("no compiled test of %s passes", path)
		}
		t.Logf("%s: %d of %d tests, %d of %d subtests; failed: %v", path, len(theirs)-len(failed), len(theirs), ourSubtests, theirSubtests, failed)
	}
	if t.Logf("%d of %d", passed, total); float64(passed) < least*float64(total) {
		t.Errorf("only %d of %d tests pass", passed, total)
	}
}
