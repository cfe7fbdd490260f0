package gemm

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/gonabla/gonabla/internal/core/half"
)

// stored returns a matrix of small whole numbers as weights, with a gap after each line but the last.
func stored(m Matrix[float32], format Format, byColumns bool, gap int) Weights {
	w := Weights{Format: format, Rows: m.Rows, Cols: m.Cols, ByColumns: byColumns}
	if byColumns {
		m = m.Transposed()
	}
	w.Stride = m.Cols + gap
	w.Data = slices.Repeat([]byte{0x7f}, ((m.Rows-1)*w.Stride+m.Cols)*format.size())
	for i := range m.Rows * m.Cols {
		switch x, place := m.from(i/m.Cols, i%m.Cols)[0], w.from(i/m.Cols, i%m.Cols); format {
		case AsFloat32:
			binary.NativeEndian.PutUint32(place, math.Float32bits(x))
		case AsBFloat16:
			binary.NativeEndian.PutUint16(place, half.BFloat16(x))
		case AsFloat16:
			binary.NativeEndian.PutUint16(place, half.Float16(x))
		default:
			place[0] = byte(int8(x))
		}
	}
	return w
}

func wholeNumbers(r *rand.Rand, rows, cols int) Matrix[float32] {
	m := RowMajor(make([]float32, rows*cols), rows, cols)
	for i := range m.Data {
		m.Data[i] = float32(r.IntN(9) - 4)
	}
	return m
}

func fewerIfShort(trials int) int {
	if testing.Short() {
		return trials / 4
	}
	return trials
}

func TestWideningMatchesTheReference(t *testing.T) {
	atEveryLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(3, 4))
		shapes := [][3]int{{1, 70, 50}, {5, 40, 530}, {260, 20, 9}}
		if !testing.Short() {
			shapes = append(shapes, [3]int{1, 4200, 18}, [3]int{4, 20, 4200}, [3]int{5, 300, 530})
		}
		for range fewerIfShort(12) {
			shapes = append(shapes, [3]int{1 + r.IntN(6), 1 + r.IntN(150), 1 + r.IntN(150)})
		}
		for _, shape := range shapes {
			m, n, k := shape[0], shape[1], shape[2]
			old, a, b, accumulate := wholeNumbers(r, m, n), wholeNumbers(r, m, k), wholeNumbers(r, k, n), r.IntN(2) == 0
			want := reference(old, a, b, accumulate)
			for layout := range 2 * formatCount {
				var finished atomic.Int64
				c := RowMajor(slices.Clone(old.Data), m, n)
				Widening(c, a, stored(b, layout/2, layout%2 == 0, r.IntN(3)),
					Options{Accumulate: accumulate, Finish: func(b Block) { finished.Add(int64(b.Rows * b.Cols)) }})
				if !slices.Equal(c.Data, want) || finished.Load() != int64(m*n) {
					t.Fatalf("%v in format %d, by columns %v: wrong, or %d elements were finished", shape, layout/2, layout%2 == 0, finished.Load())
				}
			}
		}
	})
}

func TestPackedAndTinyProductsMatchTheReference(t *testing.T) {
	atEveryLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(5, 6))
		for range fewerIfShort(100) {
			m, n, k := randomShape(r)
			if m*n*k == 0 {
				continue
			}
			c, a, b := wholeNumbers(r, m, n), randomMatrix[float32](r, m, k, true), randomMatrix[float32](r, k, n, true)
			want := reference(c, a, b, false)
			if Float32(c, a, Pack(make([]float32, PackedLen[float32](k, n)), b), Options{}); !slices.Equal(c.Data, want) {
				t.Fatalf("%s times packed %s is wrong", describe(a), describe(b))
			}
			if tiny := Tiny(c, a, b); tiny != nil {
				clear(c.Data)
				if tiny(c.Data, a.Data, b.Data); !slices.Equal(c.Data, want) {
					t.Fatalf("tiny %s times %s is wrong", describe(a), describe(b))
				}
			}
		}
	})
}

// BenchmarkDecoding multiplies rows by one matrix after another, of more than any cache holds.
func BenchmarkDecoding(b *testing.B) {
	const in, out = 576, 1536
	memory := slices.Repeat([]byte{0x3c}, 256<<20)
	for layout := range 2 * formatCount {
		for _, rows := range []int{1, 4, 16} {
			w := Weights{Format: layout / 2, Rows: in, Cols: out, ByColumns: layout%2 == 0, Stride: []int{in, out}[layout%2]}
			name := []string{"float32", "bfloat16", "float16", "int8"}[w.Format]
			b.Run(fmt.Sprintf("%s/%s/%d", name, []string{"NT", "NN"}[layout%2], rows), func(b *testing.B) {
				c, x, bytes := normal[float32](rows, out), normal[float32](rows, in), in*out*w.Format.size()
				b.SetBytes(int64(bytes))
				for i := 0; b.Loop(); i++ {
					w.Data = memory[i%(len(memory)/bytes)*bytes:]
					Widening(c, x, w, Options{})
				}
			})
		}
	}
}
