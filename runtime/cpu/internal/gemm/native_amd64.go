package gemm

//go:generate go run ./gen -out avx2_amd64.s -stubs avx2_amd64.go -pkg gemm

var (
	avx2Single = kernels[float32]{
		strip: strip32,
		dots:  dots32,
		packA: vectorPacker(stripRows, copyStrips32, nil),
		packB: vectorPacker(panelCols[float32](), copyPanels32, transpose32),
	}
	avx2Double = kernels[float64]{
		strip: strip64,
		dots:  dots64,
		packA: vectorPacker(stripRows, copyStrips64, nil),
		packB: vectorPacker(panelCols[float64](), copyPanels64, transpose64),
	}
)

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
