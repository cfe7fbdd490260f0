package interp

import (
	"strings"
	"testing"

	"github.com/gonabla/gonabla/internal/abi"
)

func TestAnUnknownGoIsRefusedWithTheCommandToRun(t *testing.T) {
	original := Verify
	defer func() { Verify = original }()
	if err := Verify(); err != nil {
		t.Fatal(err)
	}
	for system, want := range map[string]string{
		"linux":   "GOTOOLCHAIN=" + abi.Toolchain + " go install ./cmd/gonabla",
		"windows": `$env:GOTOOLCHAIN="` + abi.Toolchain + `"; go install ./cmd/gonabla`,
	} {
		Verify = func() error { return refuseGo(&abi.UnknownGoError{Part: "interface tables"}, system) }
		got := newNotebook(t).try(`fmt.Println("ran")`)
		if got.stdout != "" || !strings.Contains(got.report, "interface tables") || !strings.Contains(got.report, want) {
			t.Errorf("on %s the cell printed %q, and reported:\n%s", system, got.stdout, got.report)
		}
	}
}
