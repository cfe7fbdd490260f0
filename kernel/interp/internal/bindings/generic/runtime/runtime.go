// Package runtime stands in for the generic part of the standard package.
package runtime

import (
	"runtime"
	"unsafe"

	"github.com/gonabla/gonabla/kernel/interp/internal/bindings/generic/compiled"
)

// AddCleanup calls cleanup(arg) some time after *ptr becomes unreachable.
func AddCleanup[T, S any](ptr *T, cleanup func(S), arg S) runtime.Cleanup {
	return compiled.AddCleanup(unsafe.Pointer(ptr), cleanup, &arg)
}
