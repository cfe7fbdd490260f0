// Package summary describes tensors and models, as text and as HTML that needs
// neither scripts nor style sheets.
package summary

import (
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/base/ints"
	"github.com/gonabla/gonabla/internal/base/lists"
	"github.com/gonabla/gonabla/internal/core/arena"
	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
	"github.com/gonabla/gonabla/viz/internal/shade"
)

// Stats describes all the elements of a tensor, or their magnitudes if they are complex.
type Stats struct {
	Finite, NaN, PosInf, NegInf int
	// These are of the finite elements. Std divides by their number.
	Min, Max, Mean, Std float64
}

const (
	// A large tensor is measured in parts that stay in the cache.
	partSize   = 1 << 18
	sharedSize = 16 * partSize
	// Up to hostSize elements are quicker to read than to reduce on their device.
	hostSize = 1 << 12
)

// Quietly runs f where no tape sees its ops, and frees at once the tensors that it makes.
func Quietly(f func()) {
	raw.Unhandled(func() {
		defer arena.New().Close()
		f()
	})
}

// Measure returns the statistics of a numeric tensor.
func Measure(x *tensor.Tensor) (s Stats) {
	if isParallel(x) {
		Quietly(func() { s = Measure(pooled(x)) })
		return s
	}
	if x.Size() < sharedSize || !raw.Inner(x).Device().IsCPU() {
		return measureShare(x, 0, 1)
	}
	// A part is too small for its ops to use several cores, so the parts are shared out.
	shares, failures := make([]Stats, runtime.GOMAXPROCS(0)), make([]error, runtime.GOMAXPROCS(0))
	var group sync.WaitGroup
	for i := range shares {
		group.Go(func() { failures[i] = tensor.Try(func() { shares[i] = measureShare(x, i, len(shares)) }) })
	}
	group.Wait()
	scope.ExitIfCancelled()
	for i, share := range shares {
		if failures[i] != nil {
			panic(failures[i])
		}
		s = s.merge(share)
	}
	return s
}

// measureShare measures one of every count parts of x, from part first on.
func measureShare(x *tensor.Tensor, first, count int) (s Stats) {
	Quietly(func() {
		if x.Size() <= partSize {
			s = measurePart(x)
			return
		}
		x = inMemoryOrder(x)
		axis := slices.IndexFunc(x.Shape(), func(n int) bool { return n > 1 })
		n := x.Dim(axis)
		step := max(partSize/(x.Size()/n), 1)
		for from := first * step; from < n; from += count * step {
			s = s.merge(measureShare(x.Slice(axis, from, min(from+step, n)), 0, 1))
		}
	})
	return s
}

// inMemoryOrder undoes any transposition, which changes no statistic.
func inMemoryOrder(x *tensor.Tensor) *tensor.Tensor {
	strides, order := raw.Inner(x).Layout().Steps(), lists.Span(0, x.Rank())
	slices.SortStableFunc(order, func(a, b int) int { return strides[b] - strides[a] })
	return x.Permute(order...)
}

func measurePart(x *tensor.Tensor) Stats {
	if x = Real(x); x.DType() == tensor.Float32 || x.DType().Size() <= 2 {
		return measureAs(x.As(tensor.Float32), (*tensor.Tensor).Float32s)
	}
	if x.Size() > hostSize && raw.Inner(x).Device().IsCPU() {
		if s, ok := inOnePass(x.Float64s()); ok {
			return s
		}
	}
	return measureAs(x.As(tensor.Float64), (*tensor.Tensor).Float64s)
}

// inOnePass is onDevice for float64 on the CPU, whose reductions have no SIMD
// kernels. Measuring from the first value keeps the sums from cancelling.
func inOnePass(values []float64) (s Stats, ok bool) {
	origin, n := values[0], float64(len(values))
	low, high, sum, squares := origin, origin, 0.0, 0.0
	for _, v := range values {
		if v < low {
			low = v
		}
		if v > high {
			high = v
		}
		sum += v - origin
		squares += (v - origin) * (v - origin)
	}
	drift := sum / n
	variance := squares/n - drift*drift
	s = Stats{Finite: len(values), Min: low, Max: high, Mean: origin + drift, Std: math.Sqrt(variance)}
	return s, shade.Finite(variance) && (variance > 1e-30 || low == high)
}

func measureAs[T float32 | float64](x *tensor.Tensor, read func(*tensor.Tensor) []T) Stats {
	if x.Size() <= hostSize {
		return Of(read(x))
	}
	if s, ok := onDevice(x); ok {
		return s
	}
	finite, odd := sieve(read(x))
	if len(finite) > hostSize && len(finite) < x.Size() {
		kept := raw.FromHost("Show", raw.Inner(x).Device(), backend.Spec{DType: x.DType(), Shape: []int{len(finite)}}, finite)
		defer raw.Release(kept)
		if s, ok := onDevice(kept); ok {
			return s.merge(odd)
		}
	}
	return Of(finite).merge(odd)
}

// onDevice measures floats with their device's own reductions. It fails if an
// element is not finite, or if their squares overflow or vanish.
func onDevice(x *tensor.Tensor) (s Stats, ok bool) {
	mean := x.Mean()
	if !shade.Finite(mean.Item()) {
		return s, false
	}
	centred := x.Sub(mean)
	v := tensor.Stack(0, x.Min(), x.Max(), mean, centred.Mean(), centred.Square().Mean()).Float64s()
	low, high, drift, variance := v[0], v[1], v[3], v[4]-v[3]*v[3]
	if low == high {
		return Stats{Finite: x.Size(), Min: low, Max: low, Mean: low}, true
	}
	s = Stats{Finite: x.Size(), Min: low, Max: high, Mean: v[2] + drift, Std: math.Sqrt(variance)}
	return s, shade.Finite(variance) && variance > 1e-30
}

// sieve moves the finite values to the front, and counts the others. It has no
// branch that scattered NaNs could make the processor guess wrongly.
func sieve[T float32 | float64](values []T) (finite []T, odd Stats) {
	var n, up, down int
	inf := T(math.Inf(1))
	for _, v := range values {
		values[n] = v
		n += ints.OneIf(v-v >= 0)
		up += ints.OneIf(v >= inf)
		down += ints.OneIf(v <= -inf)
	}
	return values[:n], Stats{NaN: len(values) - n - up - down, PosInf: up, NegInf: down}
}

// Real returns x, or its magnitudes if it is complex.
func Real(x *tensor.Tensor) *tensor.Tensor {
	if x.DType().Is(backend.Complexes) {
		return x.Abs()
	}
	return x
}

// Of returns the statistics of values on the host.
func Of[T float32 | float64](values []T) Stats {
	s := Stats{Min: math.Inf(1), Max: math.Inf(-1)}
	for _, value := range values {
		switch v := float64(value); {
		case shade.Finite(v):
			if v < s.Min {
				s.Min = v
			}
			if v > s.Max {
				s.Max = v
			}
		case v > 0:
			s.PosInf++
		case v < 0:
			s.NegInf++
		default:
			s.NaN++
		}
	}
	if s.Finite = len(values) - s.NaN - s.PosInf - s.NegInf; s.Finite == 0 {
		s.Min, s.Max = 0, 0
	}
	if s.Mean = s.Min; s.Min == s.Max {
		return s
	}
	// Values are shifted and scaled to lie within 1 of zero, so that their squares are safe.
	middle := s.Min/2 + s.Max/2
	scale := max(s.Max/2-s.Min/2, 1e-300)
	var sum, squares float64
	inverse := 1 / scale
	for _, value := range values {
		if v := (float64(value) - middle) * inverse; shade.Finite(v) {
			sum, squares = sum+v, squares+v*v
		}
	}
	mean := sum / float64(s.Finite)
	s.Mean, s.Std = middle+mean*scale, math.Sqrt(max(squares/float64(s.Finite)-mean*mean, 0))*scale
	return s
}

func (s Stats) merge(t Stats) Stats {
	both := s
	if s.Finite == 0 {
		both = t
	} else if t.Finite > 0 {
		p := float64(s.Finite) / float64(s.Finite+t.Finite)
		q := 1 - p
		both.Min, both.Max = min(s.Min, t.Min), max(s.Max, t.Max)
		halfGap := t.Mean/2 - s.Mean/2
		both.Mean = s.Mean + halfGap*q + halfGap*q
		both.Std = math.Hypot(math.Hypot(s.Std*math.Sqrt(p), t.Std*math.Sqrt(q)), halfGap*(2*math.Sqrt(p*q)))
	}
	both.Finite, both.NaN = s.Finite+t.Finite, s.NaN+t.NaN
	both.PosInf, both.NegInf = s.PosInf+t.PosInf, s.NegInf+t.NegInf
	return both
}

// RMS returns the root of the mean square. It is NaN or infinite if an element is.
func (s Stats) RMS() float64 {
	switch {
	case s.NaN > 0:
		return math.NaN()
	case s.PosInf+s.NegInf > 0:
		return math.Inf(1)
	}
	return math.Hypot(s.Mean, s.Std)
}

// Count sorts the finite values from low to high into equal bins.
func Count(values []float64, low, high float64, bins int) []int {
	counts := make([]int, bins)
	for _, v := range values {
		if v >= low && v <= high {
			counts[min(int(shade.Fraction(v, low, high)*float64(bins)), bins-1)]++
		}
	}
	return counts
}

// pick reads counts[i] elements, steps[i] apart, along each axis i.
func pick(x *tensor.Tensor, counts, steps []int) (values []float64) {
	inner := raw.Inner(x)
	data := inner.Read("Show", func(v backend.View) backend.View {
		strides := slices.Clone(v.Steps())
		for i := range strides {
			strides[i] *= steps[i]
		}
		return v.Restride(counts, strides)
	})
	Quietly(func() {
		picked := raw.FromHost("Show", inner.Device(), backend.Spec{DType: x.DType(), Shape: counts}, data)
		values = Real(picked).Float64s()
	})
	return values
}

// sample reads at most limit elements, spread over every axis.
func sample(x *tensor.Tensor, limit int) []float64 {
	shape, counts, steps := x.Shape(), x.Shape(), slices.Repeat([]int{1}, x.Rank())
	for counts.Size() > limit {
		axis := slices.Index(counts, slices.Max(counts))
		steps[axis] = 2*steps[axis] + 1 // odd, so as not to fall in with the data's own period
		counts[axis] = (shape[axis]-1)/steps[axis] + 1
	}
	return pick(x, counts, steps)
}
