package eager

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
)

// withSetting runs f under a device scope or a precision scope. In a compiled program,
// pprof.Do would drop that without a trace, so the goroutine's next op is then an error.
// So is the return of f, since goroutines that were started in the meantime lacked it too.
func withSetting(op string, setting scope.Handler, f func()) {
	before, lost := scope.Current(), &lostScope{op: op}
	isLost := func() bool { return slices.ContainsFunc(scope.Current().Handlers, is[*lostScope]) }
	within(setting, func() {
		scope.WithFallback(lost, func() {
			defer func() {
				if isLost() {
					scope.Restore(before)
				}
			}()
			if f(); isLost() {
				lost.Intercept(nil)
			}
		})
	})
}

// A lostScope stands in for handlers that were dropped with the goroutine's profiler labels.
type lostScope struct {
	lasting
	op string
}

func (s *lostScope) Intercept(*Call) {
	panic(status.Errorf(status.FailedPrecondition, s.op,
		"pprof.Do or pprof.SetGoroutineLabels has replaced the goroutine's labels, which carry this scope; call it outside %s, not inside", s.op))
}
