package raw

import (
	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/dims"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// LengthTensor returns a length, which may be open, as an Int64 scalar.
func LengthTensor(n int) *tensor.Tensor {
	if !dims.IsOpen(n) {
		return tensor.Full(n)
	}
	return Public(eager.LengthTracerFor("Len", n).Length(n, devices.Default()))
}
