package gemm

//go:generate go run ./gen -out x86_amd64.s -stubs x86_amd64.go -pkg gemm
//go:generate go run ./gen/arm64

// kernels are the inner loops of one instruction set. Strides count elements,
// and no size is zero.
type kernels[T Float] struct {
	// strip sets or adds to c a product of at most stripRows rows. Term k of
	// row i is a[i*aRow+k*aStep]. Panels of b lie bPanel apart, and the rows of
	// each bStep apart.
	strip stripKernel[T]
	// stream is strip for one tile of streamPanels whole panels, with contiguous rows of a and
	// packed b. After every two terms it prefetches a line of each panel of next, and moves nextStep
	// along them. It is nil where a tile is one panel, which the processor prefetches by itself.
	stream streamKernel[T]
	// dots sets or adds to c[i*cRow] the dot product of x with row i of a.
	dots func(c, a, x []T, rows, depth, cRow, aRow int, add bool)
	// packA packs panels of stripRows lines, and packB panels of panelCols.
	packA, packB packer[T]
	// depth, if it is not zero, replaces slabDepth in large products.
	depth int
}

type stripKernel[T Float] func(c, a, b []T, rows, cols, depth, cRow, aRow, aStep, bStep, bPanel int, add bool)

type streamKernel[T Float] func(c, a, b, next []T, rows, depth, cRow, aRow, bPanel, nextStep int, add bool)

// A packer gathers lines (rows of a, or columns of b) into panels that lie
// panel apart. Term k of line j is src[j*line+k*step]. Within a panel, the
// lines' values of one term are adjacent.
type packer[T Float] func(dst, src []T, lines, depth, line, step, panel int)

func portableKernels[T Float]() kernels[T] {
	return kernels[T]{
		strip: stripPortable[T],
		dots:  dotsPortable[T],
		packA: portablePacker[T](stripRows),
		packB: portablePacker[T](panelCols[T]()),
	}
}

func portablePacker[T Float](width int) packer[T] {
	return func(dst, src []T, lines, depth, line, step, panel int) {
		packAny(dst, src, lines, depth, line, step, panel, width)
	}
}

// packAny is a packer for panels of any width.
func packAny[T Float](dst, src []T, lines, depth, line, step, panel, width int) {
	for j := range lines {
		copyStrided(dst[j/width*panel+j%width:], src[j*line:], depth, width, step)
	}
}

func copyStrided[T Float](dst, src []T, n, dstStep, srcStep int) {
	for k := range n {
		dst[k*dstStep] = src[k*srcStep]
	}
}

func stripPortable[T Float](c, a, b []T, rows, cols, depth, cRow, aRow, aStep, bStep, bPanel int, add bool) {
	width := panelCols[T]()
	for j := 0; j < cols; j += 4 {
		columns := b[j/width*bPanel+j%width:]
		for i := 0; i < rows; i += 2 {
			upper, lower := a[i*aRow:], a[min(i+1, rows-1)*aRow:]
			var sums [2][4]T
			if j+4 <= cols {
				sums = tile2x4(upper, lower, columns, depth, aStep, bStep)
			} else {
				for q := range cols - j {
					sums[0][q] = dotStrided(upper, columns[q:], depth, aStep, bStep)
					sums[1][q] = dotStrided(lower, columns[q:], depth, aStep, bStep)
				}
			}
			for r := range min(2, rows-i) {
				for q := range min(4, cols-j) {
					store(&c[(i+r)*cRow+j+q], sums[r][q], add)
				}
			}
		}
	}
}

// tile2x4 multiplies two rows by four adjacent columns. The sums are separate
// variables because the compiler keeps no array in registers.
func tile2x4[T Float](upper, lower, columns []T, depth, aStep, bStep int) [2][4]T {
	var u0, u1, u2, u3, l0, l1, l2, l3 T
	for i, j := 0, 0; depth > 0; i, j, depth = i+aStep, j+bStep, depth-1 {
		u, l, b := upper[i], lower[i], columns[j:j+4:j+4]
		u0, u1, u2, u3 = u0+u*b[0], u1+u*b[1], u2+u*b[2], u3+u*b[3]
		l0, l1, l2, l3 = l0+l*b[0], l1+l*b[1], l2+l*b[2], l3+l*b[3]
	}
	return [2][4]T{{u0, u1, u2, u3}, {l0, l1, l2, l3}}
}

func dotsPortable[T Float](c, a, x []T, rows, depth, cRow, aRow int, add bool) {
	for i := range rows {
		store(&c[i*cRow], dotStrided(a[i*aRow:], x, depth, 1, 1), add)
	}
}

func dotStrided[T Float](a, b []T, n, aStep, bStep int) (sum T) {
	for k := range n {
		sum += a[k*aStep] * b[k*bStep]
	}
	return sum
}

func store[T Float](dst *T, sum T, add bool) {
	if add {
		sum += *dst
	}
	*dst = sum
}

// vectorPacker returns a packer that uses copyPanels when lines are adjacent,
// and transpose, if there is one, when terms are.
func vectorPacker[T Float](
	width int,
	copyPanels func(dst, src []T, lines, depth, step, panel int),
	transpose func(dst, src []T, depth, line int),
) packer[T] {
	return func(dst, src []T, lines, depth, line, step, panel int) {
		switch {
		case line == 1:
			copyPanels(dst, src, lines, depth, step, panel)
		case step == 1 && transpose != nil:
			packTransposed(dst, src, lines, depth, line, panel, transpose)
		default:
			packAny(dst, src, lines, depth, line, step, panel, width)
		}
	}
}

// packTransposed packs half a panel at a time, and the ragged edges in Go.
func packTransposed[T Float](dst, src []T, lines, depth, line, panel int, transpose func(dst, src []T, depth, line int)) {
	width := panelCols[T]()
	lanes := width / 2
	for first := 0; first < lines; first += lanes {
		to, from := dst[first/width*panel+first%width:], src[first*line:]
		done := 0
		if first+lanes <= lines && depth >= lanes/2 {
			done = depth - depth%(lanes/2)
			transpose(to, from, done, line)
		}
		for j := 0; done < depth && j < min(lanes, lines-first); j++ {
			copyStrided(to[done*width+j:], from[j*line+done:], depth-done, width, 1)
		}
	}
}
