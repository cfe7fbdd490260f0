package main

import (
	"bytes"
	"runtime"
	"sync"
	"time"
)

// bestRate runs f on every thread at once, several times, and returns the most calls of it in a second.
func bestRate(f func(thread int)) (best float64) {
	threads := runtime.GOMAXPROCS(0)
	for range 15 {
		var group sync.WaitGroup
		start := time.Now()
		for thread := range threads {
			group.Go(func() { f(thread) })
		}
		group.Wait()
		best = max(best, float64(threads)/time.Since(start).Seconds())
	}
	return best
}

// bandwidth returns the bytes a second that the threads read, or read and write, far beyond the caches.
func bandwidth(copying bool) float64 {
	memory := bytes.Repeat([]byte{1}, 512<<20)
	share := len(memory) / runtime.GOMAXPROCS(0)
	return float64(share) * bestRate(func(thread int) {
		if own := memory[thread*share:][:share]; copying {
			copy(own, own[share/2:])
		} else {
			runtime.KeepAlive(bytes.Equal(own[:share/2], own[share-share/2:])) // two streams go faster than one
		}
	})
}
