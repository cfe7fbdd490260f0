package simd

import (
	"math/rand/v2"
	"testing"
	"time"
)

// BenchmarkRoutines works in cache, and reports the fastest batch of calls too,
// which a busy machine disturbs least.
func BenchmarkRoutines(b *testing.B) {
	const n, batch = 2000, 20
	r := rand.New(rand.NewPCG(1, 2))
	dst, x, y, m, v := ones(n), normals(r, n), normals(r, n), ones(n), ones(n)
	for _, f := range append([]routine{
		{name: "Sum", call: func(_, x, _ []float32, _ float32) { Sum(x) }},
		{name: "Dot", call: func(_, x, y []float32, _ float32) { Dot(x, y) }},
		{name: "Max", call: func(_, x, _ []float32, _ float32) { Max(x) }},
		{name: "Adam", call: func(dst, x, y []float32, _ float32) { Adam(dst, x, y, m, v, adamStep(9, 0, false)) }},
	}, routines...) {
		b.Run(f.name, func(b *testing.B) {
			best := time.Hour
			for b.Loop() {
				start := time.Now()
				for range batch {
					f.call(dst, x, y, 2)
				}
				best = min(best, time.Since(start))
			}
			b.ReportMetric(float64(best)/(n*batch), "best-ns/element")
		})
	}
}
