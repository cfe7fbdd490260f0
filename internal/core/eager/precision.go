package eager

import (
	"slices"
	"sync/atomic"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/runtime/backend"
)

// A precisionScope turns mixed precision on or off, and the innermost one decides.
// It is no Interceptor: dispatch converts the inputs before any handler sees the
// call, so that tapes and traces record the conversions wherever they were opened.
type precisionScope struct {
	lasting
	mixed bool
}

func (*precisionScope) IsSetting() {}

// precisionUsed spares programs that never mix precisions the search for a scope.
var precisionUsed atomic.Bool

// WithPrecision runs f with mixed precision on or off.
func WithPrecision(mixed bool, f func()) {
	if mixed == MixedPrecision() {
		f()
		return
	}
	precisionUsed.Store(true)
	op := "FullPrecision"
	if mixed {
		op = "MixedPrecision"
	}
	withSetting(op, &precisionScope{mixed: mixed}, f)
}

// MixedPrecision reports whether the calling goroutine's ops run in mixed precision.
// Whatever caches ops must key on it, and replay them with it off.
func MixedPrecision() bool { return precisionUsed.Load() && mixes(scope.Current().Handlers) }

func mixes(handlers []scope.Handler) bool {
	for _, h := range slices.Backward(handlers) {
		if s, ok := h.(*precisionScope); ok {
			return s.mixed
		}
	}
	return false
}

// unmixed returns the handlers with mixed precision off.
func unmixed(handlers []scope.Handler) []scope.Handler {
	if precisionUsed.Load() && mixes(handlers) {
		return append(slices.Clip(handlers), &precisionScope{})
	}
	return handlers
}

// Mixable reports whether mixed precision converts values of a dtype.
func Mixable(dtype backend.DType) bool { return dtype.Widened() == backend.Float32 }

// Precise returns the dtype that a reduction or a loss gives for values of a dtype.
func Precise(dtype backend.DType) backend.DType {
	if Mixable(dtype) && MixedPrecision() {
		return backend.Float32
	}
	return dtype
}

// mixedDType returns the dtype that an op works in under mixed precision, or 0 if
// it follows its inputs. The lists are those of PyTorch's autocast for CUDA, with Mean.
func mixedDType(op string) backend.DType {
	switch op {
	case "MatMul", "Conv", "ConvTranspose", "Attention":
		return backend.BFloat16
	case "Softmax", "LogSoftmax", "Normalize", "CrossEntropy", "Sum", "Mean", "Prod", "CumSum", "CumProd",
		"Exp", "Expm1", "Log", "Log1p", "Pow", "Square", "Rsqrt", "Softplus", "Acos", "Asin", "Cosh", "Sinh", "Tan", "ErfInv":
		return backend.Float32
	}
	return 0
}

// mixPrecision converts a call to the dtype that its op works in.
func (c *Call) mixPrecision() {
	def := c.Op.Def()
	dtype := mixedDType(def.Name)
	if dtype == 0 || !mixes(c.state.Handlers) {
		return
	}
	if def.Elementwise() != 0 { // which converts its own operands
		if Mixable(c.Op.DType()) {
			c.Op = def.In(dtype)
		}
		return
	}
	for i, t := range c.Inputs {
		if t.spec.DType != dtype && Mixable(t.spec.DType) {
			cast := dispatch(castDef.In(dtype), c.Inputs[i:i+1], true, nil)
			c.Inputs[i] = cast.Outputs[0]
			c.snapshots = append(c.snapshots, cast.Outputs[0])
			cast.recycle()
		}
	}
}
