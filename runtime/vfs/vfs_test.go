package vfs_test

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/vfstest"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code status.Code, text string) {
	t.Helper()
	if status.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (%v), want %v with %q", err, status.CodeOf(err), code, text)
	}
}

func wantText(t *testing.T, uri, want string) {
	t.Helper()
	if data, err := vfs.ReadFile(uri); string(data) != want || err != nil {
		t.Errorf("%s holds %q (%v), want %q", uri, data, err, want)
	}
}

func TestConformance(t *testing.T) {
	t.Run("local", func(t *testing.T) { must(t, vfstest.Check(t.TempDir())) })
	t.Run("memory", func(t *testing.T) { must(t, vfstest.Check("mem://")) })
}

func TestFileURI(t *testing.T) {
	name := filepath.Join(t.TempDir(), "a b#.txt")
	uri := (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(name), "/")}).String()
	must(t, vfs.WriteFile(uri, []byte("asdf")), vfs.Rename(uri, name))
	wantText(t, name, "asdf")
	wantText(t, strings.Replace(uri, "file://", "FILE://localhost", 1), "asdf")
	if got, err := vfs.Glob(strings.TrimSuffix(uri, "txt") + "*"); len(got) != 1 || got[0] != name {
		t.Errorf("Glob gave %q, %v", got, err)
	}
}

func TestResolve(t *testing.T) {
	for uri, want := range map[string]string{
		"": "|", "//": "|/", "d/..": "|.", "a/b/../c/.//f": "|a/c/f", "file://": "|/",
		"mem://": "mem|/", "MEM://a/b/../c/.//f": "mem|/a/c/f", "mem:///../a/": "mem|/a",
		`C:\x`: `|C:/x`, "C://x": "|C:/x", "a b://c": "|a b:/c", "x/mem://y": "|x/mem:/y",
	} {
		if uri == "//" && filepath.Separator != '/' {
			continue // the start of a share's name
		}
		scheme, name, err := vfs.Resolve(uri)
		if got := scheme + "|" + strings.ReplaceAll(name, `\`, "/"); got != want || err != nil {
			t.Errorf("Resolve(%q) = %q, %v; want %q", uri, got, err, want)
		}
	}
}

func TestPartsOfAURI(t *testing.T) {
	for _, c := range [][3]string{
		{"gs://b/d/x", "gs://b/d", "x"}, {"gs://b/d/", "gs://b", "d"}, {"mem://x", "mem://", "x"},
		{"gs://b/d//x", "gs://b/d/", "x"}, {"x", ".", "x"}, {"d/x/", "d", "x"},
	} {
		if dir, base := vfs.Dir(c[0]), vfs.Base(c[0]); dir != c[1] || base != c[2] {
			t.Errorf("%s is %s in %s, want %s in %s", c[0], base, dir, c[2], c[1])
		}
	}
	if got := vfs.Join("gs://b/", "", "d", "/x"); got != "gs://b/d/x" {
		t.Errorf("Join gave %s", got)
	}
}

func TestBadURIs(t *testing.T) {
	_, err := vfs.Open("")
	wantError(t, err, status.InvalidArgument, "the path is empty")
	wantError(t, vfs.RemoveAll(""), status.InvalidArgument, "the path is empty")
	wantError(t, vfs.RemoveAll("mem://a/.."), status.InvalidArgument, "name the folder itself")
	wantError(t, vfs.Mkdir("gs://bucket/x"), status.Unimplemented, "vfs/gcs") // this test does not import it
	_, err = vfs.Open("nowhere://x")
	wantError(t, err, status.Unimplemented, "open: nowhere://x: no filesystem serves nowhere://; the schemes are file, mem")
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("%v is not errors.ErrUnsupported", err)
	}
}

// readOnly serves the files of mem://.
type readOnly struct{}

func (readOnly) Open(path string) (vfs.Source, error) { return vfs.Open("mem://" + path) }
func (readOnly) Stat(path string) (vfs.Info, error)   { return vfs.Stat("mem://" + path) }
func (readOnly) List(path string) ([]vfs.Info, error) { return vfs.List("mem://" + path) }

type wrongCreate struct{ readOnly }

func (wrongCreate) Create(path string) (*os.File, error) { return os.Create(path) }

type onlyAppend struct{ readOnly }

func (onlyAppend) Append(path string) (io.WriteCloser, error) { return vfs.Append("mem://" + path) }

type pointerMethod struct{ readOnly }

func (*pointerMethod) Remove(string) error { return nil }

// stubborn removes folders, and no files.
type stubborn struct{ readOnly }

func (stubborn) RemoveDir(path string) error { return vfs.RemoveDir("mem://" + path) }

func (s stubborn) Remove(path string) error {
	if info, _ := s.Stat(path); info.IsDir {
		return vfs.Remove("mem://" + path)
	}
	return fs.ErrPermission
}

func register(t *testing.T, filesystem vfs.FileSystem) string {
	scheme := "x" + strings.ToLower(rand.Text())
	must(t, vfs.Register(scheme, filesystem))
	return scheme + "://"
}

func TestRegisterValidates(t *testing.T) {
	for _, scheme := range []string{"", "c", "1a", "a/b", "ab://"} {
		wantError(t, vfs.Register(scheme, readOnly{}), status.InvalidArgument, "must be a letter")
	}
	wantError(t, vfs.Register("bad", nil), status.InvalidArgument, "nil")
	wantError(t, vfs.Register("bad", (*readOnly)(nil)), status.InvalidArgument, "nil")
	wantError(t, vfs.Register("bad", wrongCreate{}), status.FailedPrecondition, "must be a func(string) (io.WriteCloser, error)")
	wantError(t, vfs.Register("bad", onlyAppend{}), status.FailedPrecondition, "needs Create")
	wantError(t, vfs.Register("bad", pointerMethod{}), status.FailedPrecondition, "register a pointer")
	wantError(t, vfs.Register("MEM", readOnly{}), status.AlreadyExists, "mem://")
	wantError(t, vfs.Register("file", readOnly{}), status.AlreadyExists, "file://")
	wantError(t, vfs.Mkdir("bad://x"), status.Unimplemented, "no filesystem serves")
	register(t, &pointerMethod{})
}

func TestReadOnlyFileSystem(t *testing.T) {
	root := register(t, readOnly{})
	must(t, vfs.WriteFile("mem://fixed", []byte("asdf")), vfs.Copy(root+"fixed", "mem://copy"))
	wantText(t, "mem://copy", "asdf")
	wantError(t, vfs.WriteFile(root+"fixed", nil), status.Unimplemented, "has no Create")
	wantError(t, vfs.MkdirAll(root+"a/b"), status.Unimplemented, "has no Mkdir")
	wantError(t, vfs.Rename(root+"fixed", "mem://moved"), status.Unimplemented, "has no Remove")
	if moved, _ := vfs.Exist("mem://moved"); moved {
		t.Error("a refused Rename made its target")
	}
}

func TestRemoveAllCountsWhatIsLeft(t *testing.T) {
	must(t, vfs.MkdirAll("mem://kept/a"), vfs.MkdirAll("mem://kept/empty"), vfs.WriteFile("mem://kept/1", nil), vfs.WriteFile("mem://kept/a/2", nil))
	err := vfs.RemoveAll(register(t, stubborn{}) + "kept")
	wantError(t, err, status.PermissionDenied, "kept/1: permission denied (files left: 2, folders left: 2)")
	if stays, _ := vfs.Exist("mem://kept/empty"); stays || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("the empty folder stays: %v; the error is %v", stays, err)
	}
}
