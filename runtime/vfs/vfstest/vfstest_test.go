package vfstest_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/runtime/vfs"
	"github.com/gonabla/gonabla/runtime/vfs/vfstest"
)

func ExampleCheck() {
	fmt.Println(vfstest.Check("mem://scratch"))
	// Output: <nil>
}

// minimal has only the methods that cannot be made of others. It keeps its files in mem://.
type minimal struct{}

func (minimal) Open(path string) (vfs.Source, error)       { return vfs.Open("mem://" + path) }
func (minimal) Stat(path string) (vfs.Info, error)         { return vfs.Stat("mem://" + path) }
func (minimal) List(path string) ([]vfs.Info, error)       { return vfs.List("mem://" + path) }
func (minimal) Create(path string) (io.WriteCloser, error) { return vfs.Create("mem://" + path) }
func (minimal) Mkdir(path string) error                    { return vfs.Mkdir("mem://" + path) }
func (minimal) Remove(path string) error                   { return vfs.Remove("mem://" + path) }
func (minimal) RemoveDir(path string) error                { return vfs.RemoveDir("mem://" + path) }

type renaming struct{ minimal }

func (renaming) Rename(from, to string) error { return vfs.Rename("mem://"+from, "mem://"+to) }

// forgetful empties a file that it should append to.
type forgetful struct{ minimal }

func (f forgetful) Append(path string) (io.WriteCloser, error) { return f.Create(path) }

// greedy removes a folder with all that it holds.
type greedy struct{ minimal }

func (greedy) RemoveDir(path string) error { return vfs.RemoveAll("mem://" + path) }

func TestCheck(t *testing.T) {
	noAppend := []vfstest.Option{vfstest.NoAppend()}
	for _, c := range []struct {
		filesystem vfs.FileSystem
		options    []vfstest.Option
		fault      string
	}{
		{minimal{}, noAppend, ""},
		{renaming{}, noAppend, ""},
		{minimal{}, nil, "Append a file: the code is Unimplemented, want OK"},
		{minimal{}, append(noAppend, vfstest.ObjectStore()), "Create a name in a missing folder: the code is NotFound, want OK"},
		{forgetful{}, nil, `Append: the writer's size is "4", want "12"`},
		{greedy{}, noAppend, "RemoveDir a file: the code is OK, want FailedPrecondition"},
	} {
		scheme := "s" + rand.Text()
		if err := vfs.Register(scheme, c.filesystem); err != nil {
			t.Fatal(err)
		}
		err := vfstest.Check(scheme+"://tests", c.options...)
		if (err == nil) != (c.fault == "") || !strings.Contains(fmt.Sprint(err), c.fault) {
			t.Errorf("%T: got %v, want %q", c.filesystem, err, c.fault)
		}
		if left, err := vfs.List("mem://tests"); err != nil || len(left) > 0 {
			t.Errorf("%T: left %v, %v", c.filesystem, left, err)
		}
	}
}
