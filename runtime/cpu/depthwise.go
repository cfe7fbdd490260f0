package cpu

// isDepthwise reports whether each of many channels is a group of its own. The
// matrices would then be one column wide, so the kernels run along the channels instead.
func (c *convolution[T]) isDepthwise() bool { return c.in == 1 && c.out == 1 && c.groups >= 8 }

// The factors of a convolution's sum of products.
const (
	convInput = iota
	convWeight
	convOutput
)

// depthwise adds to one of the factors, over a range of pixels, the products of
// the other two. The weights are transposed, to [taps, channels].
func (c *convolution[T]) depthwise(j *job, target int, x, weight, y []T, from, to int) {
	w := newWorkspace()
	defer w.release()
	// Without a stride, neighbouring pixels are adjacent on both sides, and go together against repeated weights.
	span, channels := 1, c.channels
	if c.across.stride == 1 {
		span = max(1, min(c.across.out, tile/channels, 8*tile/len(weight)))
	}
	wide := make([][]T, c.taps())
	for tap := range wide {
		if wide[tap] = repeated(w, weight[tap*channels:][:channels], span); target == convWeight {
			clear(wide[tap])
		}
	}
	for from < to {
		poll(j.Cancel)
		line, column := from/c.across.out, from%c.across.out
		end := min(column+span, c.across.out, column+to-from)
		origin, top, bottom := c.down.at(line % c.down.out)
		for row := top; row < bottom; row++ {
			image := x[(line/c.down.out*c.down.in+origin+row*c.down.dilation)*c.across.in*channels:]
			for tap := range c.across.taps {
				under := column*c.across.stride - c.across.before + tap*c.across.dilation
				skipped := max(0, -under)
				count := min(end-column, c.across.in-under) - skipped
				if count <= 0 {
					continue
				}
				dst, a, b := y[(from+skipped)*channels:], image[(under+skipped)*channels:], wide[row*c.across.taps+tap]
				switch target {
				case convInput:
					dst, a = a, dst
				case convWeight:
					dst, b = b, dst
				}
				setMulAdd(dst[:count*channels], a, b, dst)
			}
		}
		from += end - column
	}
	for i := 0; target == convWeight && i < len(wide)*span; i++ {
		addTo(weight[i/span*channels:][:channels], wide[i/span][i%span*channels:])
	}
}
