package tensor

import (
	"slices"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/status"
)

// guardScope runs f, the function given to OnDevice or MixedPrecision. Their scope rides in the goroutine's
// profiler labels, which pprof.Do replaces in a compiled program. The goroutine's next op is then
// an error. So is the return of f, since goroutines that were started in the meantime lacked the scope too.
func guardScope(op string, f func()) {
	before, lost := scope.Current(), &lostScope{op: op}
	isLost := func() bool { return slices.ContainsFunc(scope.Current().Handlers, scope.Is[*lostScope]) }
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
}

// A lostScope stands in for handlers that were dropped with the goroutine's profiler labels.
type lostScope struct {
	scope.Lasting
	op string
}

func (s *lostScope) Intercept(*eager.Call) {
	panic(status.Errorf(status.FailedPrecondition, s.op,
		"pprof.Do or pprof.SetGoroutineLabels has replaced the goroutine's labels, which carry this scope; call it outside %s, not inside", s.op))
}
