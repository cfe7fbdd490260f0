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
	product := room[T](w, c.channels)
	for ; from < to; from += c.tile {
		poll(j.Cancel)
		c.each(from, min(to, from+c.tile), func(pixel int, p placement) {
			c.eachTap(p, func(tap, element int) {
				dst, a, b := y[pixel*c.channels:], x[element:], weight[tap*c.channels:]
				switch target {
				case convInput:
					dst, a = a, dst
				case convWeight:
					dst, b = b, dst
				}
				setProduct(product, a, b)
				addTo(dst[:len(product)], product)
			})
		})
	}
}
