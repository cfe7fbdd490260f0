package foreign_test

import (
	"strings"
	"testing"
	"unsafe"

	"github.com/gonabla/gonabla/internal/core/devices"
	"github.com/gonabla/gonabla/internal/core/eager"
	"github.com/gonabla/gonabla/internal/core/foreign"
	"github.com/gonabla/gonabla/runtime/backend"
	"github.com/gonabla/gonabla/runtime/tensor"
)

var pair = backend.Spec{DType: backend.Float32, Shape: backend.Shape{2}}

func TestMemoryIsSharedUnlessItMayMove(t *testing.T) {
	data := []float32{1, 2}
	wrapped := foreign.Wrap("Wrap", devices.Host, pair, unsafe.Pointer(&data[0]), func() {})
	data[1] = 5
	if start, _, copied := foreign.Share("Share", wrapped); copied || start != unsafe.Pointer(&data[0]) || (*tensor.Tensor)(wrapped).Sum().Item() != 6 {
		t.Error("the tensor does not lie in the slice")
	}
	variable := tensor.Variable((*tensor.Tensor)(wrapped))
	start, holder, copied := foreign.Share("Share", (*eager.Tensor)(variable))
	defer holder.Release()
	if variable.Assign(0); !copied || *(*[2]float32)(start) != [2]float32{1, 5} {
		t.Error("a variable's own buffer was shared")
	}
}

func TestWrapRefusesABadAddress(t *testing.T) {
	for want, address := range map[string]unsafe.Pointer{"is nil": nil, "multiple of 4": unsafe.Add(unsafe.Pointer(new([4]float32)), 1)} {
		err := devices.Try(func() { foreign.Wrap("Wrap", devices.Host, pair, address, func() {}) })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
