package gemm

import (
	"fmt"
	"testing"
	"time"
)

// In a layout, T marks an operand that is stored transposed.
var benchmarks = []struct {
	m, n, k int
	layout  string
}{
	{1024, 1024, 1024, "NN"}, {1000, 1000, 1000, "NN"}, {1024, 1024, 1024, "NT"}, {1024, 1024, 1024, "TN"},
	// The layers of an MLP, forward and backward.
	{128, 512, 784, "NN"}, {128, 512, 784, "NT"}, {128, 784, 512, "NT"}, {784, 512, 128, "TN"}, {512, 784, 128, "TN"},
	{128, 512, 512, "NN"}, {128, 512, 512, "NT"}, {512, 512, 128, "TN"},
	{128, 10, 512, "NN"}, {128, 10, 512, "NT"}, {128, 512, 10, "NN"}, {128, 512, 10, "NT"}, {512, 10, 128, "TN"}, {10, 512, 128, "TN"},
	// Small batches, and convolutions at a batch of one.
	{16, 512, 4608, "NT"}, {49, 512, 4608, "NT"}, {32, 512, 128, "NT"}, {96, 512, 784, "NT"}, {196, 256, 2304, "NT"}, {128, 128, 128, "NN"},
	// Thin and tiny products.
	{1, 1024, 1024, "NN"}, {1, 1024, 1024, "NT"}, {8, 1024, 1024, "NN"}, {8, 1024, 1024, "NT"}, {32, 9, 50000, "NT"},
	{64, 64, 32, "NT"}, {16, 16, 16, "NN"}, {4, 4, 4, "NN"},
}

// benchmark reports the fastest call too, which a busy machine disturbs least.
func benchmark[T Float](b *testing.B, multiply product[T]) {
	for _, shape := range benchmarks {
		for _, threads := range []string{"serial", "parallel"} {
			b.Run(fmt.Sprintf("%s/%dx%dx%d%s", threads, shape.m, shape.n, shape.k, shape.layout), func(b *testing.B) {
				c, x, y := normal[T](shape.m, shape.n), normal[T](shape.m, shape.k), normal[T](shape.k, shape.n)
				if shape.layout[0] == 'T' {
					x = normal[T](shape.k, shape.m).Transposed()
				}
				if shape.layout[1] == 'T' {
					y = normal[T](shape.n, shape.k).Transposed()
				}
				b.ReportAllocs()
				best := time.Hour
				for b.Loop() {
					start := time.Now()
					multiply(c, x, y, Options{Serial: threads == "serial"})
					best = min(best, time.Since(start))
				}
				b.ReportMetric(float64(best), "best-ns")
				b.ReportMetric(2*float64(shape.m*shape.n*shape.k)/float64(best), "best-GFLOPS")
			})
		}
	}
}

func BenchmarkFloat32(b *testing.B) { benchmark(b, Float32) }
func BenchmarkFloat64(b *testing.B) { benchmark(b, Float64) }
