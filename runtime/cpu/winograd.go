package cpu

import (
	"math"
	"sync/atomic"

	"github.com/gonabla/gonabla/runtime/cpu/internal/gemm"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

// A winograd convolves by Winograd's F(2, 3) down the image, and directly across it. A pair of output
// rows comes from the input rows d0 to d3 and the filter's rows g0 to g2 by four products, not six:
//
//	m0 = (d0 - d2) * g0                 y0 = m0 + m1 + m2
//	m1 = (d1 + d2) * (g0 + g1 + g2)/2   y1 = m1 - m2 + m3
//	m2 = (d2 - d1) * (g0 - g1 + g2)/2
//	m3 = (d3 - d1) * g2
//
// Each * is a convolution along one row. Its patches are stretches of that row which overlap, so the
// matrix product reads them in place. Rows lie end to end in one buffer, with their padding between.
type winograd struct {
	*convolution[float32]
	x, y, bias, zeros []float32
	filters           []gemm.Matrix[float32]
	pairs             int // of rows, in one image
	period            int // pixels from one row to the next in a buffer
}

// byWinograd computes a convolution if that is the quicker way. It reports false if it is not, or if a result
// is not finite: the differences turn an infinity into NaN, and may overflow where the plain sums would not.
func (c *convolution[T]) byWinograd(j *job, x, bias, y []T) (done bool) {
	const leastChannels, leastLength, tilePixels = 32, 6, 128
	single, ok := any(c).(*convolution[float32])
	pixels := c.batch * c.positions()
	if !ok || c.groups > 1 || c.down.taps != 3 || max(c.down.stride, c.down.dilation, c.across.stride, c.across.dilation) > 1 ||
		min(c.in, c.out) < leastChannels || min(c.down.out, c.across.out) < leastLength || pixels < 128 || 2*pixels < c.out {
		return false
	}
	after := c.across.out + c.across.taps - 1 - c.across.in - c.across.before
	w := &winograd{
		convolution: single, x: singles(x), y: singles(y), bias: singles(bias), zeros: scratch[float32](j, c.across.in*c.in),
		pairs: ceilDiv(c.down.out, 2), period: max(c.across.out, c.across.in+max(c.across.before, after)),
	}
	clear(w.zeros)
	n := c.across.taps * c.in
	filters := weightSet[float32]{form{kind: "Winograd"}, len(winogradRows), n, c.out, func() []gemm.Matrix[float32] { return w.transformFilters(j) }}
	// A few pairs are one task, whose products the threads share. More are an even number of equal tasks.
	pairs, tasks := c.batch*w.pairs, 1
	if pairs*w.period > 2*tilePixels {
		tasks = min(pairs, 2*ceilDiv(pairs*w.period, 2*tilePixels))
		w.filters = filters.packed(j)
	} else {
		w.filters = filters.keptOrUnpacked(j, (pairs-1)*w.period+c.across.out, gemm.RowMajor[float32](nil, c.out, n).Transposed())
	}
	var failed atomic.Bool
	parallel(j.Cancel, tasks, taskElements, func(task, _ int) {
		if !failed.Load() && !w.convolvePairs(j, task*pairs/tasks, (task+1)*pairs/tasks) {
			failed.Store(true)
		}
	})
	return !failed.Load()
}

func (w *winograd) transformFilters(j *job) []gemm.Matrix[float32] {
	weight, n := input[float32](j, 1), w.across.taps*w.in
	sums, differences := scratch[float32](j, w.out*n), scratch[float32](j, w.out*n)
	parallel(j.Cancel, w.out, w.patch, func(from, to int) {
		for channel := from; channel < to; channel++ {
			g, sum, difference := weight[channel*w.patch:], sums[channel*n:][:n], differences[channel*n:][:n]
			simd.Add(sum, g, g[2*n:])
			simd.MulScalar(sum, sum, 0.5)
			copy(difference, sum)
			simd.Axpy(sum, 0.5, g[n:])
			simd.Axpy(difference, -0.5, g[n:])
		}
	})
	return []gemm.Matrix[float32]{
		spaced(weight, w.out, n, w.patch).Transposed(), gemm.RowMajor(sums, w.out, n).Transposed(),
		gemm.RowMajor(differences, w.out, n).Transposed(), spaced(weight[2*n:], w.out, n, w.patch).Transposed(),
	}
}

// inputRow returns one of the four rows under a pair, which may be in the padding.
func (w *winograd) inputRow(pair, i int) []float32 {
	row := pair%w.pairs*2 + i - w.down.before
	if row < 0 || row >= w.down.in {
		return w.zeros
	}
	return w.x[(pair/w.pairs*w.down.in+row)*len(w.zeros):]
}

// winogradRows has, for each product, the two input rows that it combines.
var winogradRows = [4]struct {
	combine func(dst, a, b []float32)
	a, b    int
}{{simd.Sub, 0, 2}, {simd.Add, 1, 2}, {simd.Sub, 2, 1}, {simd.Sub, 3, 1}}

// convolvePairs computes a range of the pairs of the whole batch, and reports whether they are finite.
func (w *winograd) convolvePairs(j *job, from, to int) (finite bool) {
	space := newWorkspace()
	defer space.release()
	pixels := (to-from-1)*w.period + w.across.out
	rows := room[float32](space, (pixels+w.across.taps-1)*w.in)
	clear(rows[:w.across.before*w.in])
	for pair := range to - from { // the padding after each row, up to the next
		end := len(rows)
		if pair+1 < to-from {
			end = ((pair+1)*w.period + w.across.before) * w.in
		}
		clear(rows[(pair*w.period+w.across.before)*w.in+len(w.zeros) : end])
	}
	var m [4][]float32
	for i, step := range winogradRows {
		for pair := from; pair < to; pair++ {
			row := rows[((pair-from)*w.period+w.across.before)*w.in:][:len(w.zeros)]
			step.combine(row, w.inputRow(pair, step.a), w.inputRow(pair, step.b))
		}
		m[i] = room[float32](space, pixels*w.out)
		biased := i == 1 && len(w.bias) > 0 // both rows add m1
		if biased {
			startAt(m[i], w.bias)
		}
		multiply(j, gemm.RowMajor(m[i], pixels, w.out), spaced(rows, pixels, w.across.taps*w.in, w.in), w.filters[i], biased)
	}
	total, length := 0.0, w.across.out*w.out
	for pair := from; pair < to; pair++ {
		at, row := (pair-from)*w.period*w.out, pair%w.pairs*2
		y := w.y[(pair/w.pairs*w.down.out+row)*length:][:min(2, w.down.out-row)*length]
		upper, lower := y[:length], y[length:]
		simd.Add(upper, m[1][at:], m[2][at:])
		simd.Add(upper, upper, m[0][at:])
		simd.Sub(lower, m[1][at:], m[2][at:])
		simd.Add(lower, lower, m[3][at:])
		total += simd.Sum(y)
	}
	return !math.IsNaN(total) && !math.IsInf(total, 0)
}
