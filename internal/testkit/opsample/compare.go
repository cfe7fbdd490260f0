package opsample

import (
	"fmt"
	"math/cmplx"
	"reflect"

	"github.com/gonabla/gonabla/runtime/backend"
)

// Tolerance returns how far, relatively, two correct results in a dtype may differ.
func Tolerance(dtype backend.DType) float64 {
	return map[backend.DType]float64{
		backend.BFloat16: 4e-2, backend.Float16: 5e-3, backend.Float32: 3e-5, backend.Float64: 1e-10,
	}[dtype.Real()]
}

// Diff describes the first element in which two slices of host data differ, or
// returns "". Floats may differ by a tolerance, relative to their size or to 1.
func Diff(dtype backend.DType, got, want any, tolerance float64) string {
	if !dtype.Is(backend.Inexact) {
		if reflect.DeepEqual(got, want) {
			return ""
		}
		return fmt.Sprintf("got %.200s, want %.200s", fmt.Sprint(got), fmt.Sprint(want))
	}
	a, b := Numbers(dtype, got), Numbers(dtype, want)
	for i := range b {
		near := !cmplx.IsInf(b[i]) && cmplx.Abs(a[i]-b[i]) <= tolerance*max(1, cmplx.Abs(b[i]))
		if bothNaN := a[i] != a[i] && b[i] != b[i]; a[i] != b[i] && !near && !bothNaN { //nolint:staticcheck // cmplx.IsNaN misses NaN beside Inf
			return fmt.Sprintf("element %d is %v, want %v", i, a[i], b[i])
		}
	}
	return ""
}

// Tolerance is that of a result of the call, which is no more exact than the
// arithmetic on its first input, even if it is stored in a wider dtype.
func (c Call) Tolerance(result backend.DType) float64 {
	if len(c.In) == 0 {
		return Tolerance(result)
	}
	return max(Tolerance(result), Tolerance(c.In[0].DType.Widened()))
}
