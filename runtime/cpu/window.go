package cpu

import "github.com/gonabla/gonabla/runtime/backend"

// A sweep is the movement of a window along one axis of an image. A tap is one
// position within the window: a 3×3 filter has three along each axis.
type sweep struct{ in, out, taps, stride, before, dilation int }

// at returns where tap 0 lies at an output position, and the taps that are not in the padding.
func (s *sweep) at(position int) (origin, from, to int) {
	origin, to = position*s.stride-s.before, s.taps
	if origin < 0 {
		from = min(s.taps, (s.dilation-1-origin)/s.dilation)
	}
	if origin+(s.taps-1)*s.dilation >= s.in {
		to = max(from, (s.in-origin+s.dilation-1)/s.dilation)
	}
	return origin, from, to
}

// reached returns the range of the taps that are over the image at any position.
func (s *sweep) reached() (from, to int) {
	_, from, _ = s.at(s.out - 1)
	_, _, to = s.at(0)
	return from, max(from, to)
}

// A window is the geometry that a convolution or a pooling shares with its adjoints.
type window struct {
	down, across    sweep
	batch, channels int // of the input
}

// newWindow takes the shapes of the forward op's input and output, and the taps along each axis.
func newWindow(op backend.Op, in, out backend.Shape, taps []int) window {
	stride, padding, dilation := op.Ints("stride"), op.Ints("padding"), op.Ints("dilation")
	along := func(i int) sweep { return sweep{in[1+i], out[1+i], taps[i], stride[i], padding[2*i], dilation[i]} }
	return window{along(0), along(1), in[0], in[3]}
}

func (w *window) taps() int { return w.down.taps * w.across.taps }

// positions returns the number of output pixels in one image.
func (w *window) positions() int { return w.down.out * w.across.out }

// imageSize returns the number of elements in one input image.
func (w *window) imageSize() int { return w.down.in * w.across.in * w.channels }

// A placement is the window at one output pixel.
type placement struct {
	// origin is the index of the input element under tap 0, which may be in the padding.
	origin int
	// The taps from top up to bottom, and from left up to right, are over the image.
	top, bottom, left, right int
}

// steps returns how many input elements lie between neighbouring taps.
func (w *window) steps() (down, across int) {
	return w.down.dilation * w.across.in * w.channels, w.across.dilation * w.channels
}

// each visits a range of output pixels, which are counted through the whole batch.
func (w *window) each(from, to int, visit func(pixel int, p placement)) {
	for pixel := from; pixel < to; {
		line, column := pixel/w.across.out, pixel%w.across.out
		y, top, bottom := w.down.at(line % w.down.out)
		start := (line/w.down.out*w.down.in + y) * w.across.in
		for ; column < w.across.out && pixel < to; column, pixel = column+1, pixel+1 {
			x, left, right := w.across.at(column)
			visit(pixel, placement{(start + x) * w.channels, top, bottom, left, right})
		}
	}
}

// eachTap visits the taps of a placement that are over the image, with the index of the first element under each.
func (w *window) eachTap(p placement, visit func(tap, element int)) {
	down, across := w.steps()
	for row := p.top; row < p.bottom; row++ {
		for column := p.left; column < p.right; column++ {
			visit(row*w.across.taps+column, p.origin+row*down+column*across)
		}
	}
}

// isWhole reports whether no tap of a placement is in the padding.
func (w *window) isWhole(p placement) bool { return (p.bottom-p.top)*(p.right-p.left) == w.taps() }

func (p placement) covers(row, column int) bool {
	return p.top <= row && row < p.bottom && p.left <= column && column < p.right
}
