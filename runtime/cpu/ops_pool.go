package cpu

import (
	"math"

	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func init() {
	register("MaxPool", byLane(maxPool(simd.KeepMax), maxPool(simd.KeepMaxOf[float64])))
	register("MaxPoolGrad", byLane(maxPoolGrad[float32], maxPoolGrad[float64]))
	register("AvgPool", byLane(avgPool[float32], avgPool[float64]))
	register("AvgPoolGrad", byLane(avgPoolGrad[float32], avgPoolGrad[float64]))
}

func (j *job) poolWindow(in, out backend.View) window {
	return newWindow(j.Op, in.Shape, out.Shape, j.Op.Ints("window"))
}

func maxPool[T float](keepMax func(best []T, where []int32, x []T, tap int32)) kernel {
	return func(j *job) {
		w, x, y, taps := j.poolWindow(j.In[0], j.Out[0]), input[T](j, 0), output[T](j, 0), elements[int32](j.Out[1])
		if len(y) == 0 {
			return
		}
		// Each pixel starts as the least value at its first tap, which it keeps if nothing is greater.
		parallel(j.Cancel, len(y)/w.channels, w.taps()*w.channels, func(from, to int) {
			fill(y[from*w.channels:to*w.channels], T(math.Inf(-1)))
			w.each(from, to, func(pixel int, p placement) {
				best, where, first := y[pixel*w.channels:][:w.channels], taps[pixel*w.channels:][:w.channels], int32(-1)
				if p.top < p.bottom && p.left < p.right {
					first = int32(p.top*w.across.taps + p.left)
				}
				fill(where, first)
				w.eachTap(p, func(tap, element int) { keepMax(best, where, x[element:], int32(tap)) })
			})
		})
	}
}

// spreadOverImages clears the images x, and visits the output pixels that add into
// them. Windows may overlap, so an image is never shared between tasks.
func spreadOverImages[T float](j *job, w *window, x []T, visit func(pixel int, p placement)) {
	if len(x) == 0 {
		return
	}
	parallel(j.Cancel, w.batch, w.imageSize(), func(from, to int) {
		clear(x[from*w.imageSize() : to*w.imageSize()])
		for line := from * w.down.out; line < to*w.down.out; line++ {
			poll(j.Cancel)
			w.each(line*w.across.out, (line+1)*w.across.out, visit)
		}
	})
}

func maxPoolGrad[T float](j *job) {
	w, y, x := j.poolWindow(j.Out[0], j.In[0]), input[T](j, 0), output[T](j, 0)
	taps := elements[int32](j.dense(j.In[1], backend.Int32))
	offsets := scratch[int64](j, w.taps())
	w.eachTap(placement{bottom: w.down.taps, right: w.across.taps}, func(tap, element int) { offsets[tap] = int64(element) })
	spreadOverImages(j, &w, x, func(pixel int, p placement) {
		grads, taps := y[pixel*w.channels:][:w.channels], taps[pixel*w.channels:][:w.channels]
		if w.isWhole(p) {
			addUnderTaps(x[p.origin:], grads, taps, offsets)
			return
		}
		for channel, tap := range taps {
			if tap >= 0 && p.covers(int(tap)/w.across.taps, int(tap)%w.across.taps) {
				x[p.origin+int(offsets[tap])+channel] += grads[channel]
			}
		}
	})
}

func addUnderTaps[T float](x, grads []T, taps []int32, offsets []int64) {
	for channel, tap := range taps[:len(grads)] {
		if uint(tap) < uint(len(offsets)) {
			x[int(offsets[tap])+channel] += grads[channel]
		}
	}
}

func avgPool[T float](j *job) {
	w, x, y := j.poolWindow(j.In[0], j.Out[0]), input[T](j, 0), output[T](j, 0)
	if len(y) == 0 {
		return
	}
	parallel(j.Cancel, len(y)/w.channels, w.taps()*w.channels, func(from, to int) {
		space := newWorkspace()
		defer space.release()
		sums := room[float64](space, w.channels) // a window may be a whole image
		w.each(from, to, func(pixel int, p placement) {
			clear(sums)
			w.eachTap(p, func(_, element int) {
				for channel, value := range x[element:][:len(sums)] {
					sums[channel] += float64(value)
				}
			})
			for channel, total := range sums {
				y[pixel*w.channels+channel] = T(total / float64(w.taps()))
			}
		})
	})
}

func avgPoolGrad[T float](j *job) {
	w, y, x := j.poolWindow(j.Out[0], j.In[0]), input[T](j, 0), output[T](j, 0)
	share := 1 / float64(w.taps())
	spreadOverImages(j, &w, x, func(pixel int, p placement) {
		w.eachTap(p, func(_, element int) { addScaled(x[element:][:w.channels], share, y[pixel*w.channels:]) })
	})
}
