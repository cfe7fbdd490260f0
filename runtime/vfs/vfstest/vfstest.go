// Package vfstest checks that a filesystem behaves as package vfs promises.
//
//	func TestMine(t *testing.T) {
//		if err := vfs.Register("mine", newMine()); err != nil {
//			t.Fatal(err)
//		}
//		if err := vfstest.Check("mine://scratch"); err != nil {
//			t.Fatal(err)
//		}
//	}
//
// Like testing/fstest it returns an error, so it runs in a cell too.
package vfstest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gonabla/gonabla/internal/option"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

// An Option tells [Check] where a filesystem may differ from a disk.
type Option option.Setter[settings]

type settings struct {
	objectStore bool
	lacks       []string
}

// ObjectStore expects folders that are only the start of names. A file can then
// be made in a missing folder or below a file, a path through a file is merely
// missing, and removing a missing folder succeeds.
func ObjectStore() Option {
	return option.New("ObjectStore", func(s *settings) { s.objectStore = true })
}

// NoAppend expects vfs.Append to be Unimplemented.
func NoAppend() Option {
	return option.New("NoAppend", func(s *settings) { s.lacks = append(s.lacks, "Append") })
}

// Check runs every operation of package vfs below a folder, which must be
// writable, and removes what it made. The error has a line for each fault.
func Check(folder string, options ...Option) (err error) {
	defer status.Catch(&err)
	s := &suite{root: vfs.Join(folder, "vfstest-"+strings.ToLower(rand.Text()))}
	option.Apply("Check", &s.settings, options, "ObjectStore", "NoAppend")
	if err := vfs.MkdirAll(s.root); err != nil {
		return err
	}
	s.checkCodes()
	for _, b := range behaviours {
		if !slices.Contains(s.lacks, b.name) {
			s.run(b.name, b.check)
		}
	}
	return errors.Join(append(s.faults, vfs.RemoveAll(s.root))...)
}

type suite struct {
	settings
	root   string
	trials int
	faults []error
}

// A trial is one check, in a folder of its own.
type trial struct {
	*suite
	dir string
}

// A fault ends a trial.
type fault string

func (s *suite) run(name string, check func(*trial)) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case fault:
			s.faults = append(s.faults, fmt.Errorf("%s: %s", name, value))
		default:
			panic(value)
		}
	}()
	s.trials++
	t := &trial{s, vfs.Join(s.root, fmt.Sprint(s.trials))}
	t.ok(vfs.Mkdir(t.dir))
	check(t)
}

func (t *trial) failf(format string, args ...any) { panic(fault(fmt.Sprintf(format, args...))) }

func (t *trial) path(name string) string { return vfs.Join(t.dir, name) }

func (t *trial) ok(err error) { t.code(err, status.OK) }

func (t *trial) code(err error, want status.Code) {
	if got := status.CodeOf(err); got != want {
		t.failf("the code is %v, want %v (%v)", got, want, err)
	}
}

// equal compares two values as they print.
func (t *trial) equal(what string, got, want any) {
	if got, want := fmt.Sprint(got), fmt.Sprint(want); got != want {
		t.failf("%s is %.200q, want %.200q", what, got, want)
	}
}

// write makes a file, with its folder.
func (t *trial) write(name, text string) string {
	uri := t.path(name)
	t.ok(vfs.MkdirAll(vfs.Dir(uri)))
	t.ok(vfs.WriteFile(uri, []byte(text)))
	return uri
}

func (t *trial) holds(uri, want string) {
	data, err := vfs.ReadFile(uri)
	t.ok(err)
	t.equal(vfs.Base(uri), string(data), want)
	info, err := vfs.Stat(uri)
	t.ok(err)
	t.equal("the size of "+info.Name, info.Size, len(want))
}

// lists demands a folder's names, with a slash after each folder's.
func (t *trial) lists(uri string, want ...string) {
	infos, err := vfs.List(uri)
	t.ok(err)
	var names []string
	for _, info := range infos {
		if info.IsDir {
			info.Name += "/"
		}
		names = append(names, info.Name)
	}
	t.equal("the listing", names, want)
}

func (t *trial) gone(uri string) {
	_, err := vfs.Stat(uri)
	t.code(err, status.NotFound)
}
