package dataio_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/runtime/vfs"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(loadVariable); path != "" {
		if err := timeOneLoad(path); err != nil {
			log.Fatal(err)
		}
		return
	}
	alloc.Poison.Store(true)
	os.Exit(m.Run())
}

var folders atomic.Int64

// folder returns an empty folder in memory.
func folder(t testing.TB) string {
	uri := fmt.Sprint("mem://test", folders.Add(1))
	check(t, vfs.MkdirAll(uri))
	t.Cleanup(func() { check(t, vfs.RemoveAll(uri)) })
	return uri
}

// file returns the URI of a new file.
func file(t testing.TB, name, content string) string {
	uri := vfs.Join(folder(t), name)
	check(t, vfs.WriteFile(uri, []byte(content)))
	return uri
}

func contentOf(t testing.TB, uri string) string {
	content, err := vfs.ReadFile(uri)
	check(t, err)
	return string(content)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that an error holds each of the parts.
func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func compress(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	fmt.Fprint(w, content)
	w.Close()
	return out.String()
}

// spelled returns a tensor's dtype, shape and every value.
func spelled(x *tensor.Tensor) string {
	switch x.DType() {
	case tensor.String:
		return fmt.Sprintf("%v%v %q", x.DType(), x.Shape(), x.Strings())
	case tensor.Int64, tensor.Uint64:
		return fmt.Sprint(x.DType(), x.Shape(), x.Ints())
	case tensor.Complex64, tensor.Complex128:
		return fmt.Sprint(x.DType(), x.Shape(), x.Complex128s())
	case tensor.Float32:
		return fmt.Sprint(x.DType(), x.Shape(), x.Float32s())
	}
	return fmt.Sprint(x.DType(), x.Shape(), x.Float64s())
}

func wantSame(t testing.TB, what string, got, want *tensor.Tensor) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is nil", what)
	} else if spelled(got) != spelled(want) {
		t.Errorf("%s:\n got %.300s\nwant %.300s", what, spelled(got), spelled(want))
	}
}
