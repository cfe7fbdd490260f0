package machine

import (
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/scope"
	"github.com/gonabla/gonabla/internal/model/intercept"
	"github.com/gonabla/gonabla/kernel/interp/internal/rtype"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// Lend implements intercept.Lender. It is callFromRegisters for one method, whose receipt it reads.
func (t *thread) Lend(layer intercept.Layer, x *tensor.Tensor) (y *tensor.Tensor, counted bool) {
	words := *(*rtype.Interface)(unsafe.Pointer(&layer))
	if words.Table == nil || !t.isCurrent() {
		return layer.Forward(x), false
	}
	_, callee := resolve(rtype.MethodValue(words.Table, 0))
	if callee == nil {
		return layer.Forward(x), false
	}
	callee.code.heat() // in yaegi, the first step would leave its activations to the collector, and set the peak
	f, arguments := callee.newFrame(t), callee.code.Signature.arguments
	*(*unsafe.Pointer)(unsafe.Add(f.block(), arguments[0])) = words.Data
	*(**tensor.Tensor)(unsafe.Add(f.block(), arguments[1])) = x
	t.receipt = 0
	f.run(scope.Current().Task)
	y, counted = *(**tensor.Tensor)(f.resultsAddress), t.receipt == uintptr(f.resultsAddress)
	f.release()
	return y, counted
}
