package vfstest

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"testing/iotest"

	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/vfs"
)

var behaviours = []struct {
	name  string
	check func(*trial)
}{
	{"Create", checkCreate},
	{"Append", checkAppend},
	{"ReadRange", checkRanges},
	{"ReadAt", checkRandomReads},
	{"Map", checkMap},
	{"Replace", checkReplace},
	{"Rename and Copy", checkRenameAndCopy},
	{"folders", checkFolders},
	{"RemoveAll", checkRemoveAll},
	{"Exist", checkExist},
	{"Glob", checkGlob},
	{"names", checkNames},
	{"FS", checkFS},
}

func (t *trial) add(w *vfs.Writer, text string, wantSize int) {
	_, err := io.WriteString(w, text)
	t.ok(err)
	t.equal("the writer's size", w.Size(), wantSize)
}

func checkCreate(t *trial) {
	uri := t.write("file", "longer than what replaces it")
	w, err := vfs.Create(uri)
	t.ok(err)
	defer w.Close()
	t.add(w, "", 0)
	t.add(w, "asdf", 4)
	t.ok(w.Sync())
	t.holds(uri, "asdf")
	t.add(w, "qwer", 8)
	t.ok(w.Close())
	t.holds(uri, "asdfqwer")
	_, err = w.Write([]byte("late"))
	t.code(err, fp)
	t.ok(closing(vfs.Create)(t, uri))
	t.holds(uri, "")
}

func checkAppend(t *trial) {
	uri, want := t.path("file"), ""
	for _, text := range []string{"asdf", "qwer", ""} {
		w, err := vfs.Append(uri)
		t.ok(err)
		defer w.Close()
		t.add(w, text, len(want+text))
		t.ok(w.Sync())
		t.holds(uri, want+text)
		want += text + text
		t.add(w, text, len(want))
		t.ok(w.Close())
		t.holds(uri, want)
	}
	t.lists(t.dir, "file")
}

func checkRanges(t *trial) {
	f, err := vfs.Open(t.write("file", "0123456789"))
	t.ok(err)
	defer f.Close()
	t.equal("the size", f.Size(), 10)
	for _, c := range []struct {
		offset, n int64
		want      string
		code      status.Code
	}{
		{0, 6, "012345", ok}, {6, 4, "6789", ok}, {10, 0, "", ok}, {0, 11, "0123456789", status.OutOfRange},
		{6, 6, "6789", status.OutOfRange}, {10, 1, "", status.OutOfRange}, {99, 1 << 60, "", status.OutOfRange},
		{-1, 1, "", status.InvalidArgument},
	} {
		data, err := f.ReadRange(c.offset, c.n)
		t.code(err, c.code)
		t.equal(fmt.Sprint(c.n, " bytes at ", c.offset), string(data), c.want)
	}
	t.ok(iotest.TestReader(f, []byte("0123456789")))
	t.ok(f.Close())
	_, err = f.ReadRange(0, 1)
	t.code(err, fp)
}

func checkRandomReads(t *trial) {
	data := make([]byte, 700_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	uri := t.write("file", string(data))
	t.holds(uri, string(data))
	f, err := vfs.Open(uri)
	t.ok(err)
	defer f.Close()
	var group sync.WaitGroup
	errs := make([]error, 4)
	for i := range errs {
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for range 8 {
				offset := random.Int64N(f.Size())
				n := random.Int64N(min(f.Size()-offset, 1<<random.IntN(20)) + 1)
				if got, err := f.ReadRange(offset, n); err != nil || !slices.Equal(got, data[offset:offset+n]) {
					errs[i] = fmt.Errorf("%d bytes at %d are wrong (%v)", n, offset, err)
				}
			}
		})
	}
	group.Wait()
	t.ok(errors.Join(errs...))
}

func checkMap(t *trial) {
	m, err := vfs.Map(t.write("file", "asdf"))
	t.ok(err)
	defer m.Close()
	t.equal("the mapping", string(m.Bytes()), "asdf")
	t.ok(m.Close())
	_, err = vfs.Map(t.write("empty", ""))
	t.code(err, status.InvalidArgument)
}

func checkReplace(t *trial) {
	uri, failure := t.write("file", "old"), errors.New("the writer failed")
	for _, target := range []string{uri, t.path("new")} {
		err := vfs.Replace(target, func(w io.Writer) error {
			_, err := io.WriteString(w, "half")
			t.ok(err)
			t.holds(uri, "old")
			return failure
		})
		t.equal("the error", err, failure)
	}
	func() {
		defer func() { t.equal("the panic", recover(), failure) }()
		_ = vfs.Replace(uri, func(io.Writer) error { panic(failure) })
	}()
	t.holds(uri, "old")
	t.lists(t.dir, "file")
	t.holds(t.write("file", "n"), "n")
	t.lists(t.dir, "file")
}

func checkRenameAndCopy(t *trial) {
	a, b, c := t.write("a", "asdf"), t.write("dir/b", "longer text"), t.path("c")
	t.ok(vfs.Copy(a, b))
	t.holds(a, "asdf")
	t.holds(b, "asdf")
	t.write("a", "other")
	t.ok(vfs.Rename(b, c))
	t.gone(b)
	t.holds(c, "asdf")
	t.ok(vfs.Rename(a, c))
	t.ok(vfs.Rename(c, c))
	t.ok(vfs.Copy(c, c))
	t.holds(c, "other")
	t.lists(t.dir, "c", "dir/")

	elsewhere := "mem://" + vfs.Base(t.root) + ".moved"
	t.ok(vfs.Rename(c, elsewhere))
	t.gone(c)
	t.ok(vfs.Rename(elsewhere, a))
	t.gone(elsewhere)
	t.holds(a, "other")
}

func checkFolders(t *trial) {
	for _, name := range []string{"a/b", "a/b/c/d", "a/e/f"} {
		t.ok(vfs.MkdirAll(t.path(name)))
	}
	file := t.write("a/b/c/file", "asdf")
	t.write("a/b.txt", "asdf")
	t.lists(t.path("a"), "b/", "b.txt", "e/")
	t.lists(t.path("a")+"/", "b/", "b.txt", "e/")
	info, err := vfs.Stat(t.path("a/b"))
	t.ok(err)
	t.equal("a folder's name, size and flag", []any{info.Name, info.Size, info.IsDir}, "[b 0 true]")
	t.code(vfs.RemoveDir(t.path("a/e")), fp)
	t.ok(vfs.RemoveDir(t.path("a/b/c/d")))
	t.code(vfs.RemoveDir(t.path("a/b/c")), fp)
	t.ok(vfs.Remove(file))
	t.gone(file)
	t.lists(t.path("a/b/c"))
}

func checkRemoveAll(t *trial) {
	for _, name := range []string{"top/a/1", "top/a/b/2", "top/a/b/c/3", "top/ab"} {
		t.write(name, "asdf")
	}
	t.ok(vfs.Mkdir(t.path("top/a/empty")))
	t.ok(vfs.RemoveAll(t.path("top/a")))
	t.gone(t.path("top/a"))
	t.lists(t.path("top"), "ab")
	left, _ := errors.AsType[*vfs.RemoveError](vfs.RemoveAll(t.path("top/a")))
	if left == nil || left.Files != 0 || left.Dirs != 1 {
		t.failf("a missing tree gives %#v, want no file and one folder left", left)
	}
}

func checkExist(t *trial) {
	file, belowFile := t.write("file", "asdf"), fp
	if t.objectStore {
		belowFile = nf
	}
	all, errs := vfs.Exist(t.dir, file, t.path("file/x"), t.path("missing"))
	t.equal("the result with missing files", all, false)
	for i, want := range []status.Code{ok, ok, belowFile, nf} {
		t.code(errs[i], want)
	}
	all, _ = vfs.Exist(slices.Repeat([]string{t.dir, file}, 20)...)
	t.equal("the result with none missing", all, true)
	all, _ = vfs.Exist()
	t.equal("the result for no files", all, true)
}

func checkGlob(t *trial) {
	for _, name := range []string{"a_file", "another_file", "some_file", "d1/x.npy", "d2/x.npy", "d2/y.csv", "d2/e/x.npy"} {
		t.write(name, "")
	}
	t.ok(vfs.Mkdir(t.path("empty")))
	for _, c := range [][2]string{
		{"a*", "a_file another_file"}, {"a_file", "a_file"}, {"", "."}, {"z*", ""}, {"missing", ""}, {"missing/*", ""},
		{"empty/*", ""}, {"a_file/*", ""}, {"*/x.npy", "d1/x.npy d2/x.npy"}, {"d[^1]/?.*", "d2/x.npy d2/y.csv"},
		{"*/*/*", "d2/e/x.npy"}, {"d?", "d1 d2"},
	} {
		var want []string
		for name := range strings.FieldsSeq(c[1]) {
			want = append(want, t.path(name))
		}
		got, err := vfs.Glob(t.path(c[0]))
		t.ok(err)
		t.equal("the result for "+c[0], got, want)
	}
	_, err := vfs.Glob(t.path("a["))
	t.code(err, status.InvalidArgument)
}

func checkNames(t *trial) {
	names := []string{"#1&x=y+z", "100%25", "a b", "данные 数据"}
	for _, name := range names {
		t.holds(t.write(name, name), name)
	}
	t.lists(t.dir, names...)
	for _, name := range names {
		t.ok(vfs.Rename(t.path(name), t.path(name+"2")))
		t.ok(vfs.Remove(t.path(name + "2")))
	}
	t.lists(t.dir)
}

func checkFS(t *trial) {
	names := []string{"top", "a/empty", "a/b/deep.txt"}
	for i, name := range names {
		t.write(name, strings.Repeat("text", i^1))
	}
	t.ok(vfs.Mkdir(t.path("hollow")))
	t.ok(fstest.TestFS(vfs.FS(t.dir), append(names, "hollow")...))
}
