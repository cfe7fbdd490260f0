package tensor_test

import (
	"reflect"
	"testing"

	"github.com/gonabla/gonabla/internal/core/raw"
	"github.com/gonabla/gonabla/runtime/tensor"
)

// A view that a method makes on the way, and does not release, leaves all of its operand to the collector.
func TestMethodsKeepNoReferenceToTheirOperands(t *testing.T) {
	for method := range reflect.TypeFor[*tensor.Tensor]().Methods() {
		if method.Type.NumOut() != 1 || method.Type.Out(0) != reflect.TypeFor[*tensor.Tensor]() {
			continue
		}
		for _, ints := range [][]int{nil, {0}, {1}, {1, 0}, {2, 0, 1}, {3, 9}} {
			x := tensor.Ones(3, 3, 3).Neg()
			samples := map[reflect.Type]any{
				reflect.TypeOf(x): x, reflect.TypeFor[any](): x, reflect.TypeFor[int](): len(ints), reflect.TypeFor[float64](): 1.0,
				reflect.TypeOf(ints): ints, reflect.TypeOf(x.DType()): tensor.Float64, reflect.TypeOf(x.Device()): x.Device(),
			}
			var arguments []reflect.Value
			for parameter := range method.Type.Ins() {
				if sample, ok := samples[parameter]; ok {
					arguments = append(arguments, reflect.ValueOf(sample))
				}
			}
			call := method.Func.Call
			if method.Type.IsVariadic() {
				call = method.Func.CallSlice
			}
			var y *tensor.Tensor
			if len(arguments) < method.Type.NumIn() || tensor.Try(func() { y = call(arguments)[0].Interface().(*tensor.Tensor) }) != nil || y == x {
				continue
			}
			if raw.Release(y); !raw.Inner(x).IsUnshared() {
				t.Errorf("%s, given %v or its length, keeps a reference", method.Name, ints)
				break
			}
		}
	}
}
