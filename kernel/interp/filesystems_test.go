package interp

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func TestMagicsTakeURIs(t *testing.T) {
	n := newNotebook(t)
	n.prints("%%writefile mem://lib.go\nconst a = 1\n", "wrote 12 bytes to mem://lib.go\n")
	n.prints("%%writefile -a mem://lib.go\nconst b = 2\n", "appended 12 bytes to mem://lib.go\n")
	n.expect("%load mem://lib.go\na + b", "3")
	n.refuses("%load mem://absent.go", "mem://absent.go")
	n.refuses("%cd mem://", "must be a local one")
}

// stuck is a filesystem whose Open waits for an interrupt.
type stuck struct {
	vfs.FileSystem
	opened func()
}

func (s stuck) Open(string) (vfs.Source, error) {
	s.opened()
	<-scope.Current().Task.Done()
	return nil, context.Canceled
}

func TestInterruptEndsALoad(t *testing.T) {
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	scheme := "s" + rand.Text()
	if err := vfs.Register(scheme, stuck{opened: interrupt}); err != nil {
		t.Fatal(err)
	}
	if o := newNotebook(t).tryWith(ctx, "%load "+scheme+"://x"); o.err == nil || !o.err.Interrupted {
		t.Errorf("got %v", o.err)
	}
}

func TestFileSystemOfACell(t *testing.T) {
	n := newNotebook(t)
	n.run(`type shelf struct{ root string }
func (s shelf) Open(path string) (vfs.Source, error) {
	data, err := vfs.ReadFile(s.root + path)
	return bytes.NewReader(data), err
}
func (s shelf) Stat(path string) (vfs.Info, error)         { return vfs.Stat(s.root + path) }
func (s shelf) List(path string) ([]vfs.Info, error)       { return vfs.List(s.root + path) }
func (s shelf) Create(path string) (io.WriteCloser, error) { return vfs.Create(s.root + path) }
func (s shelf) Mkdir(path string) error                    { return vfs.Mkdir(s.root + path) }
func (s shelf) Remove(path string) error                   { return vfs.Remove(s.root + path) }
func (s shelf) RemoveDir(path string) error                { return vfs.RemoveDir(s.root + path) }

type crooked struct{ shelf }
func (crooked) Rename(from, to string) {}`)
	n.prints(`fmt.Print(vfs.Register("shelf", shelf{"mem://nowhere"}), vfs.Register("shelf", shelf{"mem://"}))`, "<nil> <nil>")
	n.prints(`fmt.Print(vfstest.Check("shelf://cells", vfstest.NoAppend()))`, "<nil>")
	n.run("%%writefile shelf://c.go\nconst c = 3")
	n.expect("%load shelf://c.go\nc", "3")
	n.expect(`status.CodeOf(vfs.Register("shelf", crooked{}))`, "FailedPrecondition")
	n.expect(`status.CodeOf(vfs.Register("mem", shelf{}))`, "AlreadyExists")
}

func TestExportAsksForFileSystems(t *testing.T) {
	const cloud = `_ "github.com/gonabla/gonabla/runtime/vfs/gcs"`
	program, err := exportTexts([]string{"%%writefile gs://bucket/x\ntext", "import " + cloud})
	if err != nil || strings.Count(program, cloud) != 1 || !strings.Contains(program, "vfs.Create") {
		t.Errorf("got %v:\n%s", err, program)
	}
	for cell, want := range map[string]string{
		`vfs.ReadFile("hf://owner/model/x")`: "hf", "vfs.Stat(`http://localhost/x`)": "web", `vfs.Stat("https://localhost/x")`: "web",
		`vfs.Stat("x") // see "https://localhost/x"`: "",
	} {
		program, err := exportTexts([]string{cell})
		for _, driver := range []string{"gcs", "hf", "web"} {
			if err != nil || strings.Contains(program, `/runtime/vfs/`+driver+`"`) != (driver == want) {
				t.Errorf("%s gives %v:\n%s", cell, err, program)
			}
		}
	}
}
