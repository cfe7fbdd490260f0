// Package autocast is automatic mixed precision: under [With], MatMul runs in BFloat16 and Softmax in
// Float32. The casts are made before any handler sees the op, so tapes and traces record them as ops.
package autocast

import (
	"slices"
	"sync"

	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A setting turns mixed precision on or off. The innermost one decides.
type setting struct {
	scope.Lasting
	on bool
}

func (*setting) IsSetting() {}

var enableStage sync.Once

// With runs f with mixed precision on or off.
func With(on bool, f func()) {
	if on == Enabled() {
		f()
		return
	}
	enableStage.Do(func() { eager.MixedPrecision.Enable(castInputs, nil) })
	scope.Within(&setting{on: on}, f)
}

// Enabled reports whether the calling goroutine's ops run in mixed precision.
// Whatever caches ops must key on it, and replay them with it off.
func Enabled() bool { return enabledBy(scope.Current().Handlers) }

func enabledBy(handlers []scope.Handler) bool {
	for _, h := range slices.Backward(handlers) {
		if s, ok := h.(*setting); ok {
			return s.on
		}
	}
	return false
}

// Converts reports whether mixed precision casts values of a dtype. It leaves Float64 and integers alone.
func Converts(dtype backend.DType) bool { return dtype.Widened() == backend.Float32 }

// ReductionDType returns the dtype that a reduction or a loss gives for values of a dtype.
func ReductionDType(dtype backend.DType) backend.DType {
	if Converts(dtype) && Enabled() {
		return backend.Float32
	}
	return dtype
}

// workingDType returns the dtype that an op works in under mixed precision, or 0 if
// it follows its inputs. The lists are those of PyTorch's autocast for CUDA, with Mean.
func workingDType(op string) backend.DType {
	switch op {
	case "MatMul", "Conv", "ConvTranspose", "Attention":
		return backend.BFloat16
	case "Softmax", "LogSoftmax", "Normalize", "CrossEntropy", "Sum", "Mean", "Prod", "CumSum", "CumProd",
		"Exp", "Expm1", "Log", "Log1p", "Pow", "Square", "Rsqrt", "Softplus", "Acos", "Asin", "Cosh", "Sinh", "Tan", "ErfInv":
		return backend.Float32
	}
	return 0
}

var castDef = backend.Lookup("Cast")

// castInputs is the dispatch stage.
func castInputs(c *eager.Call) {
	def := c.Op.Def()
	switch dtype := workingDType(def.Name); {
	case dtype == 0 || !enabledBy(c.State.Handlers):
	case def.Elementwise() != 0: // which converts its own operands
		if Converts(c.Op.DType()) {
			c.Op = def.In(dtype)
		}
	default:
		for i, t := range c.Inputs {
			if own := t.Spec().DType; own != dtype && Converts(own) {
				c.Convert(i, castDef.In(dtype))
			}
		}
	}
	c.Next()
}
