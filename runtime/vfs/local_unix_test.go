//go:build unix

package vfs_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func wantOnly(t *testing.T, name, text string) {
	t.Helper()
	wantText(t, name, text)
	if infos, _ := vfs.List(vfs.Dir(name)); len(infos) != 1 {
		t.Errorf("the folder holds %v", infos)
	}
}

// A limit on the size of files makes writes fail part of the way, as a full disk does.
func TestReplaceWithNoRoom(t *testing.T) {
	name := filepath.Join(t.TempDir(), "model")
	var limit syscall.Rlimit
	must(t, vfs.WriteFile(name, []byte("good")), syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	err := vfs.Replace(name, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 2<<20)) // a careless caller
		return nil
	})
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	wantError(t, err, status.ResourceExhausted, "write: "+name+": file too large")
	if !errors.Is(err, syscall.EFBIG) {
		t.Errorf("%v has lost its cause", err)
	}
	wantOnly(t, name, "good")
}

func TestReplaceWhenInterrupted(t *testing.T) {
	name, done := filepath.Join(t.TempDir(), "model"), make(chan struct{})
	must(t, vfs.WriteFile(name, []byte("good")))
	go func() {
		defer close(done)
		_ = vfs.Replace(name, func(w io.Writer) error {
			if _, err := io.WriteString(w, "half"); err != nil {
				t.Error(err)
			}
			runtime.Goexit()
			return nil
		})
	}()
	<-done
	wantOnly(t, name, "good")
}

func TestRemoveAllFollowsNoLink(t *testing.T) {
	kept, dir := filepath.Join(t.TempDir(), "kept"), t.TempDir()
	must(t, vfs.WriteFile(kept, []byte("asdf")), vfs.Mkdir(dir+"/tree"))
	for _, link := range []string{"/link", "/tree/link"} {
		must(t, os.Symlink(vfs.Dir(kept), dir+link))
	}
	must(t, os.Symlink("nowhere", dir+"/tree/broken"), vfs.RemoveAll(dir+"/link/"), vfs.RemoveAll(dir+"/tree"), vfs.RemoveDir(dir))
	wantOnly(t, kept, "asdf")
}

// The system takes link/.. for the parent of where the link leads.
func TestRemoveAllThroughALink(t *testing.T) {
	far, near := t.TempDir(), t.TempDir()
	must(t, vfs.Mkdir(far+"/inner"), os.Symlink(far+"/inner", near+"/link"))
	for _, dir := range []string{far, near} {
		must(t, vfs.Mkdir(dir+"/tree"), vfs.WriteFile(dir+"/tree/file", []byte("asdf")))
	}
	must(t, vfs.RemoveAll(near+"/link/../tree"))
	wantText(t, near+"/tree/file", "asdf")
	if stays, _ := vfs.Exist(far + "/tree"); stays {
		t.Error("the tree stays")
	}
}

func TestReadingAPipe(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	go func() { _ = os.WriteFile(pipe, []byte("asdf"), 0) }()
	wantText(t, pipe, "asdf")
	wantError(t, vfs.WriteFile(pipe, nil), status.FailedPrecondition, "not a regular file")
}

func TestFileOnAnotherMachine(t *testing.T) {
	_, err := vfs.Open("file://data/x")
	wantError(t, err, status.InvalidArgument, "three slashes")
}
