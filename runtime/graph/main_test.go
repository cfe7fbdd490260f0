package graph_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/core/alloc"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/testkit/opsample"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

type T = *tensor.Tensor

func TestMain(m *testing.M) {
	alloc.Poison.Store(true)
	os.Exit(m.Run())
}

// fewer returns short under -short, and else full.
func fewer[N int | uint64](full, short N) N {
	if testing.Short() {
		return short
	}
	return full
}

func floats(values ...float32) T { return tensor.Of(values) }

// same demands equal values, NaN for NaN, within a tolerance.
func same(t *testing.T, what string, got, want T, tolerance float64) {
	t.Helper()
	a, b := raw.Inner(got), raw.Inner(want)
	if a.Spec().String() != b.Spec().String() || got.Device() != want.Device() {
		t.Fatalf("%s: got %v on %s, want %v on %s", what, a.Spec(), got.Device(), b.Spec(), want.Device())
	}
	if diff := opsample.Diff(got.DType(), a.Read(what, nil), b.Read(what, nil), tolerance); diff != "" {
		t.Fatalf("%s: %s", what, diff)
	}
}

func fails(t *testing.T, code status.Code, text string, f func()) {
	t.Helper()
	isError(t, tensor.Try(f), code, text)
}

func isError(t *testing.T, err error, code status.Code, text string) {
	t.Helper()
	if status.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (%v), want %v with %q", err, status.CodeOf(err), code, text)
	}
}

// warnings returns what f writes to standard error.
func warnings(t *testing.T, f func()) string {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	stderr := os.Stderr
	os.Stderr = w
	defer func() { os.Stderr = stderr }()
	f()
	_ = w.Close()
	text, _ := io.ReadAll(r)
	return string(text)
}
