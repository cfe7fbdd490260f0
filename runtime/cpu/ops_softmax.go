package cpu

import (
	"math"
	"slices"

	"github.com/gonabla/gonabla/internal/core/bounds"
	"github.com/gonabla/gonabla/runtime/cpu/internal/simd"
)

func init() {
	register("Softmax", byLane(softmax[float32], softmax[float64]))
	register("LogSoftmax", byLane(logSoftmax[float32], logSoftmax[float64]))
	register("CrossEntropy", byLane(crossEntropy[float32], crossEntropy[float64]))
}

// shiftedExp sets dst to exp(x - shift), where shift is the greatest of x, and returns its sum.
func shiftedExp[T float](dst, x []T) (shift T, total float64) {
	if isSingle[T]() {
		shift = T(simd.Max(singles(x)))
	} else {
		shift = slices.Max(x)
	}
	return shift, setExp(dst, x, shift)
}

func scale[T float](x []T, factor float64) {
	if isSingle[T]() {
		simd.MulScalar(singles(x), singles(x), float32(factor))
		return
	}
	for i := range x {
		x[i] *= T(factor)
	}
}

func softmax[T float](j *job) {
	in, out, n := input[T](j, 0), output[T](j, 0), j.In[0].Shape[len(j.In[0].Shape)-1]
	eachRowGroup(j, len(in), n, func(from, to int, shifts, totals []T) {
		simd.RowMaxes(shifts, in[from:to], n)
		expRows(out[from:to], in[from:to], shifts, totals, n)
		divideRows(out[from:to], totals, n)
	})
}

func logSoftmax[T float](j *job) {
	in, out, n := input[T](j, 0), output[T](j, 0), j.In[0].Shape[len(j.In[0].Shape)-1]
	logarithm := loopOf("Log", dtypeOf[T]())
	eachRowGroup(j, len(in), n, func(from, to int, shifts, totals []T) {
		rows := out[from:to]
		simd.RowMaxes(shifts, in[from:to], n)
		expRows(rows, in[from:to], shifts, totals, n)
		logarithm(pointer(totals), pointer(totals), nil, nil, len(totals))
		simd.SubRows(rows, in[from:to], shifts, n)
		simd.SubRows(rows, rows, totals, n) // in this order, a large shift does not swallow the logarithm
	})
}

func crossEntropy[T float](j *job) {
	shape := j.In[0].Shape
	logits, labels, classes := input[T](j, 0), input[int64](j, 1), int64(shape[len(shape)-1])
	for i, label := range labels {
		if label < 0 || label >= classes {
			panic(bounds.LabelError(label, i, classes))
		}
	}
	losses, slopes := output[T](j, 0), output[T](j, 1)
	j.eachRow(shape, func(row, from, to int) {
		shift, total := shiftedExp(slopes[from:to], logits[from:to])
		target := from + int(labels[row])
		losses[row] = T(float64(shift) - float64(logits[target]) + math.Log(total))
		slope := (float64(slopes[target]) - total) / total
		scale(slopes[from:to], 1/total)
		slopes[target] = T(slope)
	})
}
