package gradients

import (
	"math"
	"math/cmplx"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/status"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Check compares the gradients of the sum of f with central differences, and
// describes the first that differs. The sources must be variables; they are
// changed one element at a time, and restored. Frozen parameters are passed over, as by [ValueAndGrad].
// f must not be random. The
// tolerance follows the dtypes: about 1% in Float32, and 0.001% in Float64.
func Check(f func() *tensor.Tensor, sources ...*tensor.Tensor) (err error) {
	defer status.Catch(&err)
	raw.Need("Check", sources...)
	if len(sources) == 0 {
		raw.Failf("Check", "there is no source to check")
	}
	for i, source := range sources {
		if !source.IsVariable() {
			raw.Failf("Check", "source %d is not a variable; make one with tensor.Variable", i)
		}
	}
	frozen := passedOver("Check", sources)
	value, grads := valueAndGrad("Check", f, sources)
	magnitude := value.Abs().As(tensor.Float64).Sum().Item()
	for i, source := range sources {
		if frozen != nil && frozen[i] {
			continue
		}
		c := checker{f: f, source: source, values: source.Complex128s(), magnitude: magnitude}
		c.epsilon = max(epsilon(source.DType()), epsilon(value.DType()))
		c.compare(i, grads[i].Complex128s())
	}
	return nil
}

// epsilon returns the relative spacing of a dtype's values.
func epsilon(dtype tensor.DType) float64 {
	switch dtype.Real() {
	case tensor.BFloat16:
		return 0x1p-7
	case tensor.Float16:
		return 0x1p-10
	case tensor.Float32:
		return 0x1p-23
	}
	return 0x1p-52
}

type checker struct {
	f                  func() *tensor.Tensor
	source             *tensor.Tensor
	values             []complex128
	epsilon, magnitude float64
}

func (c *checker) compare(source int, grad []complex128) {
	defer c.source.Assign(Stop(c.source))
	directions := []complex128{1}
	if c.source.DType().Is(backend.Complexes) {
		directions = append(directions, 1i)
	}
	for i, g := range grad {
		for _, direction := range directions {
			slope := real(g / direction)
			if measured, ok := c.agrees(i, direction, slope); !ok {
				panic(status.Errorf(status.FailedPrecondition, "Check",
					"the gradient by element %d of source %d is %.7g, but central differences give %.7g", i, source, slope, measured))
			}
		}
	}
}

// agrees tries smaller steps if the first fails, since that may have crossed a
// kink or left the function's domain. It returns the closest measurement.
func (c *checker) agrees(i int, direction complex128, slope float64) (closest float64, ok bool) {
	step := math.Cbrt(c.epsilon) * max(cmplx.Abs(c.values[i]), 1)
	tolerance := 2*math.Cbrt(c.epsilon)*math.Abs(slope) + 2*c.epsilon*c.magnitude/step + step*step
	closest = math.NaN()
	for range 4 {
		above, high := c.valueAt(i, complex(step, 0)*direction)
		below, low := c.valueAt(i, complex(-step, 0)*direction)
		var rise float64
		for k := range above {
			rise += above[k] - below[k]
		}
		if measured := rise / cmplx.Abs(high-low); math.IsNaN(closest) || math.Abs(measured-slope) < math.Abs(closest-slope) {
			closest = measured
		}
		if math.Abs(closest-slope) <= tolerance && !math.IsInf(tolerance, 0) {
			return closest, true
		}
		step /= 8
	}
	return closest, false
}

// valueAt returns f with element i of the source moved, and where rounding put that element.
func (c *checker) valueAt(i int, move complex128) ([]float64, complex128) {
	original := c.values[i]
	c.values[i] += move
	c.source.Assign(tensor.Of(c.values).Reshape(c.source.Shape()...).As(c.source.DType()))
	c.values[i] = original
	return c.f().Real().Float64s(), c.source.Flatten().At(i).Complex128s()[0]
}
