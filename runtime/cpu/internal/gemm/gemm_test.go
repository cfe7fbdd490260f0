package gemm

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

type product[T Float] func(c, a, b Matrix[T], options Options)

func atEveryLevel(t *testing.T, test func(t *testing.T)) {
	t.Run(simd.Level(), test)
	defer simd.ForcePortable()()
	t.Run("forced", test)
}

// randomMatrix has small whole numbers, whose products are exact in any order,
// in a random layout. NaN fills its gaps and surrounds it, to expose stray reads.
func randomMatrix[T Float](r *rand.Rand, rows, cols int, mayRepeat bool) Matrix[T] {
	if r.IntN(2) == 0 {
		return randomRows[T](r, cols, rows, mayRepeat).Transposed()
	}
	return randomRows[T](r, rows, cols, mayRepeat)
}

func randomRows[T Float](r *rand.Rand, rows, cols int, mayRepeat bool) Matrix[T] {
	m := RowMajor[T](nil, rows, cols)
	switch layout := r.IntN(10); {
	case layout == 0:
		m.RowStride, m.ColStride = 2*cols+1, 2
	case layout == 1 && mayRepeat:
		m.RowStride = 0
	case layout == 2 && mayRepeat:
		m.ColStride = 0
	case layout < 6:
		m.RowStride += r.IntN(20)
	}
	size := rows*m.RowStride + cols*m.ColStride + 32
	m.Data = slices.Repeat([]T{T(math.NaN())}, size)[r.IntN(16):]
	for i := range rows * cols {
		m.from(i/cols, i%cols)[0] = T(r.IntN(9) - 4)
	}
	return m
}

func randomShape(r *rand.Rand) (m, n, k int) {
	limits := []int{2, 5, 14, 40, 120, 600, 2 * dotDepth}
	for {
		size := func() int { return r.IntN(limits[r.IntN(len(limits))] + 1) }
		if m, n, k = size(), size(), size(); m*n*k < 1_000_000 && m*n+n*k+m*k < 100_000 {
			return m, n, k
		}
	}
}

func reference[T Float](c, a, b Matrix[T], accumulate bool) []T {
	c.Data = slices.Clone(c.Data)
	for i := range c.Rows * c.Cols {
		row, col := i/c.Cols, i%c.Cols
		var sum T
		for k := range a.Cols {
			sum += a.Data[row*a.RowStride+k*a.ColStride] * b.Data[k*b.RowStride+col*b.ColStride]
		}
		if accumulate {
			sum += c.from(row, col)[0]
		}
		c.from(row, col)[0] = sum
	}
	return c.Data
}

func describe[T Float](m Matrix[T]) string {
	return fmt.Sprintf("%d×%d/%d,%d", m.Rows, m.Cols, m.RowStride, m.ColStride)
}

var trials = flag.Int("trials", 500, "the number of random products of each type")

func testRandomProducts[T Float](t *testing.T, multiply product[T]) {
	r := rand.New(rand.NewPCG(1, 2))
	for range *trials {
		m, n, k := randomShape(r)
		c, a, b := randomMatrix[T](r, m, n, false), randomMatrix[T](r, m, k, true), randomMatrix[T](r, k, n, true)
		for i, v := range c.Data {
			if math.IsNaN(float64(v)) {
				c.Data[i] = 0.5 // unlike NaN, shows a stray addition
			}
		}
		if m*n*k > 0 && r.IntN(4) == 0 {
			a.from(r.IntN(m), r.IntN(k))[0] = T(math.Inf(1))
			b.from(r.IntN(k), r.IntN(n))[0] = T(math.Inf(-1))
			c.from(r.IntN(m), r.IntN(n))[0] = T(math.NaN())
		}
		options := Options{Accumulate: r.IntN(2) == 0, Serial: r.IntN(4) == 0}
		want := reference(c, a, b, options.Accumulate)
		multiply(c, a, b, options)
		for i, got := range c.Data {
			if got != want[i] && !(math.IsNaN(float64(got)) && math.IsNaN(float64(want[i]))) {
				t.Fatalf("%s = %s · %s, %+v: Data[%d] is %v, want %v", describe(c), describe(a), describe(b), options, i, got, want[i])
			}
		}
	}
}

func TestRandomProducts(t *testing.T) {
	atEveryLevel(t, func(t *testing.T) {
		testRandomProducts(t, Float32)
		testRandomProducts(t, Float64)
	})
}

func normal[T Float](rows, cols int) Matrix[T] {
	r := rand.New(rand.NewPCG(uint64(rows), uint64(cols)))
	data := make([]T, rows*cols)
	for i := range data {
		data[i] = T(r.NormFloat64())
	}
	return RowMajor(data, rows, cols)
}

func TestThreadsDoNotChangeResults(t *testing.T) {
	atEveryLevel(t, func(t *testing.T) {
		for _, shape := range [][3]int{{130, 300, 270}, {2100, 40, 70}, {1001, 1, 500}, {3, 900, 400}} {
			m, n, k := shape[0], shape[1], shape[2]
			a, b, serial, parallel := normal[float32](m, k), normal[float32](k, n), normal[float32](m, n), normal[float32](m, n)
			for _, accumulate := range []bool{true, false} {
				Float32(serial, a, b, Options{Accumulate: accumulate, Serial: true})
				Float32(parallel, a, b, Options{Accumulate: accumulate})
				if !slices.Equal(serial.Data, parallel.Data) {
					t.Errorf("%v, accumulating %v: the threads' result differs from one thread's", shape, accumulate)
				}
			}
		}
	})
}

func TestCancellationStopsEarly(t *testing.T) {
	for _, n := range []int{1, 64} {
		c := RowMajor(make([]float32, 2000*n), 2000, n)
		var polls atomic.Int32
		Float32(c, normal[float32](2000, 100), normal[float32](100, n), Options{Cancelled: func() bool { return polls.Add(1) > 2 }})
		if written := len(slices.DeleteFunc(c.Data, func(v float32) bool { return v == 0 })); written == 0 || written > 200*n {
			t.Errorf("%d columns: %d elements were written before the third poll", n, written)
		}
	}
}

func TestMalformedProductsPanic(t *testing.T) {
	square := normal[float32](3, 3)
	for _, test := range []struct {
		b    Matrix[float32]
		want string
	}{
		{normal[float32](2, 3), "3×3 times 2×3 does not give 3×3"},
		{RowMajor(square.Data[:8], 3, 3), "within 8 elements"},
		{Matrix[float32]{Data: square.Data, Rows: 3, Cols: 3, RowStride: -3, ColStride: 1}, "strides -3 and 1"},
		{Matrix[float32]{Data: square.Data, Rows: 3, Cols: 3, RowStride: math.MaxInt, ColStride: 2}, "within 9 elements"},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, test.want) {
					t.Errorf("recovered %q, want %q", got, test.want)
				}
			}()
			Float32(normal[float32](3, 3), square, test.b, Options{})
		}()
	}
}
