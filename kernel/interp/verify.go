package interp

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/gonabla/gonabla/internal/abi"
	"github.com/gonabla/gonabla/kernel/interp/internal/bindings"
	"github.com/gonabla/gonabla/kernel/interp/internal/gotypes"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
)

// Verify reports whether cells can run with the Go that built this program. The
// first line of its error gives the cause, and the second the command to run.
var Verify = sync.OnceValue(func() error {
	err := bindings.Verify()
	if err == nil { // the rest is safe to try only on a release that is known
		err = cmp.Or(abi.VerifyLabels(), abi.VerifyStacks(), abi.VerifyLocks(), abi.VerifyCalls(), abi.VerifyMemory(), rtype.Verify(), gotypes.Verify())
	}
	if unknown, ok := errors.AsType[*abi.UnknownGoError](err); ok {
		return refuseGo(unknown, runtime.GOOS)
	}
	return err
})

func refuseGo(unknown *abi.UnknownGoError, system string) error {
	setting := "GOTOOLCHAIN=" + abi.Toolchain
	if system == "windows" {
		setting = fmt.Sprintf("$env:GOTOOLCHAIN=%q;", abi.Toolchain) // PowerShell's form
	}
	return fmt.Errorf("cells cannot run: %s.\nIn a clone, run: %s go install ./cmd/gonabla", unknown.Cause(), setting)
}
