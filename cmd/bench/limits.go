package main

import (
	"bytes"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// peakName is a workload for -alone: the loop that bounds a matrix product.
const peakName = "fma_peak"

// timePeak returns the seconds for each float32 operation of a loop of FMAs on every thread. Like a
// workload's time, it is the median of 7 batches of about 0.1 s, so both suffer alike from a shared host.
func timePeak() float64 {
	loop, flops := fmaLoop()
	if loop == nil {
		return math.NaN()
	}
	var batches []float64
	for range 7 {
		var group sync.WaitGroup
		var calls atomic.Int64
		start := time.Now()
		for range runtime.GOMAXPROCS(0) {
			group.Go(func() {
				for ; time.Since(start) < 100*time.Millisecond; calls.Add(1) {
					loop()
				}
			})
		}
		group.Wait()
		batches = append(batches, time.Since(start).Seconds()/flops/float64(calls.Load()))
	}
	return median(batches)
}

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
