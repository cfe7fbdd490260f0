//go:build linux || darwin

package dlpack

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/gonabla/gonabla/internal/testkit/peer"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// loadPeer compiles testdata/peer.c against DLPack's header, which is in the
// compiler's path or in the conda environment that python3 is from.
func loadPeer(t *testing.T) (bind func(f any, name string)) {
	gcc, flags := peer.Program(t, "gcc"), []string{"-pthread", "testdata/peer.c"}
	if python, err := exec.LookPath("python3"); err == nil {
		flags = append(flags, "-idirafter", filepath.Join(filepath.Dir(python), "..", "include"))
	}
	if out, err := exec.Command(gcc, append(flags, "-M")...).CombinedOutput(); err != nil {
		peer.Missing(t, "conda-forge's dlpack is not installed: "+string(out))
	}
	path := filepath.Join(t.TempDir(), "peer.so")
	if out, err := exec.Command(gcc, append(flags, "-shared", "-fPIC", "-o", path)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	library, err := purego.Dlopen(path, purego.RTLD_NOW)
	if err != nil {
		t.Fatal(err)
	}
	return func(f any, name string) { purego.RegisterLibFunc(f, library, name) }
}

func TestLayout(t *testing.T) {
	var (
		fact func(uintptr) uintptr
		d    dlTensor
		l    legacyTensor
		v    versionedTensor
	)
	loadPeer(t)(&fact, "fact")
	for i, ours := range []uintptr{
		unsafe.Sizeof(d.device), unsafe.Offsetof(d.device.index),
		unsafe.Sizeof(d.dtype), unsafe.Offsetof(d.dtype.bits), unsafe.Offsetof(d.dtype.lanes),
		unsafe.Sizeof(d), unsafe.Offsetof(d.device), unsafe.Offsetof(d.rank), unsafe.Offsetof(d.dtype),
		unsafe.Offsetof(d.shape), unsafe.Offsetof(d.strides), unsafe.Offsetof(d.byteOffset),
		unsafe.Sizeof(l), unsafe.Offsetof(l.context), unsafe.Offsetof(l.deleter),
		unsafe.Sizeof(v), unsafe.Offsetof(v.minor), unsafe.Offsetof(v.context), unsafe.Offsetof(v.deleter),
		unsafe.Offsetof(v.flags), unsafe.Offsetof(v.tensor),
		majorVersion, deviceCPU, flagIsCopied,
		codeInt, codeUint, codeFloat, codeBFloat, codeComplex, codeBool,
	} {
		if theirs := fact(uintptr(i)); ours != theirs {
			t.Errorf("fact %d is %d here, and %d in the header", i, ours, theirs)
		}
	}
}

func TestExchangeWithC(t *testing.T) {
	bind := loadPeer(t)
	for name, form := range forms {
		var (
			produce func() unsafe.Pointer
			consume func(unsafe.Pointer) int32
			deleted func() int32
		)
		bind(&produce, "produce_"+name)
		bind(&consume, "consume_"+name)
		bind(&deleted, "deleted_count")
		before := deleted()
		x := must(form.imported(produce()))
		row, managed := x.At(1), must(form.export(x))
		runtime.GC()
		if got := fmt.Sprint(consume(managed), row, deleted()-before); got != "10 [6 8 10] 0" {
			t.Errorf("%s: got %s", name, got)
		}
		runtime.KeepAlive(row)
		if _, lent := loans.Load(uintptr(managed)); lent {
			t.Errorf("%s: the deleter did not end the loan", name)
		}
		for start := time.Now(); deleted() == before; runtime.GC() {
			if time.Since(start) > time.Minute {
				t.Fatalf("%s: C's deleter was never called", name)
			}
		}
		managed = must(form.export(tensor.Ones(300, 300)))
		runtime.GC()
		tensor.Zeros(300, 300)
		if last := consume(managed); last != 2 {
			t.Errorf("%s: memory that only C holds was lost: got %d", name, last)
		}
	}
}
