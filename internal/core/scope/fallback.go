package scope

import (
	"sync"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/abi"
)

var (
	// fallbacks maps a goroutine to the Handler that it gets if its state is lost.
	fallbacks sync.Map
	// fallbackCount counts them, to spare other programs the lookup.
	fallbackCount atomic.Int64
)

// WithFallback runs f. If compiled code in f replaces the goroutine's profiler labels, as
// pprof.Do does, the goroutine's state then has the fallback as its one handler, where it
// would otherwise have none. If calls nest, the outermost one's fallback is used.
func WithFallback(fallback Handler, f func()) {
	if g := abi.Goroutine(); g != 0 {
		if _, nested := fallbacks.LoadOrStore(g, fallback); !nested {
			fallbackCount.Add(1)
			defer fallbackCount.Add(-1)
			defer fallbacks.Delete(g)
		}
	}
	f()
}

// fallbackHandlers returns the handlers of a goroutine whose labels hold no State.
func fallbackHandlers() []Handler {
	if fallbackCount.Load() > 0 {
		if fallback, ok := fallbacks.Load(abi.Goroutine()); ok {
			return []Handler{fallback.(Handler)}
		}
	}
	return nil
}
