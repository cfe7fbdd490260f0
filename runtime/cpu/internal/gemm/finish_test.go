package gemm

import (
	"slices"
	"testing"
)

func TestFinishSeesEachFinalElementOnce(t *testing.T) {
	for _, size := range [][3]int{{100, 300, 600}, {3, 900, 500}, {200, 2, 70}, {2, 200, 70}, {7, 9, 0}, {1, 1, 1}} {
		m, n, k := size[0], size[1], size[2]
		for layout := range 8 {
			matrix := func(rows, cols, bit int) Matrix[float32] {
				data := slices.Repeat([]float32{1}, rows*cols)
				if layout&bit != 0 {
					return RowMajor(data, cols, rows).Transposed()
				}
				return RowMajor(data, rows, cols)
			}
			c := matrix(m, n, 1)
			Float32(c, matrix(m, k, 2), matrix(k, n, 4), Options{Finish: func(b Block) {
				for i := range b.Rows * b.Cols {
					element := &c.from(b.Row+i/b.Cols, b.Col+i%b.Cols)[0]
					*element = 2**element + 1
				}
			}})
			if i := slices.IndexFunc(c.Data, func(x float32) bool { return x != float32(2*k+1) }); i >= 0 {
				t.Errorf("%v, layout %d: element %d is %v, want %d", size, layout, i, c.Data[i], 2*k+1)
			}
		}
	}
}
