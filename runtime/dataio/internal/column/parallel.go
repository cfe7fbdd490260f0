package column

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
)

// Spans cuts n items, each as much work as some cells, into spans that fit the cache, and calls f for each as Each does.
func Spans(n, cells int, f func(from, to int)) {
	const spanCells = 1 << 14
	if n*cells <= spanCells {
		f(0, n)
		return
	}
	size := max(spanCells/max(cells, 1), 1)
	Each((n+size-1)/size, size*cells/4, func(k int) { f(k*size, min((k+1)*size, n)) })
}

// partition is a stable counting sort of n items into some parts, on all cores. count adds up the parts of a range of
// items, and place moves each to its part's start and advances that. It returns where each part starts, and then n.
func partition(n, parts int, count, place func(from, to int, perPart []int32)) []int32 {
	shares := make([][]int32, runtime.GOMAXPROCS(0))
	run := func(f func(from, to int, perPart []int32)) {
		Each(len(shares), n/len(shares), func(k int) { f(k*n/len(shares), (k+1)*n/len(shares), shares[k]) })
	}
	for k := range shares {
		shares[k] = make([]int32, parts, parts+16) // apart from the next core's
	}
	run(count)
	starts := make([]int32, parts+1)
	for part := range parts {
		starts[part+1] = starts[part]
		for _, share := range shares {
			share[part], starts[part+1] = starts[part+1], starts[part+1]+share[part]
		}
	}
	run(place)
	return starts
}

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
