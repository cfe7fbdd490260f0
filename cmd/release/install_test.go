//go:build unix

package main

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/internal/version"
)

// A remote is a git repository with the working tree's files, which the go
// command takes for gonabla's own. Other modules come from the module cache, so
// nothing is downloaded, and nothing is added to that cache.
type remote struct {
	folder      string
	environment []string
}

func newRemote(t *testing.T) remote {
	t.Helper()
	git := peer.Program(t, "git")
	root := filepath.Join("..", "..")
	listed, err := exec.Command(git, "-C", root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		peer.Missing(t, "this is not a git clone")
	}
	folder := t.TempDir()
	clone := filepath.Join(folder, "clone")
	for name := range strings.SplitSeq(strings.TrimSuffix(string(listed), "\x00"), "\x00") {
		data, err := os.ReadFile(filepath.Join(root, name))
		if os.IsNotExist(err) {
			continue // deleted, and not yet committed
		}
		write(t, filepath.Join(clone, name), data)
	}
	output(t, exec.Command("go", "-C", root, "mod", "download"))
	cache := strings.TrimSpace(output(t, exec.Command("go", "env", "GOMODCACHE")))
	r := remote{folder, append(os.Environ(),
		"GOMODCACHE="+filepath.Join(folder, "modules"), "GOPROXY=file://"+cache+"/cache/download",
		"GOPRIVATE="+version.Module, "GOSUMDB=off", "GOFLAGS="+os.Getenv("GOFLAGS")+" -trimpath -modcacherw", "CGO_ENABLED=0",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+clone+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+version.Module,
	)}
	r.run(t, clone, git, "init", "--quiet")
	r.run(t, clone, git, "add", ".")
	r.run(t, clone, git, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "-m", "Copy")
	r.run(t, clone, git, "tag", "v0.0.1") // a fixed version lets Go's build cache work
	return r
}

func (r remote) run(t *testing.T, folder, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = folder, r.environment
	return output(t, cmd)
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, data, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestInstallFromAGitURL(t *testing.T) {
	if testing.Short() {
		t.Skip("builds gonabla")
	}
	source := newRemote(t)
	home := t.TempDir()
	source.environment = append(source.environment, "GOBIN="+home)
	source.run(t, home, "go", "install", version.Module+"/cmd/gonabla@latest")

	t.Run("another module trains without the interpreter", func(t *testing.T) {
		module := t.TempDir()
		write(t, filepath.Join(module, "main.go"), read(t, "testdata/train.go"))
		source.run(t, module, "go", "mod", "init", "example.com/train")
		source.run(t, module, "go", "get", version.Module+"@latest")
		source.run(t, module, "go", "build", "-mod=mod")
		if got := source.run(t, module, "./train"); got != "3.000 2.000\n" {
			t.Errorf("the fitted slope and intercept are %q", got)
		}
		info, err := buildinfo.ReadFile(filepath.Join(module, "train"))
		if err != nil {
			t.Fatal(err)
		}
		for _, linked := range info.Deps {
			for _, heavy := range []string{"yaegi", "zmq", "grpc", "google.golang.org/api"} {
				if strings.Contains(linked.Path, heavy) {
					t.Errorf("the program links %s", linked.Path)
				}
			}
		}
	})

	if err := os.RemoveAll(source.folder); err != nil {
		t.Fatal(err)
	}
	gonabla := filepath.Join(home, "gonabla")
	bare := remote{environment: []string{"HOME=" + home, "PATH=" + home, "GOROOT=" + filepath.Join(home, "absent")}}
	if got := bare.run(t, home, gonabla, "--version"); !strings.Contains(got, "v0.0.1") {
		t.Errorf("the version is %q", got)
	}

	t.Run("the tour runs in Jupyter with no clone and no Go", func(t *testing.T) {
		python := peer.Python(t, "nbclient")
		// In place of JupyterLab, lab starts a client that runs the notebook it is given.
		script, err := filepath.Abs("testdata/open_and_run.py")
		if err != nil {
			t.Fatal(err)
		}
		lab := filepath.Join(home, "jupyter-lab")
		write(t, lab, []byte("#!/bin/sh\nexec \"$PYTHON\" -B \"$SCRIPT\" \"$@\"\n"))
		if err := os.Chmod(lab, 0o755); err != nil {
			t.Fatal(err)
		}
		bare.environment = append(bare.environment, "PYTHON="+python, "SCRIPT="+script)
		if got := bare.run(t, home, gonabla, "lab"); !strings.Contains(got, "ran with three pictures or more") {
			t.Errorf("lab printed %q", got)
		}
	})
}
