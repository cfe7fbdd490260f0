package column

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// Each calls f for each of n columns, on all cores if they have enough rows for that to pay.
// A panic in f is raised again in the caller.
func Each(n, rows int, f func(j int)) {
	const leastCells = 1 << 15
	var (
		next    atomic.Int64
		failure atomic.Pointer[any]
		workers sync.WaitGroup
	)
	work := func() {
		defer func() {
			if r := recover(); r != nil {
				failure.CompareAndSwap(nil, &r)
			}
		}()
		for j := int(next.Add(1)) - 1; j < n && failure.Load() == nil; j = int(next.Add(1)) - 1 {
			scope.ExitIfCancelled()
			f(j)
		}
	}
	for range min(runtime.GOMAXPROCS(0), n, n*rows/leastCells) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	scope.ExitIfCancelled() // which may have ended a worker early
	if r := failure.Load(); r != nil {
		panic(*r)
	}
}
